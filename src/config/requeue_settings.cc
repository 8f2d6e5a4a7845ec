#include "config/requeue_settings.h"

#include "base/text.h"

namespace drover {
namespace {

Status SetExitCodes(IdSet& codes, std::string_view value) {
  const Result<IdSet> given = value.empty() ? IdSet() : IdSet::Parse(value, UINT8_MAX);
  if (!given.ok())
    return Fail("{} is not a list of exit codes up to 255, such as 1-9,18", Quoted(value));
  codes = *given;
  return {};
}

}  // namespace

Status SetRequeueExit(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  return SetExitCodes(draft.scheduling.requeue.exit_codes, value);
}

Status SetRequeueExitHold(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  return SetExitCodes(draft.scheduling.requeue.hold_exit_codes, value);
}

Status SetMaxBatchRequeue(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  return SetNumber(draft.scheduling.requeue.max_failures, value);
}

Status SetScronParameters(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  CronConfig& cron = draft.scheduling.cron = {};
  for (const std::string& word : SplitList(value)) {
    ASSIGN_OR_RETURN(const size_t choice, ParseChoice(word, "enable,explicit_scancel"));
    (choice == 0 ? cron.enabled : cron.explicit_scancel) = true;
  }
  return {};
}

}  // namespace drover
