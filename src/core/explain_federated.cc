#include "core/explain_federated.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "core/federation_desk.h"
#include "model/federated_job.h"

namespace drover::explain {
namespace {

constexpr std::string_view kClusterKind = "cluster";

bool IsToBeHeard(const Finding& finding) {
  return finding.kind == kClusterKind && finding.text.empty();
}

void ExpectSibling(Inquiry& inquiry, const std::string& name) {
  inquiry.Say(std::string(kClusterKind), "", {TextFact("cluster", name)});
}

// The origin lets no sibling have it yet.
bool IsKeptBack(const Cluster& cluster, const Job& job) {
  return !IsSet(job.eligible_time) || job.eligible_time > cluster.now() ||
         cluster.throttled_arrays().contains(job.array.id);
}

void ExplainAway(Inquiry& inquiry, const Job& job) {
  const FederatedPart& part = *PartOf(job);
  std::vector<Fact> facts = {TextFact("cluster", part.holder)};
  if (job.state == JobState::kPending) {
    inquiry.Cause("granted",
                  fmt::format("cluster {} has been given the right to start it, and has not yet "
                              "said that it has",
                              part.holder),
                  std::move(facts));
  } else {
    inquiry
        .Say("running_elsewhere",
             fmt::format("Job {} is running on cluster {}.", inquiry.answer.job, part.holder),
             std::move(facts))
        .time = job.start_time;
  }
  if (part.cancelled_by)
    inquiry.Say("cancelling", "It was cancelled, and ends once that cluster hears of it.");
}

// Its partitions and reservations may be a sibling's.
void ExplainKeptAtOrigin(Inquiry& inquiry, Job job) {
  JobRequest request = *job.request;
  request.partitions.clear();
  request.resources.reservations.clear();
  job.request = Share(std::move(request));
  ExplainWaiting(inquiry, job, inquiry.answer.job);
}

void ExplainNotHere(Inquiry& inquiry, const Job& job) {
  const FederatedPart& part = *PartOf(job);
  const std::vector<std::string> active = ActiveSiblings(job);
  if (active.empty()) {
    inquiry.Dead("no_cluster", "no cluster of the federation that it may use will take it");
  } else {
    inquiry.Cause("other_clusters", fmt::format("it can run only on {}", Join(active, ", ")),
                  {ListFact("clusters", active)});
  }
  const ClusterRefusal* refusal = RefusalBy(part, part.origin);
  inquiry.Say(std::string(kClusterKind),
              refusal != nullptr
                  ? fmt::format("Cluster {} can't run it: {}", part.origin, refusal->why)
                  : fmt::format("Cluster {} is ruled out by its state, or by the job's choice of "
                                "clusters.",
                                part.origin),
              {TextFact("cluster", part.origin), FlagFact("queued", false)});
}

}  // namespace

bool ExplainElsewhere(Inquiry& inquiry, const Job& job) {
  if (!job.federated || HasEnded(job.state) || HasStarted(job)) return false;
  const std::string& origin = PartOf(job)->origin;
  if (IsAway(job)) {
    ExplainAway(inquiry, job);
  } else if (IsOffered(job) && inquiry.cluster.federation().host().BidsFor(job.id) != 0) {
    inquiry.Cause("bidding", fmt::format("it could start now, if its origin {} agrees", origin));
  } else if (MayQueueHere(job)) {
    return false;
  } else if (IsGuest(job)) {
    inquiry.Cause("returning", fmt::format("it was requeued, and goes back to {}", origin));
  } else if (IsKeptBack(inquiry.cluster, job)) {
    ExplainKeptAtOrigin(inquiry, job);
  } else {
    ExplainNotHere(inquiry, job);
  }
  inquiry.answer.reason = ReasonName(WaitView(inquiry.cluster).ReasonOf(job));
  return true;
}

void MentionSiblings(Inquiry& inquiry, const Job& job) {
  if (!job.federated || IsGuest(job) || HasEnded(job.state) || HasStarted(job)) return;
  const FederatedPart& part = *PartOf(job);
  if (IsAway(job)) return ExpectSibling(inquiry, part.holder);
  if (IsKeptBack(inquiry.cluster, job)) return;
  for (const std::string& name : part.viable) {
    if (name == part.origin) continue;
    const ClusterRefusal* refusal = RefusalBy(part, name);
    if (refusal == nullptr) {
      ExpectSibling(inquiry, name);
      continue;
    }
    inquiry.Say(std::string(kClusterKind),
                fmt::format("Cluster {} can't run it: {}", name, refusal->why),
                {TextFact("cluster", name), FlagFact("queued", false)});
  }
}

std::vector<std::string> SiblingsToHear(const Explanation& answer) {
  std::vector<std::string> names;
  for (const Finding& finding : answer.findings) {
    if (IsToBeHeard(finding)) names.push_back(finding.facts.front().text);
  }
  return names;
}

void AddSiblingAnswer(Explanation& answer, const std::string& sibling,
                      const Result<Explanation>& theirs) {
  const auto place = std::ranges::find_if(answer.findings, [&](const Finding& finding) {
    return IsToBeHeard(finding) && finding.facts.front().text == sibling;
  });
  if (place == answer.findings.end()) return;
  place->facts.push_back(FlagFact("queued", theirs.ok()));
  if (!theirs.ok()) {
    place->text = theirs.error().code == ErrorCode::kJobFinished
                      ? fmt::format("Cluster {} does not have it yet.", sibling)
                      : fmt::format("Of cluster {} nothing can be said: {}.", sibling,
                                    theirs.error().message);
    return;
  }
  place->text = fmt::format("On cluster {}:", sibling);
  place->facts.push_back(TextFact("reason", theirs->reason));
  place->facts.push_back(TextFact("cause", theirs->cause));
  if (IsSet(theirs->expected_start) &&
      (!IsSet(answer.expected_start) || theirs->expected_start < answer.expected_start))
    answer.expected_start = theirs->expected_start;
  std::vector<Finding> items = theirs->findings;
  for (Finding& item : items) {
    if (item.is_item) item.text.insert(0, 2, ' ');
    item.is_item = true;
  }
  answer.findings.insert(place + 1, items.begin(), items.end());
}

}  // namespace drover::explain
