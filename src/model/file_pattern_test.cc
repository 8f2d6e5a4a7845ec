#include "model/file_pattern.h"

#include <gtest/gtest.h>

#include <climits>

namespace drover {
namespace {

Job MakeJob(JobRequest request = {}) {
  request.name = "fit%j";
  request.work_dir = "/work/100%j";
  return {.id = JobId{128}, .owner = {.user = "ada"}, .request = Share(request)};
}

TEST(FilePattern, ReplacesEveryLetter) {
  const PatternSubject task{.step = StepId{2}, .host = "n7", .node_number = 1, .task = 5};
  EXPECT_EQ(ExpandFilePattern("%j %J %s %A %a %N %n %t %u %x %% %z %", MakeJob(), task),
            "128 128.2 2 128 4294967294 n7 1 5 ada fit%j % %z %");
  EXPECT_EQ(ExpandFilePattern("%J %s %N", MakeJob(), {}), "128 batch %N");
}

TEST(FilePattern, PadsOnlyNumbersAndAtMostToTenDigits) {
  EXPECT_EQ(ExpandFilePattern("%5j %2j %99999999999j %5J %3s %9u %0t", MakeJob(), {StepId{2}}),
            "00128 128 0000000128 00128.2 002 ada 0");
}

TEST(FilePattern, BackslashTurnsReplacementOff) {
  EXPECT_EQ(ExpandFilePattern(R"(%j\\%t)", MakeJob(), {}), "%j%t");
  EXPECT_FALSE(VariesByTask(R"(\%t)"));
}

TEST(FilePattern, StopsOnceThePathIsTooLongToOpen) {
  const Job job{.request = Share(JobRequest{.name = std::string(1000, 'n')})};
  std::string pattern;
  for (int i = 0; i < 3000; ++i) pattern += "%x";
  const size_t size = ExpandFilePattern(pattern, job, {}).size();
  EXPECT_GE(size, PATH_MAX);
  EXPECT_LT(size, PATH_MAX + 1000);
  EXPECT_TRUE(VariesByTask(pattern + "%t"));
}

TEST(FilePattern, TellsWhichFilesBelongOnTheNodes) {
  for (const char* pattern : {"%t", "a%3n", "%j.%N"}) EXPECT_TRUE(VariesByTask(pattern)) << pattern;
  for (const char* pattern : {"t", "%%t", "%J%s"}) EXPECT_FALSE(VariesByTask(pattern)) << pattern;
}

TEST(BatchFiles, FillsInDefaultsAndLeavesTheFolderAlone) {
  Job job = MakeJob();
  EXPECT_EQ(BatchFilesOf(job).input, "/dev/null");
  EXPECT_EQ(BatchFilesOf(job).error, "/work/100%j/slurm-128.out");
  job.array.id = JobId{120};
  job.array.tasks.Insert(37);
  EXPECT_EQ(BatchFilesOf(job).output, "/work/100%j/slurm-120_37.out");
  job.request = MakeJob({.output = "none", .error = "/logs/%b"}).request;
  EXPECT_EQ(BatchFilesOf(job).output, "/dev/null");
  EXPECT_EQ(BatchFilesOf(job).error, "/logs/7");
}

}  // namespace
}  // namespace drover
