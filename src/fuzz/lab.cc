#include "fuzz/lab.h"

#include <utility>

#include "cli/query/queue_lines.h"
#include "config/slurm_conf.h"
#include "core/crontabs.h"
#include "core/decide.h"
#include "core/explain.h"
#include "core/lifecycle.h"
#include "core/nodes.h"
#include "core/queries.h"
#include "core/stored_forms.h"
#include "fuzz/target.h"

namespace drover::fuzz {
namespace {

constexpr std::string_view kLabConfig = R"(ClusterName=lab
SlurmctldHost=localhost
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
GresTypes=gpu
Licenses=lic:4
DefMemPerCPU=100
MaxArraySize=64
ScronParameters=enable
NodeName=n1 Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=8000 Gres=gpu:x:2 Features=a
NodeName=n2 Sockets=1 CoresPerSocket=4 RealMemory=4000 Gres=gpu:y:1 Features=a,b
PartitionName=p Nodes=ALL Default=YES
PartitionName=q Nodes=n2 MaxTime=60 OverSubscribe=YES
)";

Caller LabUser() { return {.owner = {1001, 1001, "ann", "ann"}}; }

std::vector<std::string> SnapshotOf(const State& state) {
  std::vector<std::string> records;
  CHECK(WriteSnapshot(state, [&](std::string_view record) {
          records.emplace_back(record);
          return Status();
        }).ok());
  return records;
}

}  // namespace

const ClusterConfig& LabConfig() {
  static const Result<ClusterConfig> kConfig = ParseClusterConfig(kLabConfig, "/lab/slurm.conf");
  CHECK(kConfig.ok());
  return *kConfig;
}

SubmitJob PlainSubmission() {
  return {.request = {.name = "job", .work_dir = "/"}, .script = "#!/bin/sh\n"};
}

Lab::Lab() : cluster_(LabConfig(), State(), now_) {
  for (const NodeConfig& node : LabConfig().nodes) {
    Register report{node.name, {node.hardware}, "first"};
    const Gres& gpus = node.gres.front();
    for (uint32_t number = 0; number < gpus.count; ++number)
      report.info.devices.push_back({.name = gpus.name, .type = gpus.type, .number = number});
    CHECK(RegisterNode(cluster_, report).empty());
  }
  EndTurn();
}

bool Lab::Ask(const Request& request) {
  const Caller caller = LabUser();
  const std::string id = std::to_string(++requests_);
  const PastJobs past;
  const RequestContext context{caller, id, past,
                               [](const SubmitJob&) { return BatchContent{"script", "context"}; },
                               [] { return std::string("secret"); }};
  const auto answer = [&]<class T>(const T& body) {
    if constexpr (std::is_same_v<T, ListJobs>) {
      Result<JobListing> listing = JobListing::Make(cluster_, caller, body);
      while (listing.ok() && !listing->finished()) listing->NextPage();
      return Accepted(listing);
    } else if constexpr (std::is_same_v<T, Explain>) {
      const std::optional<Result<Explanation>> explanation = Answer(cluster_, caller, body);
      return explanation && Accepted(*explanation);
    } else if constexpr (requires { Decide(cluster_, context, body); }) {
      return Accepted(Decide(cluster_, context, body));
    } else {
      return false;
    }
  };
  const bool granted = std::visit(answer, request);
  EndTurn();
  return granted;
}

void Lab::Pass(Duration length) {
  cluster_.SetTime(now_ += length);
  EndTurn();
}

void Lab::ExitScript(JobId id) {
  const Shared<Job> job = cluster_.FindJob(id);
  if (!job || job->allocation.empty()) return;
  NodeExited(cluster_, job->allocation.front().node, {.run = {id, job->attempt, StepId::kBatch}});
  EndTurn();
}

std::vector<JobRow> Lab::Jobs() {
  Result<JobListing> listing = JobListing::Make(cluster_, LabUser(), ListJobs());
  CHECK(listing.ok());
  return listing->NextPage().rows;
}

void Lab::Inspect() {
  const std::vector<JobRow> rows = Jobs();
  for (const JobRow& row : rows) Ask(Explain{.job = JobRef{.id = row.job->id}});
  const QueueContext context{.now = now_, .expand_patterns = true};
  for (const JobLine& line : MakeJobLines(context, rows, JobFilter(), ArrayDisplay::kMerged)) {
    for (const auto& field : JobFields()) field.text(line);
  }

  State replayed;
  Changes changes;
  for (const std::string& bytes : log_) {
    const Result<Batch> batch = DecodeBatch(bytes);
    CHECK(batch.ok());
    for (const Entry& entry : batch->entries) CHECK(Apply(replayed, entry, changes).ok());
  }
  CHECK(SnapshotOf(replayed) == Snapshot());
}

std::vector<std::string> Lab::Snapshot() const { return SnapshotOf(cluster_.state()); }

void Lab::EndTurn() {
  while (Settle(cluster_, true)) {
  }
  const Effects effects = cluster_.TakeEffects();
  if (!effects.batch.entries.empty()) log_.push_back(EncodeBatch(effects.batch));
}

}  // namespace drover::fuzz
