#include "model/ids.h"

#include "base/text.h"
#include "model/limits.h"

namespace drover {
namespace {

Result<StepId> ParseStep(std::string_view text) {
  if (text == "batch") return StepId::kBatch;
  if (text == "extern") return StepId::kExtern;
  ASSIGN_OR_RETURN(const uint64_t number, ParseUnsigned(text, Number(StepId::kFirstTransfer) - 1));
  return static_cast<StepId>(number);
}

Result<IdSet> ParseTasks(std::string_view text) {
  if (text == "*") return IdSet();
  if (text.starts_with('[') && text.ends_with(']')) {
    // squeue shows the throttle inside the brackets, and people paste that.
    text = text.substr(1, text.size() - 2);
    text = text.substr(0, text.find('%'));
  }
  return IdSet::Parse(text, kMaxArrayTaskId);
}

Result<JobRef> ParseParts(std::string_view text) {
  JobRef ref;
  if (const size_t dot = text.find('.'); dot != std::string_view::npos) {
    ASSIGN_OR_RETURN(ref.step, ParseStep(text.substr(dot + 1)));
    text = text.substr(0, dot);
  }
  if (const size_t plus = text.find('+'); plus != std::string_view::npos) {
    ASSIGN_OR_RETURN(ref.component, ParseUint32(text.substr(plus + 1)));
    text = text.substr(0, plus);
  } else if (const size_t bar = text.find('_'); bar != std::string_view::npos) {
    ASSIGN_OR_RETURN(ref.tasks, ParseTasks(text.substr(bar + 1)));
    text = text.substr(0, bar);
  }
  ASSIGN_OR_RETURN(const uint64_t number, ParseUnsigned(text, INT64_MAX));
  if (number == 0) return Fail("no job has the id 0");
  ref.id = static_cast<JobId>(number);
  return ref;
}

}  // namespace

std::string StepName(StepId id) {
  if (id == StepId::kExtern) return "extern";
  if (id == StepId::kProlog) return "prolog";
  if (id == StepId::kEpilog) return "epilog";
  return id == StepId::kBatch ? "batch" : std::to_string(Number(id));
}

Result<JobRef> ParseJobRef(std::string_view text) {
  Result<JobRef> ref = ParseParts(Trim(text));
  if (!ref.ok()) return Fail("Invalid job id {}", Printable(text.substr(0, 100)));
  return ref;
}

Result<std::vector<JobRef>> ParseJobRefs(std::string_view text) {
  std::vector<JobRef> refs;
  bool in_brackets = false;
  size_t start = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    if (i < text.size()) {
      if (text[i] == '[' || text[i] == ']') in_brackets = text[i] == '[';
      if (text[i] != ',' || in_brackets) continue;
    }
    if (i > start) {
      ASSIGN_OR_RETURN(JobRef ref, ParseJobRef(text.substr(start, i - start)));
      refs.push_back(std::move(ref));
    }
    start = i + 1;
  }
  return refs;
}

std::string ToString(const JobRef& ref) {
  std::string text = std::to_string(Number(ref.id));
  if (ref.tasks.size() == 1) text += "_" + ref.tasks.ToString();
  if (ref.tasks.size() > 1) text += "_[" + ref.tasks.ToString() + "]";
  if (ref.component) text += "+" + std::to_string(*ref.component);
  if (ref.step) text += "." + StepName(*ref.step);
  return text;
}

}  // namespace drover
