#include "step/file_receiver.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <tuple>

#include "base/files.h"
#include "base/text.h"

namespace drover {
namespace {

constexpr size_t kFileChunkBytes = size_t{64} << 10;
constexpr int64_t kNanoseconds = 1'000'000'000;

Result<IncomingFile> ParseAnnouncement(const std::vector<std::string>& words) {
  if (words.size() < 7) return Fail("the file was not announced properly");
  IncomingFile file{words[0]};
  ASSIGN_OR_RETURN(file.size, ParseUnsigned(words[1]));
  ASSIGN_OR_RETURN(file.mode, ParseUint32(words[2]));
  ASSIGN_OR_RETURN(file.replace, ParseBool(words[3]));
  ASSIGN_OR_RETURN(file.keep_times, ParseBool(words[4]));
  ASSIGN_OR_RETURN(file.accessed_ns, ParseSigned(words[5], INT64_MIN, INT64_MAX));
  ASSIGN_OR_RETURN(file.modified_ns, ParseSigned(words[6], INT64_MIN, INT64_MAX));
  return file;
}

timespec ToTimespec(int64_t nanoseconds) {
  const int64_t rest = (nanoseconds % kNanoseconds + kNanoseconds) % kNanoseconds;
  return {.tv_sec = (nanoseconds - rest) / kNanoseconds, .tv_nsec = rest};
}

// Each of its steps gives 0 or an errno value.
class Receiver {
 public:
  explicit Receiver(const IncomingFile& file) : file_(file), folder_(ParentFolder(file.path)) {}
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;
  ~Receiver() {
    if (!draft_path_.empty()) unlink(draft_path_.c_str());
  }

  int Run() {
    for (const auto step : {&Receiver::CheckPlace, &Receiver::OpenDraft, &Receiver::Copy,
                            &Receiver::SetAttributes, &Receiver::Publish}) {
      if (const int error = (this->*step)(); error != 0) return error;
    }
    return 0;
  }

 private:
  int CheckPlace() {
    struct stat old = {};
    if (lstat(file_.path.c_str(), &old) != 0) return errno == ENOENT ? 0 : errno;
    if (S_ISDIR(old.st_mode)) return EISDIR;
    if (!file_.replace) return EEXIST;
    // Not even root's --force takes /dev/null away.
    return S_ISREG(old.st_mode) || S_ISLNK(old.st_mode) ? 0 : EPERM;
  }

  // Where the file system allows, it has no name, so that a killed receiver leaves nothing.
  int OpenDraft() {
    draft_ = Fd(open(folder_.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
    if (draft_.valid()) return 0;
    return errno == EOPNOTSUPP || errno == EISDIR ? MakeName(draft_) : errno;
  }

  int MakeName(Fd& file) {
    std::string path = JoinPath(folder_, ".sbcast-XXXXXX");
    file = Fd(mkostemp(path.data(), O_CLOEXEC));
    if (!file.valid()) return errno;
    draft_path_ = std::move(path);
    return 0;
  }

  int Copy() {
    if (!WriteAll(STDOUT_FILENO, "ready\n").ok()) return EPIPE;
    std::array<char, kFileChunkBytes> chunk;
    for (uint64_t left = file_.size; left > 0;) {
      const ssize_t count =
          read(STDIN_FILENO, chunk.data(), std::min<uint64_t>(left, kFileChunkBytes));
      if (count <= 0) return ECANCELED;
      for (ssize_t done = 0; done < count;) {
        const ssize_t written = write(draft_.get(), chunk.data() + done, count - done);
        if (written < 0) return errno;
        done += written;
      }
      left -= count;
    }
    // sbcast ends the input once every node is ready, which an empty file too must wait for.
    if (read(STDIN_FILENO, chunk.data(), 1) != 0) return ECANCELED;
    // A file server reports a failed write at the next close.
    return close(fcntl(draft_.get(), F_DUPFD_CLOEXEC, 0)) == 0 ? 0 : errno;
  }

  int SetAttributes() {
    if (fchmod(draft_.get(), file_.mode & ACCESSPERMS) != 0) return errno;
    const std::array times = {ToTimespec(file_.accessed_ns), ToTimespec(file_.modified_ns)};
    return !file_.keep_times || futimens(draft_.get(), times.data()) == 0 ? 0 : errno;
  }

  int LinkTo(const std::string& path) const {
    const std::string from =
        draft_path_.empty() ? fmt::format("/proc/self/fd/{}", draft_.get()) : draft_path_;
    return linkat(AT_FDCWD, from.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0 ? 0
                                                                                          : errno;
  }

  int Publish() {
    const int error = LinkTo(file_.path);
    if (error == 0) return 0;
    // Another node that shares the folder may have been quicker.
    if (error == EEXIST && !file_.replace) return IsThereAlready() ? 0 : EEXIST;
    // A draft with a name can be renamed even where there are no hard links.
    if (draft_path_.empty()) {
      if (error != EEXIST) return error;
      if (const int named = NameDraft(); named != 0) return named;
    }
    if (rename(draft_path_.c_str(), file_.path.c_str()) != 0) return errno;
    draft_path_.clear();
    return 0;
  }

  int NameDraft() {
    Fd placeholder;
    if (const int error = MakeName(placeholder); error != 0) return error;
    const std::string path = std::exchange(draft_path_, {});
    unlink(path.c_str());
    const int error = LinkTo(path);
    if (error == 0) draft_path_ = path;
    return error;
  }

  bool IsThereAlready() const {
    // Reading must not undo --preserve.
    const Fd other(open(file_.path.c_str(), O_RDONLY | O_NOATIME | O_NONBLOCK | O_CLOEXEC));
    std::string ours(kFileChunkBytes, '\0');
    std::string theirs = ours;
    for (off_t offset = 0;; offset += kFileChunkBytes) {
      const ssize_t count = pread(draft_.get(), ours.data(), kFileChunkBytes, offset);
      if (count < 0 || pread(other.get(), theirs.data(), kFileChunkBytes, offset) != count ||
          ours != theirs) {
        return false;
      }
      if (count == 0) return true;
    }
  }

  const IncomingFile& file_;
  std::string folder_;
  Fd draft_;
  std::string draft_path_;  // Empty while it has no name of its own.
};

}  // namespace

StartTasks AnnounceFile(const IncomingFile& file) {
  return {.commands = {{{file.path, std::to_string(file.size), std::to_string(file.mode),
                         file.replace ? "yes" : "no", file.keep_times ? "yes" : "no",
                         std::to_string(file.accessed_ns), std::to_string(file.modified_ns)}}}};
}

StartTasks ReceiverOrder(const StartTasks& announcement) {
  // This path works even if the user cannot enter the program's folder, or it has been replaced.
  List<std::string> command{{"/proc/self/exe", std::string(kReceiveOption)}};
  if (!announcement.commands.empty()) {
    const std::vector<std::string>& words = announcement.commands.front().items;
    command.items.insert(command.items.end(), words.begin(), words.end());
  }
  return {.commands = {std::move(command)},
          .work_dir = "/",
          .umask = S_IRWXG | S_IRWXO,
          .mpi = MpiType::kNone,
          .sample_interval = Duration()};
}

int ReceiveFile(const std::vector<std::string>& arguments) {
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  const Result<IncomingFile> file = ParseAnnouncement(arguments);
  const int error = file.ok() ? Receiver(*file).Run() : EINVAL;
  if (error != 0) {
    const std::string why =
        file.ok() ? std::generic_category().message(error) : file.error().message;
    std::ignore = WriteAll(STDERR_FILENO, why + "\n");
  }
  return error;
}

}  // namespace drover
