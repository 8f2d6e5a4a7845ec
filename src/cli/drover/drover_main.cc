#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "cli/drover/commands.h"

// For jemalloc. With its defaults, each thread keeps what a long listing has freed for ten seconds.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* const malloc_conf = "narenas:1,dirty_decay_ms:500";

int main(int argc, char** argv) {
  using namespace drover;
  // A standard stream that is closed would lend its number to a socket or a pid file.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) return 1;
  }
  const std::array commands = {&kDrover, &kSlurmctld, &kSlurmd, &kSlurmdbd, &kSlurmrestd, &kSackd};
  return RunCommand(commands, argc, argv);
}
