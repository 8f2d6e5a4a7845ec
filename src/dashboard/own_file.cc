#include "dashboard/own_file.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <thread>

#include "base/users.h"
#include "step/output_reader.h"

namespace drover::dashboard {
namespace {

// A dead file server keeps the threads that touch it.
constexpr int kMaxFileThreads = 16;
constexpr Duration kFilePatience = std::chrono::seconds(4);

// The C library's calls would change every thread. The real and saved ids stay root's, so that the
// user can't signal this process; capabilities go with the effective one.
Status ActAsOwnerInThisThread(const Owner& owner) {
  if (geteuid() == owner.uid) return {};
  const std::vector<uint32_t> groups = GroupsOf(owner.user, owner.gid);
  if (syscall(SYS_setgroups, groups.size(), groups.data()) != 0 ||
      syscall(SYS_setresgid, -1, owner.gid, -1) != 0 ||
      syscall(SYS_setresuid, -1, owner.uid, -1) != 0) {
    return Fail(ErrorCode::kDenied, "this gateway cannot read files as {}", owner.user);
  }
  return {};
}

}  // namespace

Result<OutputPiece> ReadOwnFile(const Owner& owner, const std::string& path,
                                std::optional<uint64_t> offset) {
  static std::atomic<int> threads = 0;
  if (++threads > kMaxFileThreads) {
    --threads;
    return Fail(ErrorCode::kBusy, "too many files are being read");
  }
  std::packaged_task<Result<OutputPiece>()> task([owner, path, offset] {
    const Status became = ActAsOwnerInThisThread(owner);
    Result<OutputPiece> piece =
        became.ok() ? ReadOutputPiece(path, offset, owner.uid) : became.error();
    --threads;
    return piece;
  });
  std::future<Result<OutputPiece>> piece = task.get_future();
  std::thread(std::move(task)).detach();
  if (piece.wait_for(kFilePatience) != std::future_status::ready)
    return Fail(ErrorCode::kTimedOut, "the file system does not answer");
  return piece.get();
}

}  // namespace drover::dashboard
