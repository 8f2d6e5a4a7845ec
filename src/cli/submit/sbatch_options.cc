#include "cli/submit/sbatch_options.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "base/users.h"
#include "cli/common/help.h"
#include "cli/submit/components.h"
#include "cli/submit/directive_options.h"
#include "cli/submit/directives.h"
#include "cli/submit/option_layers.h"
#include "cli/submit/option_values.h"
#include "model/limits.h"
#include "model/requests.h"

namespace drover {
namespace {

template <std::string SbatchOptions::* kMember>
Status SetBatchText(SbatchOptions& options, std::string_view value) {
  options.*kMember = value;
  return {};
}

template <bool SbatchOptions::* kMember>
Status SetBatchFlag(SbatchOptions& options, std::string_view /*value*/) {
  options.*kMember = true;
  return {};
}

template <bool kRequeue>
Status SetRequeue(SbatchOptions& options, std::string_view /*value*/) {
  options.request.requeue = kRequeue;
  return {};
}

Status SetWaitAllNodes(SbatchOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.wait_all_nodes, ParseBool(value));
  return {};
}

Status SetKillOnInvalidDependency(SbatchOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.kill_on_invalid_dependency, ParseBool(value));
  return {};
}

Status SetLoginEnvironment(SbatchOptions& options, std::string_view value) {
  if (value.find_first_not_of("0123456789LlSs") != std::string_view::npos) {
    return Fail("{} is not [SECONDS][L|S]", Quoted(value));
  }
  options.login_environment = true;
  return {};
}

Status SetUser(SbatchOptions& options, std::string_view value) {
  if (geteuid() != 0) return Fail("--uid only permitted by root user");
  ASSIGN_OR_RETURN(options.uid, ParseUid(value));
  return {};
}

Status SetGroup(SbatchOptions& options, std::string_view value) {
  if (geteuid() != 0) return Fail("--gid only permitted by root user");
  ASSIGN_OR_RETURN(options.gid, ParseGid(value));
  return {};
}

// For the options that decide which script and directives there are, and so are looked up before
// any is applied.
Status AlreadyApplied(SbatchOptions& /*options*/, std::string_view /*value*/) { return {}; }

constexpr auto kBatchOptions = std::to_array<Option<SbatchOptions>>({
    {{"wrap", 0, "COMMAND", "Submit a script that runs COMMAND with sh."}, AlreadyApplied},
    {{"array", 'a', "TASKS[%MOST]",
      "Submit one job for each index, as in 0-9, 1,4 or 0-30:2, running at most MOST at once.",
      "SBATCH_ARRAY_INX"},
     SetBatchText<&SbatchOptions::array>},
    {{"wait", 'W', "", "Return when the job has ended, with its exit code.", "SBATCH_WAIT"},
     SetBatchFlag<&SbatchOptions::wait>},
    {{"parsable", 0, "", "Print only the job's id."}, SetBatchFlag<&SbatchOptions::parsable>},
    {{"requeue", 0, "", "Let the job be run again, as after a node's failure.", "SBATCH_REQUEUE"},
     SetRequeue<true>},
    {{"no-requeue", 0, "", "Never run the job again.", "SBATCH_NO_REQUEUE"}, SetRequeue<false>},
    {{"kill-on-invalid-dep", 0, "yes|no", "Cancel the job if its dependency can never hold."},
     SetKillOnInvalidDependency},
    {{"export-file", 0, "FILE|FD", "Take the environment from NAME=VALUE entries that end in NUL."},
     SetBatchText<&SbatchOptions::export_file>},
    {{"get-user-env", 0, "[MODE]", "Start from the user's login environment on the node.",
      "SBATCH_GET_USER_ENV"},
     SetLoginEnvironment},
    {{"uid", 0, "USER", "Submit the job as this user. For root only."}, SetUser},
    {{"gid", 0, "GROUP", "Submit the job with this group. For root only."}, SetGroup},
    {{"ignore-pbs", 0, "", "Pass over #PBS and #BSUB lines.", "SBATCH_IGNORE_PBS"}, AlreadyApplied},
    {{"wait-all-nodes", 0, "0|1", "With 0, run the script once the first node has booted.",
      "SBATCH_WAIT_ALL_NODES"},
     SetWaitAllNodes},
    {{"batch", 0, "FEATURES", "the script always runs on the job's first node", "SBATCH_BATCH",
      Support::kRefused}},
    {{"x11", 0, "[NODES]", "nothing stays behind to forward a display; use srun or salloc", "",
      Support::kRefused}},
    {{"external", 0, "", "Drover has no external nodes", "", Support::kRefused}},
});

// On a command line these print and end the process with success, though nothing was submitted.
std::vector<OptionSpec> SpecsInScript() {
  constexpr std::string_view kWhy = "it would submit nothing, so give it on the command line";
  std::vector<OptionSpec> specs = SbatchSpecs();
  const size_t own = specs.size();
  specs = WithCommonOptions(std::move(specs));
  for (OptionSpec& spec : std::span(specs).subspan(own)) {
    spec.support = Support::kRefused;
    spec.help = kWhy;
  }
  return specs;
}

