// The part of schema.h that needs the codec.
#include "accounting/schema.h"
#include "base/codec.h"

namespace drover {
namespace {

constexpr size_t kMaxDecodedChangesBytes = size_t{4} << 30;

}  // namespace

std::string EncodeImage(const Job& job) {
  if (job.steps.empty()) return EncodeMessage(job);
  Job alone = job;
  alone.steps.clear();
  return EncodeMessage(alone);
}

std::string EncodeImage(const Step& step) { return EncodeMessage(step); }

std::string EncodeImage(const Tres& size) { return EncodeMessage(size); }

std::string EncodeImage(const HistoryChanges& changes) { return EncodeMessage(changes); }

Status DecodeImage(std::string_view image, HistoryChanges& changes) {
  if (DecodeMessage(image, changes, kMaxDecodedChangesBytes).ok()) return {};
  return Fail("some changes to the job history are damaged");
}

Status DecodeImage(std::string_view image, Tres& size) {
  if (DecodeMessage(image, size).ok()) return {};
  return Fail("the job history holds a damaged record of a node or reservation");
}

Status DecodeImage(std::string_view image, Job& job) {
  if (DecodeMessage(image, job).ok() && job.array.tasks.IsWellFormed()) return {};
  return Fail("the job history holds a damaged record of a job");
}

Status DecodeImage(std::string_view image, Step& step) {
  if (DecodeMessage(image, step).ok()) return {};
  return Fail("the job history holds a damaged record of a step");
}

}  // namespace drover
