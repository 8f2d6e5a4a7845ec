#include "step/descriptors.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace drover {
namespace {

constexpr size_t kMaxParcelBytes = size_t{200} << 10;  // What fits a socket's buffer.

struct alignas(cmsghdr) ControlSpace {
  std::array<char, CMSG_SPACE(kMaxParcelDescriptors * sizeof(int))> bytes = {};
};

}  // namespace

Result<Pipe> MakePipe() {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("cannot make a pipe");
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

void SetNonBlocking(int fd) { fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK); }

Result<Fd> MakeMemoryFile(std::string_view bytes) {
  Fd file(memfd_create("drover", MFD_CLOEXEC));
  if (!file.valid()) return SystemError("cannot make a file in memory");
  RETURN_IF_ERROR(WriteAll(file.get(), bytes));
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

Status SendParcel(int socket, std::string_view bytes, const std::vector<int>& descriptors) {
  CHECK(descriptors.size() <= kMaxParcelDescriptors);
  iovec piece{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &piece, .msg_iovlen = 1};
  ControlSpace space;
  if (const size_t size = descriptors.size() * sizeof(int); size > 0) {
    message.msg_control = space.bytes.data();
    message.msg_controllen = CMSG_SPACE(size);
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(size);
    std::memcpy(CMSG_DATA(header), descriptors.data(), size);
  }
  if (TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) < 0) {
    return SystemError("cannot send to another process");
  }
  return {};
}

Result<Parcel> ReceiveParcel(int socket, size_t max_bytes) {
  // Few of its pages are ever touched.
  std::array<char, kMaxParcelBytes> room;
  CHECK(max_bytes <= room.size());
  iovec piece{room.data(), max_bytes};
  ControlSpace space;
  msghdr message{.msg_iov = &piece,
                 .msg_iovlen = 1,
                 .msg_control = space.bytes.data(),
                 .msg_controllen = space.bytes.size()};
  const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
  if (count < 0) {
    if (errno == EAGAIN) return Fail(ErrorCode::kBusy, "nothing has come yet");
    return SystemError("cannot receive from another process");
  }
  Parcel parcel{.bytes = std::string(room.data(), count)};
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header != nullptr && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
    std::vector<int> numbers((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(header), numbers.size() * sizeof(int));
    for (const int number : numbers) parcel.descriptors.emplace_back(number);
  }
  return parcel;
}

uint64_t RaiseOpenFileLimit() {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t before = std::exchange(limit.rlim_cur, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
  return before;
}

void CloseAllBut(std::vector<int> kept) {
  std::sort(kept.begin(), kept.end());
  int next = STDERR_FILENO + 1;
  for (const int fd : kept) {
    // Linux before 5.9 has no ranges.
    if (next < fd && close_range(next, fd - 1, 0) != 0) {
      for (; next < fd; ++next) close(next);
    }
    next = std::max(next, fd + 1);
  }
  closefrom(next);
}

}  // namespace drover
