#include "fuzz/own_files.h"

#include <glob.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string_view>
#include <utility>

#include "base/files.h"

namespace drover::fuzz {
namespace {

constexpr auto kOwnFiles = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"/more.conf", "KillWait=5\nNodeName=m[1-2] CPUs=2\n"},
    {"/topology.conf", "SwitchName=s0 Nodes=n[1-2]\n"},
    {"/hosts", "n1\nn2*2 # twice\n"},
});

thread_local size_t open_attempts = 0;

}  // namespace

size_t OpenAttempts() { return open_attempts; }

extern "C" int __wrap_open(const char* path, int /*flags*/, ...) {
  ++open_attempts;
  for (const auto& [name, text] : kOwnFiles) {
    if (!std::string_view(path).ends_with(name)) continue;
    const int fd = memfd_create("fuzz", MFD_CLOEXEC);
    CHECK(fd >= 0 && WriteAll(fd, text).ok() && lseek(fd, 0, SEEK_SET) == 0);
    return fd;
  }
  errno = ENOENT;
  return -1;
}

extern "C" int __wrap_glob(const char* /*pattern*/, int /*flags*/,
                           int (* /*on_error*/)(const char*, int), glob_t* found) {
  *found = {};
  return GLOB_NOMATCH;
}

}  // namespace drover::fuzz
