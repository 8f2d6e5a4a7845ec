// The limits and licences that hold a job, with their figures and who uses them up.
#include <algorithm>
#include <map>

#include "base/memory_size.h"
#include "base/text.h"
#include "core/explain_parts.h"

namespace drover::explain {
namespace {

bool IsLicense(const LimitUse& use) { return use.owner == LimitUse::Owner::kCluster; }

std::string Amount(const LimitUse& use, uint64_t count) {
  const std::string& resource = use.resource;
  if (IsLicense(use)) return Counted(count, resource + " licence");
  if (resource == "minutes") {
    const bool endless = count >= static_cast<uint64_t>(kUnlimited.count()) / 60'000;
    return endless ? "unlimited time" : Spoken(std::chrono::minutes(count));
  }
  if (resource == "mem" && !use.in_minutes) return FormatMemory(count) + " of memory";
  const std::map<std::string_view, std::string> nouns = {
      {"cpu", "CPU"},  {"gres/gpu", "GPU"}, {"node", "node"},
      {"jobs", "job"}, {"mem", "MiB"},      {"billing", "billing unit"}};
  constexpr std::string_view kTypedGpu = "gres/gpu:";
  std::string noun = nouns.contains(resource) ? nouns.at(resource) : resource + " unit";
  if (resource.starts_with(kTypedGpu)) noun = resource.substr(kTypedGpu.size()) + " GPU";
  return Counted(count, use.in_minutes ? noun + "-minute" : noun);
}

// As in "account physics allows".
std::string Allows(const LimitUse& use) {
  if (IsLicense(use)) return "the cluster has";
  if (use.owner == LimitUse::Owner::kUser) return fmt::format("user {} is allowed", use.owner_name);
  const auto has = [&](std::string_view part) {
    return use.setting.find(part) != std::string::npos;
  };
  const std::string_view whom = has("PerUser") || has("PU")      ? " each user"
                                : has("PerAccount") || has("PA") ? " each account"
                                                                 : "";
  return fmt::format("{} {} allows{}", use.owner == LimitUse::Owner::kQos ? "QOS" : "account",
                     use.owner_name, whom);
}

void ListHolders(Inquiry& inquiry, const LimitUse& use) {
  struct Holder {
    std::string user;
    uint64_t amount = 0;
    std::vector<JobId> jobs;
  };
  std::map<std::string, Holder> by_user;
  uint64_t others = 0;
  for (const auto& [id, amount] : use.holders) {
    const Shared<Job> job = inquiry.Visible(id);
    if (!job || (inquiry.hidden.usage && job->owner.uid != inquiry.caller.owner.uid)) {
      others += amount;
      continue;
    }
    Holder& holder = by_user.try_emplace(job->owner.user, Holder{job->owner.user}).first->second;
    holder.amount += amount;
    holder.jobs.push_back(id);
  }
  std::vector<const Holder*> holders;
  holders.reserve(by_user.size());
  for (const auto& [user, holder] : by_user) holders.push_back(&holder);
  std::ranges::stable_sort(holders, std::greater(), &Holder::amount);
  for (; holders.size() > kMaxListed; holders.pop_back()) others += holders.back()->amount;
  for (const Holder* holder : holders) {
    std::vector<std::string> ids(std::min(holder->jobs.size(), kMaxListed));
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = ShortId(*inquiry.Visible(holder->jobs[i]));
    inquiry.Item("holder",
                 fmt::format("{} has {} (job{} {}{})", holder->user, Amount(use, holder->amount),
                             ids.size() == 1 ? "" : "s", Join(ids, ", "),
                             ids.size() < holder->jobs.size() ? ", ..." : ""),
                 {TextFact("user", holder->user), NumberFact("amount", holder->amount),
                  ListFact("jobs", ids)});
  }
  if (others != 0 && !(inquiry.hidden.usage && use.in_minutes))
    inquiry.Item("other_holders", "others have " + Amount(use, others),
                 {NumberFact("amount", others)});
}

// `together` if what is asked is that of several components.
void ExplainLimit(Inquiry& inquiry, const LimitUse& use, bool together) {
  const std::string kind = IsLicense(use) ? "license" : "limit";
  const std::string setting = IsLicense(use) ? "" : " (" + use.setting + ")";
  constexpr std::string_view kOwners[] = {"account", "user", "qos", "cluster"};
  std::vector<Fact> facts = {
      TextFact("setting", use.setting),
      TextFact("owner", std::string(kOwners[static_cast<size_t>(use.owner)])),
      TextFact("owner_name", use.owner_name),
      TextFact("resource", use.resource),
      NumberFact("limit", use.limit),
      NumberFact("asked", use.asked)};
  const std::string rule =
      fmt::format("{} {}{}{}", Allows(use), use.is_minimum ? "no less than " : "",
                  Amount(use, use.limit), setting);
  if (IsForGood(use)) {
    inquiry.Dead(
        kind,
        fmt::format("{} {}, but {}", together ? "the components together ask for" : "it asks for",
                    Amount(use, use.asked), rule),
        facts);
    return;
  }
  // What has been spent over time is usage. What is held now is no more than squeue shows.
  const bool spent = use.in_minutes || use.resource == "minutes";
  std::string clause = rule + ", and too little of that is left";
  if (!spent || !inquiry.hidden.usage) {
    facts.push_back(NumberFact("used", use.used));
    clause = fmt::format("{}, with {} {}", rule, Amount(use, use.used), spent ? "spent" : "in use");
    if (together) {
      clause += ", and the components together need " + Amount(use, use.asked);
    } else if (use.resource != "jobs" && use.asked != 0) {
      clause += ", and it needs " + Amount(use, use.asked);
    }
  }
  inquiry.Cause(kind, clause, facts);
  ListHolders(inquiry, use);
}

}  // namespace

bool IsForGood(const LimitUse& use) { return use.is_minimum || use.asked > use.limit; }

bool ExplainLimits(Inquiry& inquiry, const Job& job, bool only_for_good) {
  std::vector<LimitUse> uses = LimitsInTheWay(inquiry.cluster, job);
  const bool for_good = std::ranges::any_of(uses, IsForGood);
  if (for_good || only_for_good) std::erase_if(uses, std::not_fn(IsForGood));
  uses.resize(std::min(uses.size(), kMaxListed));
  Job alone = job;
  alone.het = {};
  const std::vector<LimitUse> own =
      job.het.leader == JobId::kNone ? uses : LimitsInTheWay(inquiry.cluster, alone);
  for (const LimitUse& use : uses) {
    const auto is_same = [&](const LimitUse& other) {
      return other.reason == use.reason && other.resource == use.resource &&
             other.asked == use.asked;
    };
    ExplainLimit(inquiry, use, std::ranges::none_of(own, is_same));
  }
  return for_good;
}

}  // namespace drover::explain
