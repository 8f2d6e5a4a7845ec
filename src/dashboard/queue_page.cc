#include <algorithm>
#include <span>

#include "base/text.h"
#include "dashboard/pages.h"
#include "dashboard/queue_search.h"

namespace drover::dashboard {
namespace {

constexpr uint64_t kMaxQueueLinesSent = 500;

Result<QueueSearch> ReadSearch(const Viewer& viewer) {
  QueueSearch search{.text = viewer.Text("q"),
                     .user = viewer.Text("user"),
                     .account = viewer.Text("account"),
                     .partition = viewer.Text("partition"),
                     .sort = viewer.Text("sort")};
  for (const std::string& name : SplitList(viewer.Text("phases"))) {
    const auto* found = std::ranges::find(kPhaseNames, name);
    if (found == kPhaseNames.end())
      return Fail(ErrorCode::kUsage, "a phase is running, waiting or ended, not {}", Quoted(name));
    search.phases.push_back(static_cast<Phase>(found - kPhaseNames.begin()));
  }
  return search;
}

std::vector<std::string_view> NamesIn(const std::map<std::string, Totals>& totals) {
  std::vector<std::string_view> names;
  for (const auto& [name, sum] : totals) {
    if (!name.empty()) names.push_back(name);
  }
  return names;
}

}  // namespace

void PutJobLine(PageData& data, const QueuePicture& queue, const JobLine& line) {
  data.Put("page", PageName(line)).Put("id", line.shown_id).Put("name", queue.Text(line.name));
  data.Put("user", queue.Text(line.user)).Put("account", queue.Text(line.account));
  data.Put("partition", queue.Text(line.partition)).Put("place", queue.Text(line.place));
  data.Put("state", queue.Text(line.state_name)).Put("priority", line.priority);
  data.Put("phase", NameOf(line.phase));
  data.Put("cpus", line.cpus).Put("gpus", line.gpus);
  data.Put("start", line.start).Put("end", line.end).Put("limit", line.limit);
  data.Put("elapsed", line.elapsed).Put("asOf", queue.time);
}

Result<std::string> QueueData(const Viewer& viewer) {
  ASSIGN_OR_RETURN(const QueueSearch search, ReadSearch(viewer));
  ASSIGN_OR_RETURN(const uint64_t wanted_first, viewer.Count("first", 0, UINT32_MAX));
  ASSIGN_OR_RETURN(const uint64_t count, viewer.Count("count", 100, kMaxQueueLinesSent));
  ASSIGN_OR_RETURN(const Shared<QueuePicture> queue, viewer.Queue());
  ASSIGN_OR_RETURN(const Shared<FoundLines> found, Search(*queue, search));
  const size_t total = found->lines.size();
  const size_t first = std::min<size_t>(wanted_first, total);

  PageData data;
  data.Put("total", total).Put("first", first);
  data.PutObject("counts", [&] {
    for (size_t i = 0; i < kPhaseNames.size(); ++i) data.Put(kPhaseNames[i], found->by_phase[i]);
  });
  data.PutObjects("jobs", std::span(found->lines).subspan(first, std::min(count, total - first)),
                  [&](uint32_t line) { PutJobLine(data, *queue, queue->lines[line]); });
  data.PutList("partitions", NamesIn(queue->by_partition));
  data.PutList("accounts", NamesIn(queue->by_account));
  data.PutList("users", NamesIn(queue->by_user));
  return data.Finish();
}

}  // namespace drover::dashboard
