#include "core/explain_power.h"

#include <algorithm>
#include <map>
#include <vector>

#include "base/host_list.h"
#include "core/node_power.h"
#include "model/node_policy.h"

namespace drover::explain {
namespace {

using Phase = NodePower::Phase;
using PowerWish = NodePower::Wish;

PowerNews DescribeOff(const Cluster& cluster, const NodeRecord& record) {
  std::string text = "is powered down, and will be resumed when a job needs it";
  if (!cluster.config().node_policy->power.enabled()) {
    text = "is powered down, and there is no ResumeProgram to wake it";
  } else if (record.power.wish == PowerWish::kPowerUp ||
             cluster.index().by_node.contains(record.name)) {
    text = "is powered down, and will be resumed as soon as ResumeRate allows";
  } else if (record.condition.down || record.condition.drain) {
    text = "is powered down";
  }
  return {"powered_down", "POWERED_DOWN", text};
}

}  // namespace

std::optional<PowerNews> DescribePower(const Cluster& cluster, const NodeRecord& record) {
  const NodePower& power = record.power;
  const auto left = [&](Duration limit) {
    return Spoken(std::max(power.since + limit - cluster.now(), Duration()));
  };
  const auto booting = [&](std::string_view verb) {
    return fmt::format("is {}, and has another {} for its slurmd to connect", verb,
                       left(ResumeTimeoutOf(cluster, record.name)));
  };
  switch (power.phase) {
    case Phase::kPoweringDown:
      return PowerNews{"powering_down", "POWERING_DOWN",
                       "is powering down, and cannot be resumed for another " +
                           left(SuspendTimeoutOf(cluster, record.name))};
    case Phase::kOff:
      return DescribeOff(cluster, record);
    case Phase::kPoweringUp:
      return PowerNews{"powering_up", "POWERING_UP", booting("powering up")};
    case Phase::kRebooting:
      return PowerNews{"rebooting", "REBOOT_ISSUED", booting("rebooting")};
    case Phase::kUp:
      break;
  }
  if (power.wish == PowerWish::kReboot)
    return PowerNews{"reboot_pending", "REBOOT_REQUESTED", "is to be rebooted once it is idle"};
  if (power.wish == PowerWish::kPowerDown)
    return PowerNews{"power_down_pending", "POWER_DOWN", "is to be powered down once it is idle"};
  return std::nullopt;
}

void ExplainConfiguring(Inquiry& inquiry, const Job& job) {
  const Cluster& cluster = inquiry.cluster;
  std::map<std::string, std::vector<std::string>> by_news;
  std::vector<std::string> awaited;
  for (const NodeShare& share : job.allocation) {
    const NodeRecord record = cluster.RecordOf(share.node);
    const std::optional<PowerNews> news = DescribePower(cluster, record);
    if (!news || share.failed || (record.power.phase == Phase::kUp && !job.request->reboot))
      continue;
    awaited.push_back(share.node);
    by_news[news->text].push_back(share.node);
  }
  inquiry
      .Say("configuring",
           fmt::format("Job {} has its nodes, and has waited {} for {} to boot.",
                       inquiry.answer.job, Spoken(cluster.now() - job.start_time), Hosts(awaited)),
           {TextFact("nodes", CompressHostList(awaited))})
      .time = job.start_time;
  for (const auto& [text, nodes] : by_news) {
    inquiry.Item("booting_nodes",
                 fmt::format("{}{} {}", nodes.size() > 1 ? "each of " : "", Hosts(nodes), text),
                 {TextFact("nodes", CompressHostList(nodes))});
  }
  inquiry.Say("limit_waits", "Its time limit starts when they are up.");
}

}  // namespace drover::explain
