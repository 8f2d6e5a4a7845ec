#include "cli/scrontab/table.h"

#include <gmock/gmock.h>

#include <cstdlib>

namespace drover::scrontab {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

Result<Table> Read(std::string_view text) {
  return ReadTable(text, {.name = "ann", .home = "/home/ann"}, "lab");
}

TEST(Crontab, OptionsHoldForTheNextEntryAlone) {
  setenv("SBATCH_PARTITION", "mine", 1);
  const Result<Table> table = Read(
      "\xEF\xBB\xBF# Mine\r\n#SCRON -p gpu -J 'two words'  \r\n\r\n #SCRON -D out\r\n"
      "1-5,30  8-17/2\t* * wed  ./a  b \r\n@daily c");
  unsetenv("SBATCH_PARTITION");
  ASSERT_TRUE(table.ok()) << table.error().message;
  EXPECT_THAT(table->request.text, EndsWith("wed  ./a  b \n@daily c\n"));
  std::vector<std::string> entries;
  for (const auto& [submission, times, first, last] : table->request.entries) {
    const JobRequest& job = submission.request;
    entries.push_back(fmt::format("{}-{}|{}|{}|{}|{}|{}", first, last, times, job.command, job.name,
                                  job.partitions.size(), job.work_dir));
    EXPECT_THAT(submission.script, EndsWith("\n" + job.command + "\n"));
    EXPECT_TRUE(submission.context.login_environment);
  }
  EXPECT_THAT(entries, ElementsAre("2-5|1-5,30  8-17/2\t* * wed|./a  b|two words|1|/home/ann/out",
                                   "6-6|@daily|c|c|0|/home/ann"));
  EXPECT_THAT(table->notes, ElementsAre());
}

TEST(Crontab, VariablesStandForTheirValuesInLaterCommands) {
  const Result<Table> table = Read(
      "@daily $A\nA=/x\nAB = \"$A y\"\nMAILTO=me\n@daily $A/a ${A}B $AB \\$A $HOME $ABC 100% $\n"
      "#SBATCH -t 1\n#SCRON -t 1\n");
  ASSERT_TRUE(table.ok()) << table.error().message;
  EXPECT_EQ(table->request.entries.at(0).submission.request.command, "$A");
  EXPECT_EQ(table->request.entries.at(1).submission.request.command,
            "/x/a /xB /x y \\$A $HOME $ABC 100% $");
  EXPECT_THAT(table->notes, ElementsAre(HasSubstr("line 6: this is only a comment"),
                                        HasSubstr("line 7: no entry follows"),
                                        HasSubstr("line 4: MAILTO has no effect")));
}

TEST(Crontab, ErrorsNameTheLine) {
  std::string doubling = "A=xx\n";
  for (int i = 0; i < 20; ++i) doubling += "A=$A$A\n";
  for (const auto& [text, error] : std::vector<std::pair<std::string, std::string>>{
           {"\n* * * * a", "line 2: the day of week"},
           {"* * *", "line 1: five fields"},
           {"@daily", "line 1: no command"},
           {"@daily a\n\n#SCRON -t 1\n#SCRON -t 2 --bogus\n@daily b", "line 4"},
           {"#SCRON --time=soon\n@daily a", "line 1"},
           {"#SCRON -a 1-3\n@daily a", "line 2: a job that recurs cannot have --array"},
           {"#SCRON -n1\n#SCRON hetjob\n@daily a", "heterogeneous"},
           {"A='x", "line 1: the value of A"},
           {"A=x\n@daily ${A:-y}", "line 2: only $A and ${A}"},
           {doubling, "grows beyond"},
           {std::string("@\0d\0", 4), "NUL"}}) {
    const Result<Table> table = Read(text);
    EXPECT_THAT(table.ok() ? "" : table.error().message, HasSubstr(error)) << text;
  }
}

}  // namespace
}  // namespace drover::scrontab
