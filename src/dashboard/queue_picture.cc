#include "dashboard/queue_picture.h"

#include <algorithm>
#include <numeric>

#include "base/host_list.h"
#include "base/text.h"
#include "model/gpu_parts.h"
#include "views/job_view.h"

namespace drover::dashboard {
namespace {

// A line has room for no more, and so a job takes bounded memory.
constexpr size_t kMaxWordBytes = 256;

std::string ShortId(const Job& job) {
  constexpr size_t kMaxIdBytes = 48;
  const std::string id = DisplayId(job);
  return id.size() <= kMaxIdBytes ? id : id.substr(0, kMaxIdBytes) + "...]";
}

}  // namespace

Phase PhaseOf(const Job& job) {
  if (job.state == JobState::kPending) return Phase::kWaiting;
  return IsFinished(job) ? Phase::kEnded : Phase::kRunning;
}

IdSet GpuNumbers(const std::vector<GresGrant>& grants) {
  IdSet numbers;
  for (const auto& [gres, devices] : grants) {
    if (!IsGpuOrPart(gres.name)) continue;
    for (const uint32_t number : devices.ToVector()) numbers.Insert(number);
  }
  return numbers;
}

uint32_t CountGpus(const std::vector<Gres>& list) {
  uint64_t count = 0;
  for (const Gres& gres : list) count += gres.name == kGpu ? gres.count : 0;
  return static_cast<uint32_t>(count);
}

std::string PageName(const JobLine& line) {
  return line.is_task ? line.shown_id : std::to_string(Number(line.id));
}

Word QueuePicture::Intern(std::string_view text) {
  const auto [place, added] = known_words_.try_emplace(std::string(text.substr(0, kMaxWordBytes)),
                                                       static_cast<Word>(words.size()));
  if (added) words.push_back(place->first);
  return place->second;
}

void QueuePicture::Add(const JobRow& row) {
  const Job& job = *row.job;
  const bool waits = job.state == JobState::kPending;
  const Tres tres = HasStarted(job) ? Allocated(job) : job.requested;
  const JobLine& line = lines.emplace_back(
      JobLine{.id = job.id,
              .shown_id = ShortId(job),
              .is_task = IsArray(job) && job.array.single,
              .promised = IsSet(row.expected_start),
              .phase = PhaseOf(job),
              .state_name = Intern(StateName(ShownState(job))),
              .name = Intern(job.request->name),
              .comment = Intern(job.request->comment),
              .user = Intern(job.owner.user),
              .account = Intern(job.request->account),
              .partition = Intern(PartitionText(job)),
              .place = waits ? Intern(ReasonName(row.reason)) : Intern(NodeList(job)),
              .priority = row.priority,
              .cpus = tres.cpus,
              .gpus = CountGpus(tres.gres),
              .start = waits || HasStarted(job) ? ShownStartTime(row, time) : Time(),
              .end = ShownEndTime(row, time),
              .elapsed = HasStarted(job) ? RunTime(job, time) : Duration(),
              .limit = job.time_limit,
              .tasks = IsArray(job) ? job.array.tasks.size() : 1});
  if (line.phase == Phase::kEnded) return;
  Count(row, line);
  AddTenants(row, line);
}

void QueuePicture::Count(const JobRow& row, const JobLine& line) {
  const Job& job = *row.job;
  const auto count_in = [&](Totals& sum) {
    if (line.phase == Phase::kWaiting) {
      sum.waiting += line.tasks;
    } else {
      sum = {sum.running + 1, sum.waiting, sum.cpus + line.cpus, sum.gpus + line.gpus};
    }
  };
  count_in(totals);
  count_in(by_user[job.owner.user]);
  count_in(by_account[job.request->account]);
  count_in(by_account_and_user[{job.request->account, job.owner.user}]);
  if (line.phase == Phase::kRunning) return count_in(by_partition[job.partition]);
  for (const std::string& partition : job.request->partitions) count_in(by_partition[partition]);
  waiting_by_reason[row.reason] += line.tasks;
  if (IsSet(job.eligible_time) && job.eligible_time <= time &&
      (!IsSet(waiting_since) || job.eligible_time < waiting_since))
    waiting_since = job.eligible_time;
}

void QueuePicture::AddTenants(const JobRow& row, const JobLine& line) {
  const auto place = static_cast<uint32_t>(lines.size() - 1);
  for (const NodeShare& share : row.job->allocation) {
    if (share.released) continue;
    IdSet gpus = GpuNumbers(share.gres);
    const auto count = static_cast<uint32_t>(gpus.size());
    tenants[share.node].push_back({place, share.cpus, count, std::move(gpus)});
  }
  if (!line.promised) return;
  const Result<std::vector<std::string>> planned = ExpandHostList(row.planned_nodes);
  if (!planned.ok()) return;
  // The controller names a promise's nodes, but not its part of each.
  const auto each = [&](uint32_t all) {
    return static_cast<uint32_t>((all + planned->size() - 1) / planned->size());
  };
  for (const std::string& node : *planned)
    tenants[node].push_back({place, each(line.cpus), each(line.gpus)});
}

void QueuePicture::Conclude() {
  known_words_ = {};
  for (const std::string& word : words) lower_words.push_back(ToLower(word));
  std::vector<Word> order(words.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](Word a, Word b) { return lower_words[a] < lower_words[b]; });
  word_ranks.resize(words.size());
  for (uint32_t rank = 0; rank < order.size(); ++rank) word_ranks[order[rank]] = rank;
}

const std::vector<Tenant>& QueuePicture::TenantsOf(const std::string& node) const {
  static const std::vector<Tenant> kNone;
  const auto found = tenants.find(node);
  return found == tenants.end() ? kNone : found->second;
}

}  // namespace drover::dashboard
