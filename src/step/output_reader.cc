#include "step/output_reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/text.h"
#include "step/descriptors.h"
#include "step/execute.h"

namespace drover {
namespace {

constexpr size_t kMaxOutputReadings = 4;
constexpr Duration kOutputReadingLimit = std::chrono::seconds(4);

[[noreturn]] void ReadOutputAsOwner(const RunPlan& plan, const std::string& path,
                                    std::optional<uint64_t> offset, int answer) {
  const Status became = BecomeOwner(plan, {answer});
  const Result<OutputPiece> piece = became.ok() ? ReadOutputPiece(path, offset) : became.error();
  const OutputPiece told = piece.ok() ? *piece : OutputPiece{.problem = piece.error().message};
  _exit(WriteAll(answer, EncodeVisit(told)).ok() ? 0 : 1);
}

}  // namespace

Result<OutputPiece> ReadOutputPiece(const std::string& path, std::optional<uint64_t> offset,
                                    std::optional<uint32_t> owner) {
  // Opening a device or a pipe can have effects of its own, so look first.
  struct stat status = {};
  const auto is_fit = [&] { return S_ISREG(status.st_mode) && (!owner || status.st_uid == owner); };
  const Error unfit = Fail(ErrorCode::kDenied, "{} is not a plain file{}", Printable(path),
                           owner ? " that belongs to the job's owner" : "");
  if (stat(path.c_str(), &status) == 0 && !is_fit()) return unfit;
  ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
  if (fstat(file.get(), &status) != 0 || !is_fit()) return unfit;

  const auto size = static_cast<uint64_t>(status.st_size);
  const uint64_t tail = size - std::min<uint64_t>(size, kMaxOutputPieceBytes);
  OutputPiece piece{.offset = offset && *offset <= size ? std::max(*offset, tail) : tail};
  piece.bytes.resize(size - piece.offset);
  const ssize_t count =
      pread(file.get(), piece.bytes.data(), piece.bytes.size(), static_cast<off_t>(piece.offset));
  if (count < 0) return SystemError("cannot read {}", Printable(path));
  piece.bytes.resize(count);
  return piece;
}

void OutputReader::Read(const std::string& path, std::optional<uint64_t> offset, Done done) {
  if (readings_.size() == kMaxOutputReadings)
    return done({.problem = "too many are reading this job's output"});
  Result<Pipe> pipe = MakePipe();
  const pid_t child = pipe.ok() ? fork() : -1;
  if (child < 0) return done({.problem = SystemError("cannot start a reader").message});
  if (child == 0) ReadOutputAsOwner(plan_, path, offset, pipe->write_end.get());

  const uint64_t id = ++last_reading_;
  Reading& reading = readings_[id] = {
      .child = child, .answer = std::move(pipe->read_end), .done = std::move(done)};
  SetNonBlocking(reading.answer.get());
  reading.watch = loop_.WatchFd(reading.answer.get(), [this, id] { Receive(id); }, nullptr);
  reading.watch->Want(true, false);
  reading.limit = loop_.After(kOutputReadingLimit, [this, id] {
    if (!Receive(id)) return;
    // It still holds the pipe, so it has not been reaped, and the number is still its own.
    kill(readings_.at(id).child, SIGKILL);
    Conclude(id, {.problem = "the file system does not answer"});
  });
}

bool OutputReader::Receive(uint64_t id) {
  Reading& reading = readings_.at(id);
  std::array<char, 16384> chunk;
  ssize_t count = 0;
  while (reading.received.size() < 2 * kMaxOutputPieceBytes &&
         (count = read(reading.answer.get(), chunk.data(), chunk.size())) > 0) {
    reading.received.append(chunk.data(), count);
  }
  if (count < 0) return true;
  VisitMessage message;
  const OutputPiece* piece =
      DecodeVisit(reading.received, message).ok() ? std::get_if<OutputPiece>(&message) : nullptr;
  Conclude(id, piece != nullptr ? *piece : OutputPiece{.problem = "the reader was interrupted"});
  return false;
}

void OutputReader::Conclude(uint64_t id, const OutputPiece& piece) {
  const auto ended = readings_.extract(id);
  loop_.Cancel(ended.mapped().limit);
  ended.mapped().done(piece);
}

}  // namespace drover
