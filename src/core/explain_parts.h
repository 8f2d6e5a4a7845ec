// What the files behind core/explain.h share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/wording.h"
#include "core/explain.h"
#include "core/limit_use.h"

namespace drover::explain {

// The most jobs, users or the like that one list names.
inline constexpr size_t kMaxListed = 5;

// One question, and its answer so far. The first finding is the cause.
struct Inquiry {
  Cluster& cluster;
  const Caller& caller;
  Audience audience;
  Privacy hidden;
  Explanation answer;

  // Null if there is none, or the caller may not see it.
  Shared<Job> Visible(JobId id) const;
  // "job 7 of ann", or "another job".
  std::string Mention(JobId id) const;
  // "Job 7 is waiting: CLAUSE." if it is the first, and "Also, CLAUSE." if not.
  Finding& Cause(std::string kind, std::string_view clause, std::vector<Fact> facts = {});
  // Likewise for what no amount of waiting mends.
  Finding& Dead(std::string kind, std::string_view clause, std::vector<Fact> facts = {});
  Finding& Say(std::string kind, std::string text, std::vector<Fact> facts = {});
  Finding& Item(std::string kind, std::string text, std::vector<Fact> facts = {});
};

Finding& Say(Explanation& answer, std::string kind, std::string text, std::vector<Fact> facts = {});

Fact TextFact(std::string key, std::string text);
Fact NumberFact(std::string key, uint64_t number);
Fact FlagFact(std::string key, bool flag);
Fact ListFact(std::string key, std::vector<std::string> list);
Fact SecondsFact(std::string key, Duration duration);
// As DisplayId, but short whatever tasks an array has.
std::string ShortId(const Job& job);
// Cut short if it is long.
std::string Hosts(const std::vector<std::string>& nodes);
// "2 nodes, 16 CPUs, 4 GPUs and 32G of memory"
std::string SizeText(const Tres& tres);
// "in 5 min". A time that only a job without a limit could put so far off is not known.
std::string FromNow(Time time, Time now);
bool IsForeseeable(Time time, Time now);
// The command puts the user's name in place of this, in a finding that has ByFact.
std::string ByText(uint32_t uid);
Fact ByFact(uint32_t uid);
// One word for a shell.
std::string ShellWord(std::string_view text);

// `name` is what scontrol calls the job, or the next of its tasks.
void ExplainWaiting(Inquiry& inquiry, const Job& job, const std::string& name);
// Whether the job is over the limit all by itself. The next returns whether that is so of any.
bool IsForGood(const LimitUse& use);
bool ExplainLimits(Inquiry& inquiry, const Job& job, bool only_for_good);
// Counts the nodes by why they can't take the job, after naming the cause if there is none yet.
void ExplainNodes(Inquiry& inquiry, const Job& job, const Partition& partition);
// Why the job does not use this one node, as what follows "the node". Empty if it could.
std::string ObjectionTo(Inquiry& inquiry, const Job& job, const Partition& partition,
                        NodeIndex node);
// Whether these nodes could hold the job, if they were idle and in service.
bool FitsIn(Inquiry& inquiry, const Job& job, const Partition& partition,
            const std::vector<std::string>& nodes);
// With `stuck`, also changes that only let it queue.
void SuggestChanges(Inquiry& inquiry, const Job& job, const std::string& name, bool stuck);
void ExplainRequeues(Inquiry& inquiry, const Job& job);
void ExplainRunning(Inquiry& inquiry, const Job& job);
void ExplainEnded(Explanation& answer, const Job& job, Time now);
void ExplainNode(Inquiry& inquiry, NodeIndex node);

}  // namespace drover::explain
