#include "cli/query/fetch_jobs.h"

#include <algorithm>
#include <iterator>

namespace drover {

Result<JobRows> FetchJobs(Client& client, ListJobs request) {
  JobRows all{.now = WallClockNow()};
  RETURN_IF_ERROR(client.Stream(std::move(request), [&](JobRows& part) {
    all.now = part.now;
    std::move(part.rows.begin(), part.rows.end(), std::back_inserter(all.rows));
  }));
  return all;
}

}  // namespace drover
