#include "controller/node_programs.h"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/files.h"
#include "base/host_list.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "base/text.h"
#include "core/node_power.h"
#include "core/nodes.h"
#include "model/node_policy.h"

namespace drover {
namespace {

using Program = NodePower::Program;

void WriteTextOrNull(JsonWriter& json, const std::string& text) {
  text.empty() ? json.Null() : json.String(text);
}

std::string_view SharingName(Sharing sharing) {
  if (sharing == Sharing::kExclusive) return "NO";
  if (sharing == Sharing::kExclusiveUser) return "USER";
  return sharing == Sharing::kOversubscribe ? "YES" : "OK";
}

void WriteJob(JsonWriter& json, const Job& job, const std::vector<std::string>& resumed) {
  std::vector<std::string> own;
  for (const NodeShare& share : job.allocation) {
    if (std::ranges::binary_search(resumed, share.node, HostLess)) own.push_back(share.node);
  }
  json.BeginObject();
  json.Key("extra").Null();
  WriteTextOrNull(json.Key("features"), job.request->resources.constraint);
  json.Key("job_id").Unsigned(Number(job.id));
  json.Key("nodes_alloc").String(NodeList(job));
  json.Key("nodes_resume").String(CompressHostList(own));
  json.Key("oversubscribe").String(SharingName(job.request->resources.sharing));
  json.Key("partition").String(job.partition);
  WriteTextOrNull(json.Key("reservation"), job.started.reservation);
  json.EndObject();
}

}  // namespace

void NodePrograms::Tend() {
  for (const std::string& line : keeper_.Tend()) LogInfo("{}", line);
}

void NodePrograms::RunDue() {
  for (ProgramRun& run : keeper_.TakePrograms()) {
    Hook hook = HookFor(run);
    if (runner_ == nullptr || hook.program.empty()) {
      turns_.Join();
      keeper_.NoteEnd(run);
      continue;
    }
    const std::string file = run.program == Program::kResume ? WriteResumeFile(run) : "";
    if (!file.empty()) hook.environment.push_back("SLURM_RESUME_FILE=" + file);
    LogInfo("running {} for {}", hook.setting, hook.arguments.back());
    runner_->Run(hook, [this, hook, file, run = std::move(run)](const HookOutcome& outcome) {
      if (!outcome.ok()) LogError("{}", DescribeFailure(hook, outcome));
      if (!file.empty()) unlink(file.c_str());
      turns_.Join();
      keeper_.NoteEnd(run);
    });
  }
}

Hook NodePrograms::HookFor(const ProgramRun& run) const {
  const ClusterConfig& config = cluster_.config();
  const NodePolicy& policy = *config.node_policy;
  Hook hook{.arguments = {CompressHostList(run.nodes)},
            .environment = {"SLURM_CONF=" + config.path,
                            "SLURM_CLUSTER_NAME=" + config.node_settings.cluster_name},
            .time_limit = std::chrono::seconds(1)};
  for (const std::string& node : run.nodes) {
    hook.time_limit = std::max(
        {hook.time_limit, ResumeTimeoutOf(cluster_, node), SuspendTimeoutOf(cluster_, node)});
  }
  if (run.program == Program::kSuspend) {
    hook.setting = "SuspendProgram";
    hook.program = policy.power.suspend_program;
  } else if (run.program == Program::kResume) {
    hook.setting = "ResumeProgram";
    hook.program = policy.power.resume_program;
  } else if (run.program == Program::kResumeFail) {
    hook.setting = "ResumeFailProgram";
    hook.program = policy.power.resume_fail_program;
  } else if (!policy.reboot_program.empty()) {
    // Sites give it arguments, as in "/sbin/shutdown -r now".
    hook.setting = "RebootProgram";
    hook.program = "/bin/sh";
    hook.arguments = {"-c", policy.reboot_program + " \"$@\"", "sh", Join(run.nodes, ",")};
  }
  return hook;
}

std::string NodePrograms::WriteResumeFile(const ProgramRun& run) {
  std::set<JobId> jobs;
  for (const std::string& node : run.nodes) {
    for (const JobId id : JobsOn(cluster_, node)) jobs.insert(id);
  }
  std::string text;
  JsonWriter json([&](std::string_view part) {
    text += part;
    return Status();
  });
  json.BeginObject();
  json.Key("all_nodes_resume").String(CompressHostList(run.nodes));
  json.Key("jobs").BeginArray();
  for (const JobId id : jobs) WriteJob(json, *cluster_.FindJob(id), run.nodes);
  json.EndArray();
  json.EndObject();
  std::string path = JoinPath(cluster_.config().controller_files.folder,
                              fmt::format("resume-{}.json", ++resume_files_));
  Status written = json.Finish();
  if (written.ok()) written = ReplaceFile(path, text, 0600);
  if (written.ok()) return path;
  LogError("ResumeProgram gets no SLURM_RESUME_FILE: {}", written.error().message);
  return "";
}

bool AltersInventory(const Batch& batch) {
  return std::ranges::any_of(batch.entries, [](const Entry& entry) {
    const auto* changed = std::get_if<NodeChanged>(&entry.event);
    return changed != nullptr ? changed->node.definition || changed->node.future
                              : std::holds_alternative<NodesDeleted>(entry.event);
  });
}

}  // namespace drover
