#include "cli/submit/sbatch_options.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <set>

#include "base/text.h"
#include "cli/submit/directives.h"
#include "cli/submit/inheritance.h"
#include "cli/submit/submission.h"

namespace drover {
namespace {

using std::chrono::minutes;
using std::chrono::seconds;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class SbatchTest : public ::testing::Test {
 protected:
  void SetUp() override {
    for (const auto& [name, value] : CallerEnvironment()) {
      if (name.starts_with("SBATCH_") || name.starts_with("SLURM_")) unsetenv(name.c_str());
    }
  }

  static Result<SbatchOptions> Try(const Arguments& arguments, const std::string& head = "") {
    ASSIGN_OR_RETURN(const std::vector<ParsedArguments> typed,
                     ParseComponents(kSbatch, arguments, CommandPer::kJob));
    ASSIGN_OR_RETURN(std::string text, CleanScript("#!/bin/sh\n" + head));
    ASSIGN_OR_RETURN(const std::vector<SbatchOptions> components,
                     ReadSbatchOptions(typed, {"job.sh", std::move(text)}));
    SbatchOptions options = components.back();
    RETURN_IF_ERROR(SettleOptions(kSbatch, arguments, options));
    return options;
  }

  static JobRequest Read(const Arguments& arguments, const std::string& head = "") {
    const Result<SbatchOptions> options = Try(arguments, head);
    EXPECT_TRUE(options.ok()) << options.error().message;
    return options.ok() ? options->request : JobRequest();
  }

  static std::string Problem(const Arguments& arguments, const std::string& head = "") {
    const Result<SbatchOptions> options = Try(arguments, head);
    return options.ok() ? "accepted" : options.error().message;
  }
};

TEST_F(SbatchTest, TableHasEachNameAndLetterOnce) {
  std::set<std::string> seen;
  for (const OptionSpec& spec : kSbatch.options()) {
    for (const std::string& name : SplitList(spec.names)) {
      EXPECT_TRUE(seen.insert(name).second) << name;
    }
    EXPECT_TRUE(spec.letter == 0 || seen.insert({'-', spec.letter}).second) << spec.letter;
    EXPECT_THAT(std::string(spec.variables), Not(HasSubstr("|")));
    EXPECT_THAT(std::string(spec.variables), Not(HasSubstr("SALLOC")));
  }
}

TEST_F(SbatchTest, CommandLineBeatsVariablesWhichBeatDirectives) {
  const std::string head = "#SBATCH -J script -t 10 -A script\n";
  setenv("SBATCH_JOB_NAME", "variable", 1);
  setenv("SBATCH_TIMELIMIT", "20", 1);
  const JobRequest request = Read({"-J", "typed"}, head);
  EXPECT_EQ(request.name, "typed");
  EXPECT_EQ(request.time_limit, minutes(20));
  EXPECT_EQ(request.account, "script");
}

TEST_F(SbatchTest, HigherLayerDisplacesTheOptionsThatItExcludes) {
  const std::string head = "#SBATCH --mem-per-cpu=1G --cpus-per-gpu=2 --no-requeue\n";
  const JobRequest request = Read({"--mem=2G", "-c3", "--requeue"}, head);
  EXPECT_EQ(request.resources.memory_per_node_mib, 2048);
  EXPECT_EQ(request.resources.memory_per_cpu_mib, std::nullopt);
  EXPECT_EQ(request.resources.cpus_per_gpu, 0);
  EXPECT_EQ(request.requeue, true);
  EXPECT_THAT(Problem({}, head + "#SBATCH --mem=1G\n"), HasSubstr("mutually exclusive"));
  EXPECT_EQ(Problem({"--mem-bind=none"}, "#SBATCH --mem-bind=local\n"), "accepted");
}

TEST_F(SbatchTest, DirectivesAreSplitAsInSlurm) {
  const JobRequest request = Read({}, R"(
## a comment
#SBATCH --comment="two words" -J 'it''s' # a comment with a ' and a – in it
#SBATCH	--signal B:USR2@30 --err=a\#b --qos ''
#SBATCH-n2 --time=5#minutes
  #SBATCH -N9
true
#SBATCH -p late
)");
  EXPECT_EQ(request.comment, "two words");
  EXPECT_EQ(request.name, "its");
  EXPECT_EQ(request.error, "a#b");
  EXPECT_TRUE(request.warning.batch_shell_only);
  EXPECT_EQ(request.warning.before_end, seconds(30));
  EXPECT_EQ(request.resources.tasks, 2);
  EXPECT_EQ(request.time_limit, minutes(5));
  EXPECT_EQ(request.resources.min_nodes, 0);
  EXPECT_TRUE(request.partitions.empty());
}

TEST_F(SbatchTest, BadDirectiveIsNamedWithItsLine) {
  EXPECT_THAT(Problem({}, "\n#SBATCH --job-name=night run\n"),
              AllOf(HasSubstr("job.sh, line 3"), HasSubstr("found in batch script: run")));
  EXPECT_THAT(Problem({}, "#SBATCH \u2013time=5\n"),
              AllOf(HasSubstr("line 2"), HasSubstr("U+2013")));
  EXPECT_THAT(Problem({}, "#SBATCH\u00A0-n2\n"), HasSubstr("U+00A0"));
  EXPECT_THAT(Problem({}, "#SBATCH -J \u201Cx\u201D\n"), HasSubstr("U+201C"));
  EXPECT_THAT(Problem({}, "#SBATCH -J \"x\n"), HasSubstr("line 2: Unmatched `\"`"));
  EXPECT_EQ(Problem({}, "#SBATCH --bogus\n"), "unrecognized option '--bogus' (job.sh, line 2)");
  EXPECT_THAT(Problem({}, "#SBATCH -t soon\n"),
              AllOf(HasSubstr("line 2"), HasSubstr("\nInvalid --time specification")));
  EXPECT_EQ(Read({}, "#SBATCH -J 2019\u20132020\n").name, "2019\u20132020");
}

TEST_F(SbatchTest, ADirectiveCannotAskForHelpInPlaceOfAJob) {
  EXPECT_THAT(Problem({}, "#SBATCH -V\n"), HasSubstr("line 2: --version is not supported"));
  EXPECT_THAT(Problem({}, "#SBATCH --hel\n"), HasSubstr("line 2: --help is not supported"));
}

TEST_F(SbatchTest, DirectivesHaveALimit) {
  std::string head = "#SBATCH";
  for (size_t i = 0; i <= kMaxDirectiveWords; ++i) head += " -H";
  EXPECT_THAT(Problem({}, head), HasSubstr("more than 10000 words"));
}

TEST(Directives, NoteNamesTheLateDirectiveAndTheCommandBeforeIt) {
  const Result<Directives> found =
      FindDirectives("#!/bin/sh\nset -u\n#SBATCH --time=7\n", Dialect::kSlurm);
  EXPECT_TRUE(found->lines.empty());
  EXPECT_THAT(found->notes, ElementsAre(AllOf(HasSubstr("line 3"), HasSubstr("line 2"))));
}

TEST(Directives, ImageNameKeepsItsHashSign) {
  for (const std::string hash : {"#", "\\#"}) {
    const Result<Directives> found = FindDirectives(
        "#SBATCH --container-image=example.org:5000" + hash + "team/app:1 # x", Dialect::kSlurm);
    EXPECT_THAT(found->lines.at(0).words,
                ElementsAre("--container-image=example.org:5000#team/app:1"));
  }
}

TEST_F(SbatchTest, ForeignDirectivesAreTranslatedOrRefused) {
  const std::string head = "#PBS -N pbs -l walltime=1:00:00,nodes=2:ppn=4\n#PBS -j oe\n";
  const JobRequest request = Read({}, head);
  EXPECT_EQ(request.name, "pbs");
  EXPECT_EQ(request.time_limit, minutes(60));
  EXPECT_EQ(request.resources.min_nodes, 2);
  EXPECT_EQ(request.resources.tasks_per_node, 4);
  EXPECT_EQ(Read({}, head + "#SBATCH -J slurm\n").name, "slurm");
  EXPECT_EQ(Read({}, "#BSUB -W 1:30\n").time_limit, minutes(90));
  EXPECT_THAT(Problem({}, "#PBS -k oe\n"), AllOf(HasSubstr("line 2"), HasSubstr("--ignore-pbs")));
  EXPECT_EQ(Read({"--ignore-pbs"}, head + "#PBS -k oe\n").name, "");
}

TEST_F(SbatchTest, EmptyAndZeroValuesAskForNothing) {
  const JobRequest request = Read({"-C", "", "--qos=", "-p", "", "--gres=", "--gpus-per-node=0",
                                   "--gpus=0", "-w", "", "--reservation="});
  EXPECT_EQ(request.resources, ResourceRequest());
  EXPECT_TRUE(request.partitions.empty());
}

TEST_F(SbatchTest, GpusPerNodeReplacesOnlyTheGpusOfGres) {
  EXPECT_THAT(Read({"--gpus-per-node=a100:2", "--gres=gpu:1,nic:3"}).resources.gres_per_node,
              ElementsAre(Gres{"nic", "", 3}, Gres{"gpu", "a100", 2}));
}

TEST_F(SbatchTest, NodesGiveWayToTasks) {
  const ResourceRequest resources = Read({"-Q", "-N3", "-n2", "-w", "c[1-3],c1"}).resources;
  EXPECT_EQ(resources.max_nodes, 2);
  EXPECT_EQ(resources.required_nodes, "c[1-3]");
  EXPECT_EQ(Read({"-N1", "-wc1,c2"}).resources.max_nodes, 1);
}

TEST_F(SbatchTest, BadValuesGetSlurmsPhrases) {
  EXPECT_EQ(Problem({"-n0"}), "Invalid numeric value \"0\" for --ntasks.");
  EXPECT_EQ(Problem({"-c", "99999999999999999999"}),
            "Invalid numeric value \"99999999999999999999\" for --cpus-per-task.");
  EXPECT_THAT(Problem({"-N3-2"}), HasSubstr("Maximum node count 2 is less than"));
  EXPECT_THAT(Problem({"--signal=USR1@70000"}), HasSubstr("Invalid --signal specification"));
  EXPECT_THAT(Problem({"-mblock:foo"}), HasSubstr("Invalid --distribution specification"));
  EXPECT_THAT(Problem({"--open-mode="}), HasSubstr("Invalid --open-mode specification"));
  EXPECT_THAT(Problem({"-w", "c[1-99999]*99999"}), HasSubstr("Invalid node name specified"));
  EXPECT_THAT(Problem({"--mem-bind=local"}), HasSubstr("--mem-bind=local is not supported"));
}

TEST(CleanScript, MakesAWindowsFileIntoAPlainOne) {
  EXPECT_EQ(*CleanScript("\xEF\xBB\xBF#!/bin/sh\r\necho 'a\rb'\r\n"), "#!/bin/sh\necho 'a\rb'\n");
  EXPECT_EQ(*CleanScript("#!/bin/sh\rtrue\r"), "#!/bin/sh\ntrue\n");
  EXPECT_THAT(CleanScript("\xFF\xFE#").error().message, HasSubstr("UTF-16"));
}

TEST(ChooseVariables, FollowsEachFormOfExport) {
  const Environment source = {{"A", "1"}, {"B", "2"}, {"SLURM_CONF", "f"}};
  const auto chosen = [&](std::string_view choice) {
    return Join(ToEntries(ChooseVariables(choice, source)->environment), " ");
  };
  EXPECT_EQ(chosen("ALL"), "A=1 B=2 SLURM_CONF=f");
  EXPECT_EQ(chosen("NONE"), "SLURM_CONF=f");
  EXPECT_EQ(chosen("B,MISSING,C=x=y"), "B=2 C=x=y SLURM_CONF=f");
  EXPECT_EQ(chosen("A=\"x,y\",all"), "A=\"x,y\" B=2 SLURM_CONF=f");
  EXPECT_FALSE(ChooseVariables("=1", source).ok());
}

TEST_F(SbatchTest, ALaterComponentKeepsOnlyWhatIsPassedOn) {
  const JobRequest last = Read({"-t7", "-c4", ":", "-N3"},
                               "#SBATCH -J sim --mem=1G -p gpu\n#SBATCH hetjob\n"
                               "#SBATCH --mem-per-cpu=5 -N2\n");
  EXPECT_EQ(last.name, "sim");
  EXPECT_EQ(last.time_limit, std::chrono::minutes(7));
  EXPECT_TRUE(last.partitions.empty());
  EXPECT_EQ(last.resources.cpus_per_task, 0U);
  EXPECT_EQ(last.resources.min_nodes, 3U);
  EXPECT_FALSE(last.resources.memory_per_node_mib);
  EXPECT_THAT(Problem(Arguments(kMaxComponents, ":")), HasSubstr("up to 128 components"));
}

TEST_F(SbatchTest, ReadsLicencesReservationsAndLeastTimes) {
  const ResourceRequest asked =
      Read({"-La:2,b@db,c:0", "--reservation=x,y", "--time-min=1:30"}).resources;
  EXPECT_EQ(asked.licenses, (std::vector<LicenseCount>{{"a", 2}, {"b@db", 1}}));
  EXPECT_EQ(asked.reservations, (Arguments{"x", "y"}));
  EXPECT_EQ(asked.min_time, std::chrono::minutes(2));
  EXPECT_THAT(Problem({"-La|b"}), HasSubstr("name one"));
  EXPECT_THAT(Problem({"--deadline=soon"}), HasSubstr("Invalid --deadline specification"));
}

}  // namespace
}  // namespace drover
