// The one program that Drover runs inside a container. It is static, so any image will do.
//
// With `--hold FD` it is bubblewrap's command: it writes its process id to that socket and waits
// for it to close, and meanwhile the keeper takes hold of the namespaces. Under any other name,
// such as sbatch, it runs that command of the node's with the node's own loader and libraries.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "container/inside_paths.h"

namespace {

int Hold(const char* number) {
  const auto socket = static_cast<int>(std::strtol(number, nullptr, 10));
  pid_t pid = getpid();
  if (write(socket, &pid, sizeof pid) != sizeof pid) return 1;
  return read(socket, &pid, sizeof pid) == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace drover;
  if (argc == 0) return 1;
  if (argc == 3 && argv[1] == std::string_view(kHoldOption)) return Hold(argv[2]);
  const std::string_view path = argv[0];
  const std::string program =
      std::string(kProgramsInside).append("/").append(path.substr(path.rfind('/') + 1));
  std::vector<const char*> arguments = {kLoaderInside, "--inhibit-cache", "--library-path",
                                        kLibrariesInside, program.c_str()};
  arguments.insert(arguments.end(), argv + 1, argv + argc + 1);
  execv(kLoaderInside, const_cast<char**>(arguments.data()));
  std::perror(kLoaderInside);
  return 127;
}
