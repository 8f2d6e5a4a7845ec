// The data of each page, as JSON. docs/dashboard.md lists the addresses and their parameters.
#pragma once

#include <string>

#include "dashboard/page_data.h"
#include "dashboard/viewer.h"

namespace drover::dashboard {

Result<std::string> OverviewData(const Viewer& viewer);
Result<std::string> TrendData(const Viewer& viewer);

Result<std::string> QueueData(const Viewer& viewer);
// As a line of the queue.
void PutJobLine(PageData& data, const QueuePicture& queue, const JobLine& line);

Result<std::string> NodesData(const Viewer& viewer);
Result<std::string> NodeData(const Viewer& viewer);
Result<std::string> TimelineData(const Viewer& viewer);

// The job that the address names, from the queue or else from the history.
Result<Shared<JobRow>> FindShownJob(const Viewer& viewer);
// That record alone, even if its id is also its array's.
JobRef RefOf(const Job& job);
// Its latest attempt in the history, with all steps. kNoSuchJob if there is none.
Result<Job> FindPastJob(const Viewer& viewer, const JobRef& ref);
Result<std::string> JobData(const Viewer& viewer);
Result<std::string> ActOnJob(const Viewer& viewer);
Result<std::string> EfficiencyData(const Viewer& viewer);
Result<std::string> OutputData(const Viewer& viewer);

Result<std::string> JobExplanationData(const Viewer& viewer);
Result<std::string> NodeExplanationData(const Viewer& viewer);

Result<std::string> UsageData(const Viewer& viewer);

}  // namespace drover::dashboard
