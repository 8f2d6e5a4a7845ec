// sattach: shows a running step's output, and gives it input.

#include <unistd.h>

#include <cstdlib>

#include "base/text.h"
#include "cli/common/help.h"
#include "cli/common/members.h"
#include "cli/visit/attachment.h"
#include "cli/visit/commands.h"
#include "wire/client.h"

namespace drover {
namespace {

using Value = std::string_view;

struct AttachSettings : AttachOptions {
  bool layout = false;
  bool usage = false;
};

template <auto kMember>
Status SetAttachFlag(AttachSettings& settings, Value /*value*/) {
  settings.*kMember = true;
  return {};
}

template <auto kMember>
Status SetTask(AttachSettings& settings, Value value) {
  ASSIGN_OR_RETURN(settings.*kMember, ParseUint32(value));
  return {};
}

template <int kVerbosity>
Status SetVerbosity(AttachSettings& settings, Value /*value*/) {
  settings.verbosity = kVerbosity;
  return {};
}

constexpr Option<AttachSettings> kSattachOptions[] = {
    {{"error-filter", 0, "TASK", "Show only this task's standard error."},
     SetTask<&AttachSettings::error_task>},
    {{"input-filter", 0, "TASK", "Send input to this task alone."},
     SetTask<&AttachSettings::input_task>},
    {{"label", 'l', "", "Put the task's number before each line."},
     SetAttachFlag<&AttachSettings::label>},
    {{"layout", 0, "", "Show which tasks are on which node, and do not attach."},
     SetAttachFlag<&AttachSettings::layout>},
    {{"output-filter", 0, "TASK", "Show only this task's standard output."},
     SetTask<&AttachSettings::output_task>},
    {{"pty", 0, "", "Join the terminal of task 0 of a step that srun --pty started."},
     SetAttachFlag<&AttachSettings::pty>},
    {{"quiet", 'Q', "", "Say nothing but errors."}, SetVerbosity<-1>},
    {{"usage", 'u', "", "Show a brief list of the options."},
     SetAttachFlag<&AttachSettings::usage>},
    {{"verbose", 'v', "", "Name each node once it is attached."}, SetVerbosity<1>},
};

std::string LayoutText(const Step& step) {
  std::string text = fmt::format("Job step layout:\n\t{} tasks, {} nodes ({})\n\n", TaskCount(step),
                                 step.nodes.size(), NodeList(step));
  size_t number = 0;
  for (const StepNode& part : step.nodes) {
    text += fmt::format("\tNode {} ({}), {} task(s): ", number++, part.node, part.tasks.size());
    for (const uint32_t task : part.tasks) text += fmt::format("{} ", task);
    text += '\n';
  }
  return text;
}

Status CompleteFilters(AttachSettings& settings, const Step& step) {
  for (std::optional<uint32_t>* task :
       {&settings.input_task, &settings.output_task, &settings.error_task}) {
    if (*task && settings.pty) return Fail("--pty cannot be combined with a filter");
    if (*task && NodeOfTask(step, **task).empty()) return Fail("the step has no task {}", **task);
    if (settings.pty) *task = 0;
  }
  if (settings.pty && settings.label) return Fail("--pty cannot be combined with --label");
  return {};
}

Result<int> Print(std::string_view text) {
  RETURN_IF_ERROR(WriteAll(STDOUT_FILENO, text));
  return 0;
}

Result<int> RunSattach(const Arguments& arguments) {
  AttachSettings settings;
  ASSIGN_OR_RETURN(const Arguments operands,
                   ReadOptions<AttachSettings>(kSattach, kSattachOptions, arguments,
                                               Operands::kMixWithOptions, settings));
  if (settings.usage) return Print(UsageText(kSattach));
  if (operands.size() != 1) return Fail(ErrorCode::kUsage, "give one step, as JOB.STEP");
  ASSIGN_OR_RETURN(const JobRef ref, ParseJobRef(operands.front()));
  if (!ref.step) return Fail("Failed to parse stepid from command line options: give JOB.STEP");
  if (ref.step == StepId::kBatch) {
    return Fail(
        "a batch script writes straight to its output file, so there is nothing to attach to");
  }
  ASSIGN_OR_RETURN(Client client, Client::Open());
  RETURN_IF_ERROR(FollowJob(client, ref));
  const Result<StepAccess> access = client.Call(GetStepAccess{.job = ref, .streams = true});
  if (!access.ok()) return Fail("Could not get job step info: {}", access.error().message);
  if (access->job->steps.size() != 1) return Fail("the controller did not describe the step");
  const Step& step = *access->job->steps.front();
  if (settings.layout) return Print(LayoutText(step));
  RETURN_IF_ERROR(CompleteFilters(settings, step));
  return Attach(*access, settings, client.config().message_timeout);
}

int ErrorStatus() {
  const char* const chosen = std::getenv("SLURM_EXIT_ERROR");
  const Result<uint64_t> status = ParseUnsigned(chosen == nullptr ? "" : chosen, 255);
  return status.ok() && *status != 0 ? static_cast<int>(*status) : 1;
}

}  // namespace

const Command kSattach = {
    .name = "sattach",
    .synopsis = "[OPTION...] JOB.STEP",
    .summary = "Attach to the input and output of a running step",
    .details =
        "sattach shows the last 64 KiB or so of each node's output and then follows it, beside "
        "srun, until the step ends. It exits with the worst status of the tasks. Only the job's "
        "owner and root may attach, up to 16 times at once. Output that tasks write to files of "
        "their own is not shown.\n\n"
        "Input reaches the tasks for as long as srun's own has not ended. Ending sattach, or its "
        "input, does nothing to the step. Nor does the step wait for it: if it falls 4 MiB behind, "
        "it misses output and says how much.\n\n"
        "SLURM_EXIT_ERROR replaces the exit status, 1, of a failure to attach.",
    .options = [] { return SpecsOf<AttachSettings>(kSattachOptions); },
    .run =
        [](const Arguments& arguments) {
          const Result<int> status = RunSattach(arguments);
          if (status.ok()) return *status;
          ReportError(kSattach, status.error());
          return ErrorStatus();
        },
};

}  // namespace drover
