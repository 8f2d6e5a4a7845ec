// Preloaded, it shifts a process's time of day by the seconds that the symbolic link $CLOCK_SHIFT
// points at, just then. libfaketime would also shift timers of uptime, which then never fire.
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <ctime>

namespace {

time_t ShiftSeconds() {
  const char* link = std::getenv("CLOCK_SHIFT");
  std::array<char, 32> text = {};
  const int earlier_error = errno;
  const bool found = link != nullptr && readlink(link, text.data(), text.size() - 1) > 0;
  const time_t shift = found ? std::strtol(text.data(), nullptr, 10) : 0;
  errno = earlier_error;
  return shift;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* now) noexcept {
  if (syscall(SYS_clock_gettime, clock, now) != 0) return -1;
  if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) now->tv_sec += ShiftSeconds();
  return 0;
}

extern "C" time_t time(time_t* copy) noexcept {
  timespec now = {};
  clock_gettime(CLOCK_REALTIME, &now);
  if (copy != nullptr) *copy = now.tv_sec;
  return now.tv_sec;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
