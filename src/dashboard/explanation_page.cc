// What `drover why` says of a job or a node.
#include "dashboard/pages.h"
#include "model/explanation_names.h"

namespace drover::dashboard {
namespace {

Result<std::string> ExplanationData(const Viewer& viewer, const Explain& question,
                                    const std::string& key) {
  const auto fetch = [&](const auto&) -> Result<Shared<std::string>> {
    ASSIGN_OR_RETURN(Explanation answer, viewer.controller().Call(question));
    NameUsers(answer);
    PageData data;
    data.PutObjects("findings", answer.findings, [&](const Finding& finding) {
      data.Put("text", finding.text).Put("time", finding.time).Put("isItem", finding.is_item);
    });
    data.PutObjects("remedies", answer.remedies, [&](const Remedy& remedy) {
      data.Put("text", remedy.text).Put("startsNow", remedy.starts_now);
      data.Put("command", remedy.command.empty() ? remedy.option : remedy.command);
    });
    return Share(data.Finish());
  };
  ASSIGN_OR_RETURN(
      const Shared<std::string> text,
      viewer.commons.explanations.Get(viewer.OwnKey(key), std::chrono::seconds(4), fetch));
  return *text;
}

}  // namespace

Result<std::string> JobExplanationData(const Viewer& viewer) {
  ASSIGN_OR_RETURN(const Shared<JobRow> row, FindShownJob(viewer));
  const Job& job = *row->job;
  const JobRef ref = IsArray(job) && job.array.tasks.size() > 1 ? JobRef{job.array.id} : RefOf(job);
  // With these in the key, a change is explained at once.
  return ExplanationData(viewer, {.job = ref},
                         fmt::format("job {} {} {}", ToString(ref), StateName(ShownState(job)),
                                     ReasonName(row->reason)));
}

Result<std::string> NodeExplanationData(const Viewer& viewer) {
  const std::string& name = viewer.visit.captures.at("name");
  return ExplanationData(viewer, {.node = name}, "node " + name);
}

}  // namespace drover::dashboard