Status AddDirective(const Directive& directive, Dialect dialect, const std::string& where,
                    std::vector<OptionLayer>& components) {
  Arguments words = directive.words;
  if (dialect != Dialect::kSlurm) {
    ASSIGN_OR_RETURN(words, TranslateDirective(directive.words, dialect));
  }
  const Command in_script{.name = kSbatch.name, .options = SpecsInScript};
  ASSIGN_OR_RETURN(ParsedArguments parsed, ParseArguments(in_script, words, Operands::kEndOptions));
  Arguments& operands = parsed.operands;
  const bool ends_component = !operands.empty() && (EqualsIgnoreCase(operands.front(), "hetjob") ||
                                                    EqualsIgnoreCase(operands.front(), "packjob"));
  if (ends_component) operands.erase(operands.begin());
  if (!operands.empty()) {
    const std::string& stray = operands.front();
    return Fail(
        "{} is not an option; quote a value that has spaces\n"
        "Invalid directive found in batch script: {}",
        Quoted(stray), Printable(stray));
  }
  if (FindUse(SbatchSpecs(), parsed.uses, "wrap") != nullptr) {
    return Fail("--wrap takes the place of a script, and so can't be given in one");
  }
  for (ParsedArguments::Use& use : parsed.uses) {
    use.origin = where;
    components.back().push_back(std::move(use));
  }
  if (ends_component) components.emplace_back();
  if (components.size() > kMaxComponents) return TooManyComponents();
  return {};
}

// A layer for each component.
Result<std::vector<OptionLayer>> ReadDirectives(const BatchScript& script, Dialect dialect) {
  const std::string name = script.path.empty() ? "the script" : Printable(script.path);
  const Result<Directives> directives = FindDirectives(script.text, dialect);
  if (!directives.ok()) return Fail("{}, {}", name, directives.error().message);
  for (const std::string& note : directives->notes) {
    if (script.hints) Hint(kSbatch, fmt::format("{}: {}", name, note));
  }
  std::vector<OptionLayer> components(1);
  for (const Directive& directive : directives->lines) {
    const std::string where = fmt::format("{}, line {}", name, directive.line);
    const Status added = AddDirective(directive, dialect, where, components);
    if (added.ok()) continue;
    const Error& error = added.error();
    return error.code == ErrorCode::kUsage ? Fail(error.code, "{} ({})", error.message, where)
                                           : Fail("{}: {}", where, error.message);
  }
  return components;
}

// They go beneath all other layers.
Status AddForeignDirectives(const BatchScript& script, std::vector<OptionLayer>& layers) {
  for (const OptionLayer& layer : layers) {
    if (!layer.empty() && FindUse(SbatchSpecs(), layer, "ignore-pbs") != nullptr) return {};
  }
  for (const Dialect dialect : {Dialect::kLsf, Dialect::kPbs}) {
    ASSIGN_OR_RETURN(std::vector<OptionLayer> foreign, ReadDirectives(script, dialect));
    layers.insert(layers.begin(), std::move(foreign.front()));
  }
  return {};
}

Status ParseArray(std::string_view text, SubmitJob& submission) {
  const size_t percent = text.find('%');
  std::string_view tasks = text.substr(0, percent);
  if (tasks.starts_with('[') && tasks.ends_with(']')) tasks = tasks.substr(1, tasks.size() - 2);
  ASSIGN_OR_RETURN(submission.array_tasks, IdSet::Parse(tasks, kMaxArrayTaskId));
  if (percent != std::string_view::npos) {
    ASSIGN_OR_RETURN(submission.array_throttle, ParseUint32(text.substr(percent + 1)));
  }
  return {};
}

}  // namespace

Status SetArray(std::string_view text, SubmitJob& submission) {
  const Status status = text.empty() ? Status() : ParseArray(text, submission);
  return status.ok() ? status : Fail("Invalid job array specification: {}", status.error().message);
}

std::vector<OptionSpec> SbatchSpecs() {
  return SubmitterSpecs<SbatchOptions>(Submitter::kForSbatch, kBatchOptions);
}

Result<SbatchOptions> ReadDirectiveOptions(const BatchScript& script) {
  ASSIGN_OR_RETURN(std::vector<OptionLayer> components, ReadDirectives(script, Dialect::kSlurm));
  if (components.size() > 1) return Fail("a job of {} cannot be heterogeneous", script.path);
  return ApplyLayers<SbatchOptions>(Submitter::kForSbatch, kBatchOptions, std::move(components));
}

Result<std::vector<SbatchOptions>> ReadSbatchOptions(const std::vector<ParsedArguments>& typed,
                                                     const BatchScript& script) {
  ASSIGN_OR_RETURN(std::vector<OptionLayer> directives, ReadDirectives(script, Dialect::kSlurm));
  ASSIGN_OR_RETURN(const ParsedArguments variables, ParseVariables(kSbatch));
  directives.resize(std::max(directives.size(), typed.size()));
  std::vector<SbatchOptions> components;
  OptionLayer passed_on;
  for (size_t i = 0; i < directives.size(); ++i) {
    std::vector<OptionLayer> layers = {passed_on, std::move(directives[i]), variables.uses};
    if (i < typed.size()) layers.push_back(typed[i].uses);
    if (i == 0) RETURN_IF_ERROR(AddForeignDirectives(script, layers));
    if (i + 1 < directives.size()) {
      ASSIGN_OR_RETURN(passed_on, PassedOn(SbatchSpecs(), layers));
    }
    ASSIGN_OR_RETURN(
        SbatchOptions options,
        ApplyLayers<SbatchOptions>(Submitter::kForSbatch, kBatchOptions, std::move(layers)));
    components.push_back(std::move(options));
  }
  return components;
}

}  // namespace drover
