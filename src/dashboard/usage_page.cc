// What sshare and sreport say of accounts and their users.
#include "dashboard/pages.h"

namespace drover::dashboard {
namespace {

constexpr Duration kUsageFreshFor = std::chrono::seconds(10);

Result<Shared<ShareRows>> FetchShares(const Viewer& viewer) {
  ShareRows all;
  RETURN_IF_ERROR(viewer.controller().Stream(ListShares{.all_users = true}, [&](ShareRows& part) {
    all.rows.insert(all.rows.end(), part.rows.begin(), part.rows.end());
  }));
  return Share(std::move(all));
}

Result<Shared<UsageReport>> FetchUsage(const Viewer& viewer, Duration span) {
  const Time now = std::chrono::floor<std::chrono::seconds>(WallClockNow());
  const ReportUsage request{.kind = ReportUsage::Kind::kAccountTree,
                            .from = now - span,
                            .to = now,
                            .tres = {"cpu", "gres/gpu"},
                            .cluster = viewer.sign_in.cluster.cluster_name};
  UsageReport all;
  RETURN_IF_ERROR(viewer.controller().Stream(request, [&](UsageReport& part) {
    all.resources = part.resources;
    all.rows.insert(all.rows.end(), part.rows.begin(), part.rows.end());
  }));
  return Share(std::move(all));
}

void PutUsageRows(PageData& data, const UsageReport& report) {
  data.PutObjects("used", report.rows, [&](const UsageRow& row) {
    const auto seconds_of = [&](std::string_view tres) -> uint64_t {
      for (size_t i = 0; i < report.resources.size() && i < row.seconds.size(); ++i) {
        if (report.resources[i].tres == tres) return row.seconds[i];
      }
      return 0;
    };
    data.Put("account", row.group).Put("user", row.user).Put("depth", row.depth);
    data.Put("cpuSeconds", seconds_of("cpu")).Put("gpuSeconds", seconds_of("gres/gpu"));
  });
}

}  // namespace

Result<std::string> UsageData(const Viewer& viewer) {
  ASSIGN_OR_RETURN(const uint64_t days, viewer.Count("days", 7, 366));
  const std::string shares_key = viewer.KeyUnless(viewer.sign_in.cluster.hides_usage, "");
  ASSIGN_OR_RETURN(const Shared<QueuePicture> queue, viewer.Queue());
  ASSIGN_OR_RETURN(const Shared<ShareRows> shares,
                   viewer.commons.shares.Get(shares_key, kUsageFreshFor,
                                             [&](const auto&) { return FetchShares(viewer); }));
  // Never shared: slurmdbd has a PrivateData of its own, which the controller does not know.
  const Result<Shared<UsageReport>> usage = viewer.commons.usage.Get(
      viewer.OwnKey(std::to_string(days)), kUsageFreshFor,
      [&](const auto&) { return FetchUsage(viewer, std::chrono::days(days)); });

  PageData data;
  data.PutObjects("shares", shares->rows, [&](const ShareRow& row) {
    data.Put("account", row.account).Put("user", row.user).Put("partition", row.partition);
    data.Put("depth", row.depth).Put("shares", row.shares);
    data.Put("entitled", row.figures.normalized_shares).Put("taken", row.figures.effective_usage);
    data.Put("fairShare", row.figures.fair_share);
  });
  // Fair share is worth showing even while the history can't be read.
  data.Put("problem", usage.ok() ? "" : usage.error().message);
  PutUsageRows(data, usage.ok() ? **usage : UsageReport());
  data.PutObjects("jobs", queue->by_account_and_user, [&](const auto& entry) {
    data.Put("account", entry.first.first).Put("user", entry.first.second);
    data.Put("running", entry.second.running).Put("waiting", entry.second.waiting);
  });
  return data.Finish();
}

}  // namespace drover::dashboard
