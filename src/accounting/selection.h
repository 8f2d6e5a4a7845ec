// Which jobs and steps a query selects: an SQL condition for what is in columns, and checks of the
// decoded record for tasks, steps and nodes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "accounting/sql.h"
#include "model/history.h"

namespace drover {

struct SqlCondition {
  std::string text;  // With a '?' for each value. Holds none of the user's text.
  SqlValues values;
};

// On the table of jobs, for all but filter.jobs and filter.nodes. Its values point into `query`,
// whose names and constraints must be in lower case.
Result<SqlCondition> JobCondition(const HistoryQuery& query, Time now);

// Must not outlive its query.
class Selection {
 public:
  // Job `id`, and the records of array `id` whose `task` column is in this range.
  struct WantedRows {
    JobId id = JobId::kNone;
    int64_t first_task = 0;
    int64_t last_task = 0;
  };

  explicit Selection(const HistoryQuery& query);

  // Covers at least the rows that filter.jobs names.
  std::vector<WantedRows> RowsWanted() const;

  // Whether Narrow() and the Wants functions could refuse anything.
  bool NeedsImages() const { return !named_.empty() || !sorted_nodes_.empty(); }
  // Whether a step with these columns ran in the query's window.
  bool Overlaps(int64_t start_ms, int64_t end_ms) const;

  // Also cuts an array's shared record down to the tasks that were asked for.
  bool Narrow(Job& job) const;
  // False if the job was selected only for some of its steps.
  bool WantsWhole(const Job& job) const;
  bool WantsStep(const Job& job, const Step& step) const;

 private:
  // All that filter.jobs says about one id, with one step or none.
  struct Tasks {
    bool all = false;
    IdSet some;
  };

  bool Names(const Job& job, std::optional<StepId> step) const;
  bool WantsNode(std::string_view node) const;

  const HistoryQuery& query_;
  std::map<std::pair<JobId, std::optional<StepId>>, Tasks> named_;
  std::map<JobId, Tasks> named_with_any_step_;
  std::vector<std::string_view> sorted_nodes_;
};

}  // namespace drover
