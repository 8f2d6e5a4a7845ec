#include "cli/images/errands.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/text.h"
#include "image/tool.h"

namespace drover {
namespace {

constexpr size_t kMaxAnswerBytes = size_t{16} << 20;

struct Running {
  std::string node;
  pid_t pid = 0;
  Fd output;
  Fd complaint;
};

Result<std::string> SrunProgram() {
  const std::unique_ptr<char, decltype(&std::free)> self(realpath("/proc/self/exe", nullptr),
                                                         std::free);
  if (!self) return SystemError("cannot find this program's folder");
  return JoinPath(ParentFolder(self.get()), "drover-interactive");
}

// Without what would shape the step, such as the variables of a job that this command runs in.
std::vector<char*> PlainEnvironment() {
  std::vector<char*> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const bool shapes =
        text.starts_with("SLURM_") || text.starts_with("SRUN_") || text.starts_with("PYXIS_");
    if (!shapes || text.starts_with("SLURM_CONF")) entries.push_back(*entry);
  }
  entries.push_back(nullptr);
  return entries;
}

Arguments SrunWords(const CacheErrand& errand, const Arguments& job_options,
                    const Arguments& request) {
  Arguments words = {"srun",
                     "--quiet",
                     "--nodes=1",
                     "--ntasks=1",
                     "--chdir=/",
                     "--input=none",
                     "--job-name=drover-images",
                     "--nodelist=" + errand.node};
  if (errand.job != JobId::kNone) {
    words.insert(words.end(), {fmt::format("--jobid={}", Number(errand.job)), "--overlap"});
  } else {
    words.insert(words.end(), {"--partition=" + errand.partition, "--mem=128M",
                               "--time=" + FormatLongDuration(errand.time_limit)});
    words.insert(words.end(), job_options.begin(), job_options.end());
  }
  words.emplace_back("--container-inventory");
  words.insert(words.end(), request.begin(), request.end());
  return words;
}

Result<Running> Start(const std::string& node, Arguments words) {
  ASSIGN_OR_RETURN(const std::string program, SrunProgram());
  Running running{.node = node};
  ASSIGN_OR_RETURN(running.output, FileInMemory({}));
  ASSIGN_OR_RETURN(running.complaint, FileInMemory({}));
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, running.output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, running.complaint.get(), STDERR_FILENO);
  const int error = posix_spawn(&running.pid, program.c_str(), &actions, nullptr, pointers.data(),
                                PlainEnvironment().data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return ErrorFromErrno(error, "cannot run " + program);
  return running;
}

Result<InventoryLines> Finish(const Running& running) {
  int status = 0;
  if (waitpid(running.pid, &status, 0) < 0) return SystemError("cannot wait for srun");
  const Fd& file = status == 0 ? running.output : running.complaint;
  lseek(file.get(), 0, SEEK_SET);
  ASSIGN_OR_RETURN(const std::string text, ReadAll(file.get(), kMaxAnswerBytes));
  if (status != 0) {
    std::string_view why = Trim(text);
    why = why.substr(0, why.find('\n'));
    if (constexpr std::string_view kPrefix = "srun: error: "; why.starts_with(kPrefix)) {
      why.remove_prefix(kPrefix.size());
    }
    return Fail("{}", why.empty() ? "srun failed" : why);
  }
  InventoryLines lines;
  for (const std::string& line : Split(text, '\n')) lines.push_back(Split(line, '\t'));
  return lines;
}

}  // namespace

std::map<std::string, Result<InventoryLines>> RunErrands(const std::vector<CacheErrand>& errands,
                                                         const Arguments& job_options,
                                                         const Arguments& request) {
  std::map<std::string, Result<InventoryLines>> answers;
  std::vector<Running> running;
  const auto finish_oldest = [&] {
    answers.emplace(running.front().node, Finish(running.front()));
    running.erase(running.begin());
  };
  for (const CacheErrand& errand : errands) {
    if (running.size() == kMaxErrandsAtOnce) finish_oldest();
    Result<Running> started = Start(errand.node, SrunWords(errand, job_options, request));
    if (started.ok()) {
      running.push_back(*std::move(started));
    } else {
      answers.emplace(errand.node, started.error());
    }
  }
  while (!running.empty()) finish_oldest();
  return answers;
}

}  // namespace drover
