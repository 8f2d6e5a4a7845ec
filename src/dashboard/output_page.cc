// A job's output, for its owner alone.
#include <algorithm>

#include "base/text.h"
#include "dashboard/own_file.h"
#include "dashboard/pages.h"
#include "dashboard/supervisor_calls.h"
#include "model/file_pattern.h"

namespace drover::dashboard {
namespace {

// The batch script, or else the latest of srun's steps.
const Step* StepWithOutput(const Job& job) {
  if (job.request->kind == JobKind::kBatch) return FindStep(job, StepId::kBatch);
  const Step* latest = nullptr;
  for (const Shared<Step>& step : job.steps) {
    if (IsNumbered(step->id)) latest = step.get();
  }
  return latest;
}

Result<OutputPiece> AskForOutput(const Viewer& viewer, const Job& job, const Step& step,
                                 const VisitBegins& wish) {
  ASSIGN_OR_RETURN(const StepAccess access,
                   viewer.controller().Call(GetStepAccess{{.id = job.id, .step = step.id}, true}));
  ASSIGN_OR_RETURN(
      const VisitMessage answer,
      CallSupervisors(access, {{step.id, step.nodes.front().node, Purpose::kOutput, wish}})
          .front());
  const auto* piece = std::get_if<OutputPiece>(&answer);
  if (piece == nullptr) return Fail("the job's supervisor does not give output");
  if (!piece->problem.empty()) return Fail("{}", piece->problem);
  return *piece;
}

Result<OutputPiece> ReadLeftOutput(const Job& job, const VisitBegins& wish) {
  if (job.request->kind != JobKind::kBatch)
    return Fail("a job of srun's or salloc's shows output only while a step runs");
  const std::string& node = job.allocation.front().node;
  const BatchFiles files = BatchFilesOf(job, node);
  Result<OutputPiece> piece =
      ReadOwnFile(job.owner, wish.error_stream ? files.error : files.output, wish.offset);
  if (piece.ok()) return piece;
  return Fail("the job wrote its file on {}, and on the gateway's host: {}", node,
              piece.error().message);
}

// The rest of a character that is cut off comes with the next piece.
void DropPartialCharacter(std::string& bytes) {
  for (size_t back = 1; back <= std::min<size_t>(3, bytes.size()); ++back) {
    const std::string_view tail = std::string_view(bytes).substr(bytes.size() - back);
    if (static_cast<uint8_t>(tail.front()) < 0xC0) continue;
    const auto lead = static_cast<uint8_t>(tail.front());
    const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (length > back) bytes.resize(bytes.size() - back);
    return;
  }
}

}  // namespace

Result<std::string> OutputData(const Viewer& viewer) {
  ASSIGN_OR_RETURN(const Shared<JobRow> row, FindShownJob(viewer));
  const Job& job = *row->job;
  if (job.owner.uid != viewer.uid())
    return Fail(ErrorCode::kDenied, "only a job's owner may read its output");
  if (!HasStarted(job)) return Fail(ErrorCode::kNotFound, "the job has not started");
  const std::string stream = viewer.Text("stream");
  if (stream != "output" && stream != "error")
    return Fail(ErrorCode::kUsage, "stream must be output or error, not {}", Quoted(stream));

  const Step* step = StepWithOutput(job);
  const bool numbered = step != nullptr && IsNumbered(step->id);
  // An offset means nothing in another attempt's or another step's output.
  const std::string source = fmt::format("{}.{}", job.attempt, numbered ? Number(step->id) : 0);
  VisitBegins wish{.error_stream = stream == "error"};
  if (viewer.Text("source") == source) {
    ASSIGN_OR_RETURN(wish.offset, viewer.Count("offset", 0, INT64_MAX));
  }
  Result<OutputPiece> piece = step != nullptr   ? AskForOutput(viewer, job, *step, wish)
                              : IsFinished(job) ? ReadLeftOutput(job, wish)
                                                : Fail("no step is running now");
  PageData data;
  data.Put("final", IsFinished(job));
  if (!piece.ok()) return data.Put("problem", piece.error().message).Finish();
  DropPartialCharacter(piece->bytes);
  data.Put("problem", "").Put("source", source).Put("text", piece->bytes);
  return data.Put("offset", piece->offset)
      .Put("next", piece->offset + piece->bytes.size())
      .Finish();
}

}  // namespace drover::dashboard
