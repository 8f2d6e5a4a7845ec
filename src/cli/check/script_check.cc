#include "cli/check/script_check.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "cli/submit/directives.h"
#include "cli/submit/sbatch_options.h"
#include "cli/submit/submission.h"

namespace drover {
namespace {

std::string Place(const std::string& path, size_t line) { return fmt::format("{}:{}", path, line); }

// sbatch's message on one line, without the place, which the finding has.
std::string Reword(std::string message, size_t line) {
  const std::string place = fmt::format("the script, line {}", line);
  for (const std::string& form : {" (" + place + ")", place + ": "}) {
    if (const size_t at = message.find(form); at != std::string::npos)
      message.erase(at, form.size());
  }
  return Join(Split(message, '\n'), "; ");
}

// All that sbatch does before it calls the controller.
Status Rehearse(const std::string& text, bool whole) {
  ASSIGN_OR_RETURN(std::vector<SbatchOptions> components,
                   ReadSbatchOptions({ParsedArguments()}, {.text = text, .hints = false}));
  if (!whole) return {};
  for (SbatchOptions& component : components)
    RETURN_IF_ERROR(SettleOptions(kSbatch, {}, component));
  ASSIGN_OR_RETURN(SubmitJob submission, BuildSubmission(ComponentsIn(components)));
  return SetArray(components.back().array, submission);
}

// sbatch stops at the first bad directive, so each is tried alone. Returns the script without the
// bad ones, with its lines where they were.
std::string CheckEachDirective(const std::string& text, const std::string& path,
                               Findings& findings) {
  const bool foreign_too = text.find("--ignore-pbs") == std::string::npos;
  std::vector<std::string> lines = Split(text, '\n');
  for (size_t i = 1; i < lines.size() && i <= kMaxDirectiveWords; ++i) {
    const std::string_view line = Trim(lines[i]);
    if (!line.empty() && !line.starts_with('#')) break;
    if (!line.starts_with("#S") && !foreign_too) continue;
    const Status status = Rehearse("#!\n" + lines[i], /*whole=*/false);
    if (status.ok()) continue;
    findings.AddError(Place(path, i + 1), Reword(status.error().message, 2));
    lines[i].clear();
  }
  return Join(lines, "\n");
}

void NoteHarmlessOptions(const Directive& directive, const std::string& path, Findings& findings) {
  for (const OptionSpec& spec : SbatchSpecs()) {
    if (spec.support != Support::kHarmless) continue;
    for (const std::string& name : SplitList(spec.names)) {
      const auto names_it = [&](const std::string& word) {
        return word.substr(0, word.find('=')) == "--" + name;
      };
      if (std::ranges::none_of(directive.words, names_it)) continue;
      findings.AddHarmless(Place(path, directive.line), fmt::format("--{}: {}", name, spec.help));
    }
  }
}

}  // namespace

void CheckScript(std::string text, const std::string& path, Findings& findings) {
  if (!text.empty() && text.find("#!") == std::string::npos &&
      text.find('\0') == std::string::npos) {
    findings.AddError(Place(path, 1), "the first line must name an interpreter; add #!/bin/bash");
    return;
  }
  const Result<std::string> clean = CleanScript(std::move(text));
  if (!clean.ok())
    return findings.AddError(Place(path, 1), Join(Split(clean.error().message, '\n'), " "));
  // A bad SBATCH_ variable would seem to be a fault of every line.
  if (const Status status = Rehearse("#!", /*whole=*/false); !status.ok()) {
    return findings.AddError(path, Reword(status.error().message, 0));
  }
  const std::string rest = CheckEachDirective(*clean, path, findings);
  if (const Status status = Rehearse(rest, /*whole=*/true); !status.ok()) {
    findings.AddError(path, Reword(status.error().message, 0));
  }
  for (const Dialect dialect : {Dialect::kSlurm, Dialect::kPbs, Dialect::kLsf}) {
    const Result<Directives> directives = FindDirectives(rest, dialect);
    if (!directives.ok()) continue;
    for (const std::string& note : directives->notes) findings.AddNote(path, note);
    if (dialect != Dialect::kSlurm) continue;
    for (const Directive& directive : directives->lines)
      NoteHarmlessOptions(directive, path, findings);
  }
}

}  // namespace drover
