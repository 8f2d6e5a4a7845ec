// Reads the latest of a job's output file for its owner, and never with more than their rights.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/files.h"
#include "step/run_plan.h"
#include "step/visit_messages.h"
#include "wire/io_loop.h"

namespace drover {

// From `offset`, or else the last kMaxOutputPieceBytes: if there is no offset, if more than that
// follows it, or if the file has shrunk. With `owner`, the file must belong to that user.
// It blocks, and has whatever rights the calling thread has.
Result<OutputPiece> ReadOutputPiece(const std::string& path, std::optional<uint64_t> offset,
                                    std::optional<uint32_t> owner = std::nullopt);

// For a supervisor: each piece is read by a child that has become the job's user.
class OutputReader {
 public:
  using Done = std::function<void(const OutputPiece& piece)>;

  OutputReader(IoLoop& loop, const RunPlan& plan) : loop_(loop), plan_(plan) {}

  // `done` is called once, perhaps before this returns.
  void Read(const std::string& path, std::optional<uint64_t> offset, Done done);

 private:
  struct Reading {
    pid_t child = 0;
    Fd answer;
    std::unique_ptr<IoLoop::Watch> watch;
    Loop::TimerId limit = Loop::TimerId::kNone;
    std::string received;
    Done done;
  };

  // Says whether the child has yet to finish.
  bool Receive(uint64_t id);
  void Conclude(uint64_t id, const OutputPiece& piece);

  IoLoop& loop_;
  const RunPlan& plan_;
  std::map<uint64_t, Reading> readings_;
  uint64_t last_reading_ = 0;
};

}  // namespace drover
