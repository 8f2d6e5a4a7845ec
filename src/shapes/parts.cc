#include "shapes/parts.h"

#include <algorithm>

#include "base/files.h"
#include "base/signal_names.h"
#include "model/file_pattern.h"
#include "views/history_view.h"

namespace drover::shapes {
namespace {

// Zero for a resource that is not tracked.
int64_t TresId(std::string_view name, const std::vector<std::string>& tracked_gres) {
  constexpr int64_t kFirstGresId = 1001;
  if (const auto* fixed = std::ranges::find(kFixedTres, name); fixed != kFixedTres.end())
    return fixed - kFixedTres.begin() + 1;
  const auto tracked = std::ranges::find(tracked_gres, name, TrackedName);
  return tracked == tracked_gres.end() ? 0 : kFirstGresId + (tracked - tracked_gres.begin());
}

}  // namespace

void WriteExit(ShapeWriter& out, std::string_view key, ExitStatus exit) {
  const bool signalled = exit.signal != 0;
  out.Object(key, [&] {
    out.Flags("status", {signalled ? "SIGNALED" : exit.code != 0 ? "ERROR" : "SUCCESS"});
    out.Number("return_code", signalled ? kUnset : Amount(exit.code));
    out.Object("signal", [&] {
      out.Number("id", NonZeroOr(exit.signal, kUnset));
      out.Text("name", signalled ? SignalName(static_cast<int>(exit.signal)) : std::string());
    });
  });
}

void WriteTres(ShapeWriter& out, std::string_view key, std::span<const TresAmount> amounts,
               const std::vector<std::string>& tracked_gres) {
  out.List(key, amounts, [&](const TresAmount& amount) {
    const std::string_view name = amount.name;
    const size_t slash = name.find('/');
    out.Text("type", name.substr(0, slash));
    out.Text("name", slash == std::string_view::npos ? "" : name.substr(slash + 1));
    out.Integer("id", TresId(name, tracked_gres));
    out.Integer("count", amount.count);
  });
}

std::vector<TresAmount> StepAmounts(const Job& job, const Step& step,
                                    const std::vector<std::string>& tracked_gres) {
  Tres given = GivenToStep(job, step);
  given.billing = 0;
  return ListTres(given, tracked_gres, TresOrder::kControl);
}

JobFiles FilesOf(const Job& job) {
  constexpr std::string_view kNoFile = "/dev/null";
  const JobRequest& request = *job.request;
  if (request.kind != JobKind::kBatch) return {};
  const auto path_of = [&](std::string_view pattern) {
    if (pattern.empty() || pattern == kNoFile) return std::string(pattern);
    if (pattern == "none") return std::string(kNoFile);
    return JoinPath(request.work_dir, ExpandFilePattern(pattern, job, {}));
  };
  const std::string_view input = request.input.empty() ? kNoFile : request.input;
  const std::string_view usual_output = IsArray(job) ? "slurm-%A_%a.out" : "slurm-%j.out";
  const std::string_view output = request.output.empty() ? usual_output : request.output;
  return {input, output, request.error, path_of(input), path_of(output), path_of(request.error)};
}

Amount TaskIdOf(const Job& job) {
  return job.array.single && !job.array.tasks.empty() ? Amount(job.array.tasks.front()) : kUnset;
}

std::string_view FailedNodeOf(const Job& job) {
  const auto failed = std::ranges::find(job.allocation, true, &NodeShare::failed);
  return failed == job.allocation.end() ? std::string_view() : failed->node;
}

std::string_view ImageOf(const JobRequest& request) {
  return request.container ? std::string_view((*request.container)->image) : "";
}

}  // namespace drover::shapes
