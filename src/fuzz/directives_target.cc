// #SBATCH, #PBS and #BSUB lines, sbatch's command line, and crontabs.

#include "base/text.h"
#include "cli/scrontab/table.h"
#include "cli/submit/components.h"
#include "cli/submit/sbatch_options.h"
#include "cli/submit/submission.h"
#include "fuzz/lab.h"
#include "fuzz/target.h"

namespace drover::fuzz {
namespace {

// All that sbatch does before it calls the controller.
Result<SubmitJob> SubmissionOf(std::string_view text) {
  ASSIGN_OR_RETURN(std::string script, CleanScript(std::string(text)));
  const Result<std::string> again = CleanScript(script);
  CHECK(again.ok());
  ASSIGN_OR_RETURN(std::vector<SbatchOptions> components,
                   ReadSbatchOptions({ParsedArguments()}, {.text = script, .hints = false}));
  for (SbatchOptions& component : components)
    RETURN_IF_ERROR(SettleOptions(kSbatch, {}, component));
  ASSIGN_OR_RETURN(SubmitJob submission, BuildSubmission(ComponentsIn(components)));
  RETURN_IF_ERROR(SetArray(components.back().array, submission));
  submission.script = std::move(script);
  return submission;
}

bool IsGrantedInLab(const Request& request) {
  Lab lab;
  if (!lab.Ask(request)) return false;
  lab.Inspect();
  return true;
}

bool TryScript(std::string_view text) {
  const Result<SubmitJob> submission = SubmissionOf(text);
  return Accepted(submission) && IsGrantedInLab(*submission);
}

// Nearly every mutation of this is an option.
bool TryOptions(std::string_view text) { return TryScript(fmt::format("#!\n#SBATCH {}\n", text)); }

bool TryCrontab(std::string_view text) {
  const auto table = scrontab::ReadTable(text, {.name = "ann", .home = "/home/ann"}, "lab");
  return Accepted(table) && IsGrantedInLab(table->request);
}

std::vector<std::string> OptionWords() {
  std::vector<std::string> words = Split(
      "\n#SBATCH |\n#SBATCH hetjob\n|\n#PBS -l |\n#BSUB -|\n#SCRON |@daily|walltime=|select=|"
      "now+|UNLIMITED|4294967295|65535|2147483648|n[1-2]|gpu:|./hosts|afterok:|arbitrary|plane=",
      '|');
  for (const OptionSpec& spec : SbatchSpecs()) {
    if (spec.support != Support::kHonoured) continue;
    words.push_back(fmt::format(" --{}{}", spec.names.substr(0, spec.names.find(',')),
                                spec.value.empty() ? "" : "="));
  }
  return words;
}

}  // namespace

Target DirectivesTarget() {
  return {{{"scripts",
            TryScript,
            {"#!/bin/sh\r\n#SBATCH -J 'a b' -t 5 # why\r\n#SBATCH hetjob\n#SBATCH -n2\nsrun a\n",
             "#!/bin/sh\n#PBS -N a -l nodes=1:ppn=2,walltime=1:00:00,mem=1gb\n#PBS -t 1-3\n",
             "#!/bin/sh\n#BSUB -J a[1-3] -n 2 -W 1:30 -o %J.out\n"},
            {"true", "#!/bin/sh\n#SBATCH -J 'a"}},
           {"options",
            TryOptions,
            {"-N1-2 -n4 -c2 --mem=1G -t 1-2:03 -p p,q -a 0-7:2%2 -o %A_%3a.out",
             "--gres=gpu:x:1 -C 'a&(a|b)' -L lic:2 --signal=B:USR1@60 --mail-type=END",
             "-w ./hosts -m arbitrary --begin=now+1hour --nice=5 -d singleton",
             "--gpus-per-task=1 -n2 --gpu-bind=closest --mem-per-gpu=100 --hint=nomultithread",
             "-B 1:2:1 -m block:cyclic --exclusive=user --switches=1@5 --time-min=1 -t 9",
             "--container-image=debian:12 --container-mounts=/a:/b:ro --export=ALL,A=1"},
            {"--mem=-1", "--help", "--usage", "-V"}},
           {"crontabs",
            TryCrontab,
            {"A=/x\n#SCRON -t 5 -J 'a b'\n1-5,30 8-17/2 * * wed ${A}/b\n@daily c\n"},
            {"* * 30 2 * a", "#SCRON -h\n@daily a"}}},
          OptionWords()};
}

}  // namespace drover::fuzz
