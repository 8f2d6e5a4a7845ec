#include "config/scheduling_values.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/text.h"
#include "config/cluster_values.h"
#include "model/licenses.h"
#include "model/limits.h"
#include "model/tres.h"

namespace drover {
namespace {

using Text = std::string_view;

constexpr uint32_t kMaxPromises = 10'000;
constexpr size_t kMaxTresWeights = 1024;
constexpr double kMaxTresWeight = 1e12;
constexpr Duration kDefaultSmallFirst = std::chrono::days(1);

void NoteNotYet(Text setting, Text item, Remarks& remarks) {
  remarks.push_back(fmt::format("{}={} is not yet in effect", setting, item));
}

Result<Duration> ParseTimeSpan(Text value) {
  if (const Result<Duration> time = ParseDuration(value); time.ok()) return *time;
  return Fail("{} is not a time; use minutes, H:M:S or D-H:M:S", Quoted(value));
}

// As in TresAmount.
Result<std::string> ParseTresName(Text text) {
  const size_t slash = std::min(text.find('/'), text.size());
  const std::string type = ToLower(text.substr(0, slash));
  const Text rest = text.substr(slash);
  if (rest.empty() ? !ListHas("cpu,mem,node,energy,billing,vmem,pages", type)
                   : rest.size() == 1 || !ListHas("gres,license,bb,fs,ic", type)) {
    return Fail("{} is not a resource; use CPU, Mem, Node, GRES/NAME or License/NAME",
                Quoted(text));
  }
  if (type == "gres" && EqualsIgnoreCase(rest.substr(0, rest.find(':')), "/gpu")) {
    return fmt::format("gres/gpu{}", rest.substr(Text("/gpu").size()));
  }
  return fmt::format("{}{}", type, rest);
}

Result<double> ParseWeight(Text text, bool of_mebibytes) {
  constexpr Text kUnits = "KMGTP";
  std::string number = ToUpper(text);
  const size_t unit = number.empty() ? Text::npos : kUnits.find(number.back());
  if (unit != Text::npos) number.pop_back();
  char* end = nullptr;
  double weight = std::strtod(number.c_str(), &end);
  const bool in_range = weight >= -kMaxTresWeight && weight <= kMaxTresWeight;
  if (number.empty() || *end != '\0' || !in_range) {
    return Fail("{} is not a weight; use a number, such as 2 or 0.25G", Quoted(text));
  }
  if (unit == Text::npos) return weight;
  if (of_mebibytes) weight *= 1 << 20;
  return weight / static_cast<double>(uint64_t{1} << (10 * (unit + 1)));
}

// Returns false for a word that is not about backfill.
Result<bool> ReadBackfillWord(Text name, Text value, BackfillConfig& backfill) {
  if (name == "promises") {
    RETURN_IF_ERROR(SetNumber(backfill.promises, value, 1, kMaxPromises));
  } else if (name == "bf_min_prio_reserve") {
    RETURN_IF_ERROR(SetNumber(backfill.least_priority, value));
  } else if (name == "small_first") {
    ASSIGN_OR_RETURN(backfill.small_first,
                     value.empty() ? kDefaultSmallFirst : ParseTimeSpan(value));
  } else if (name == "small_first_by") {
    ASSIGN_OR_RETURN(const size_t place, ParseChoice(value, "limit,history"));
    backfill.estimate = static_cast<BackfillConfig::Estimate>(place);
  } else {
    return false;
  }
  return true;
}

Status ReadSchedulerWord(ClusterDraft& draft, const std::string& item, Remarks& remarks) {
  // These pace or prune a scheduler that plans afresh on a timer, or ask for what always holds.
  constexpr Text kHarmless =
      "batch_sched_delay,sched_interval,sched_min_interval,default_queue_depth,defer,defer_batch,"
      "max_rpc_cnt,max_sched_time,sched_max_job_start,partition_job_depth,build_queue_timeout,"
      "bf_continue,bf_interval,bf_max_job_array_resv,bf_max_job_assoc,bf_max_job_part,"
      "bf_max_job_start,bf_max_job_test,bf_max_job_user,bf_max_job_user_part,bf_max_time,"
      "bf_node_space_size,bf_one_resv_per_job,bf_resolution,bf_running_job_reserve,bf_window,"
      "bf_window_linear,bf_yield_interval,bf_yield_rpc_cnt,bf_yield_sleep,bf_licenses,"
      "bf_hetjob_immediate,max_job_bf,enable_hetjob_steps,preempt_reorder_count,step_retry_count,"
      "step_retry_time,max_depend_depth,reduce_completing_frag,enable_job_state_cache,assoc_limit_"
      "continue";
  const size_t equals = std::min(item.find('='), item.size());
  const std::string name = ToLower(item.substr(0, equals));
  const Text value = Text(item).substr(std::min(equals + 1, item.size()));
  if (name == "requeue_delay") return SetSeconds(draft.config.requeue_delay, value);
  if (name == "max_switch_wait") return SetSeconds(draft.config.max_switch_wait, value);
  if (name == "max_array_tasks") return SetNumber(draft.scheduling.max_array_tasks, value);
  if (name == "max_script_size") {
    RETURN_IF_ERROR(SetNumber(draft.scheduling.max_script_bytes, value, 1));
    if (draft.scheduling.max_script_bytes > kMaxScriptBytes) {
      remarks.push_back(fmt::format("SchedulerParameters={}: no script may be larger than {} bytes",
                                    item, kMaxScriptBytes));
    }
    return {};
  }
  ASSIGN_OR_RETURN(const bool known, ReadBackfillWord(name, value, draft.scheduling.backfill));
  if (name == "kill_invalid_depend") {
    draft.config.kill_invalid_dependents = true;
  } else if (name == "nohold_on_prolog_fail") {
    draft.config.hooks.holds_after_prolog_failure = false;
  } else if (name == "enable_user_top") {
    draft.scheduling.users_may_top = true;
  } else if (name == "pack_serial_at_end") {
    draft.scheduling.serial_at_end = true;
  } else if (name == "assoc_limit_stop") {
    draft.scheduling.stops_at_association_limit = true;
  } else if (name == "preempt_youngest_first") {
    draft.scheduling.preemption.youngest_first = true;
  } else if (ListHas("salloc_wait_nodes,sbatch_wait_nodes", name)) {
    remarks.harmless.push_back(
        fmt::format("SchedulerParameters={}: jobs wait for all their nodes by default", item));
  } else if (ListHas(kHarmless, name)) {
    remarks.harmless.push_back(
        fmt::format("SchedulerParameters={}: the plan is kept up to date on each event", item));
  } else if (!known) {
    NoteNotYet("SchedulerParameters", item, remarks);
  }
  return {};
}

}  // namespace

Result<std::vector<TresWeight>> ParseTresWeights(Text value) {
  const std::vector<std::string> items = SplitList(value);
  if (items.size() > kMaxTresWeights) return Fail("more than {} weights", kMaxTresWeights);
  std::vector<TresWeight> weights;
  weights.reserve(items.size());
  for (const Text item : items) {
    const size_t equals = item.find('=');
    if (equals == Text::npos) return Fail("{} is not RESOURCE=WEIGHT", Quoted(item));
    ASSIGN_OR_RETURN(std::string name, ParseTresName(Trim(item.substr(0, equals))));
    ASSIGN_OR_RETURN(const double weight,
                     ParseWeight(Trim(item.substr(equals + 1)), name == "mem"));
    std::erase_if(weights, [&](const TresWeight& earlier) { return earlier.name == name; });
    weights.push_back({std::move(name), weight});
  }
  return weights;
}

Result<PreemptMode> ParsePreemptMode(Text value) {
  std::optional<PreemptMode> mode;
  for (const std::string& word : SplitList(ToUpper(value))) {
    if (ListHas("GANG,WITHIN,PRIORITY", word)) continue;
    // Both are spellings of older releases.
    const Text modern = word == "ON" ? "SUSPEND" : word == "CLUSTER" ? "OFF" : Text(word);
    ASSIGN_OR_RETURN(const size_t place, ParseChoice(modern, "OFF,CANCEL,REQUEUE,SUSPEND"));
    if (mode) return Fail("{} names more than one way to preempt; keep one", Quoted(value));
    mode = static_cast<PreemptMode>(place);
  }
  return mode.value_or(PreemptMode::kOff);
}

Status SetEnforcement(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  constexpr Text kWords = "associations,limits,qos,safe,wckeys,all,nojobs,nosteps,none";
  Enforcement& enforce = draft.scheduling.enforce;
  for (std::string word : SplitList(ToLower(value))) {
    // Older releases took numbers.
    if (word == "0") word = "none";
    if (word == "1" || word == "association") word = "associations";
    if (word == "2") word = "limits";
    RETURN_IF_ERROR(ParseChoice(word, kWords));
    enforce.associations |= ListHas("associations,limits,qos,safe,wckeys,all", word);
    enforce.limits |= ListHas("limits,safe,all", word);
    enforce.qos |= ListHas("qos,all", word);
    enforce.safe |= ListHas("safe,all", word);
    enforce.wckeys |= ListHas("wckeys,all", word);
    if (word == "nojobs") draft.config.accounting.stores_jobs = false;
    if (ListHas("nojobs,nosteps", word)) draft.config.accounting.stores_steps = false;
  }
  std::vector<std::string> shown;
  for (const auto& [name, set] : {std::pair{"associations", enforce.associations},
                                  {"limits", enforce.limits},
                                  {"nojobs", !draft.config.accounting.stores_jobs},
                                  {"nosteps", !draft.config.accounting.stores_steps},
                                  {"qos", enforce.qos},
                                  {"safe", enforce.safe},
                                  {"wckeys", enforce.wckeys}}) {
    if (set) shown.emplace_back(name);
  }
  draft.shown_value = shown.empty() ? "none" : Join(shown, ",");
  return {};
}

Status SetPrivateData(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  constexpr auto kKinds = std::to_array<std::pair<Text, bool Privacy::*>>({
      {"accounts", &Privacy::accounts},
      {"events", &Privacy::events},
      {"jobs", &Privacy::jobs},
      {"nodes", &Privacy::nodes},
      {"partitions", &Privacy::partitions},
      {"reservations", &Privacy::reservations},
      {"usage", &Privacy::usage},
      {"users", &Privacy::users},
  });
  Privacy& privacy = draft.config.privacy;
  for (const std::string& word : SplitList(ToLower(value))) {
    // "cloud" hides nothing: it shows nodes that are powered down.
    bool known = ListHas("none,cloud", word);
    for (const auto& [name, member] : kKinds) {
      if (word != "all" && word != name && word != name.substr(0, name.size() - 1)) continue;
      privacy.*member = known = true;
    }
    if (known) continue;
    return Fail(
        "{} is not valid; use some of accounts, events, jobs, nodes, partitions, reservations, "
        "usage and users",
        Quoted(word));
  }
  std::vector<std::string> shown;
  for (const auto& [name, member] : kKinds) {
    if (privacy.*member) shown.emplace_back(name);
  }
  draft.shown_value = shown.empty() ? "none" : Join(shown, ",");
  return {};
}

Status SetWckeyTracking(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  RETURN_IF_ERROR(SetFlag(draft.config.tracks_wckeys, value));
  draft.config.tracks_wckeys |= draft.scheduling.enforce.wckeys;
  if (draft.config.tracks_wckeys) draft.shown_value = "Yes";
  return {};
}

Status SetLicenses(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(draft.scheduling.licenses, ParseLicenses(value));
  return {};
}

Status SetSchedulerType(ClusterDraft& draft, Text value, Remarks& remarks) {
  const std::string name = draft.shown_value = PluginName("sched", value);
  if (ListHas("sched/hold,sched/wiki,sched/wiki2", name)) {
    NoteNotYet("SchedulerType", value, remarks);
    return {};
  }
  RETURN_IF_ERROR(ParseChoice(name, "sched/backfill,sched/builtin"));
  draft.scheduling.backfill.enabled = name == "sched/backfill";
  return {};
}

Status SetSchedulerParameters(ClusterDraft& draft, Text value, Remarks& remarks) {
  for (const std::string& item : SplitList(value)) {
    if (const Status read = ReadSchedulerWord(draft, item, remarks); !read.ok()) {
      return Fail("{}: {}", item.substr(0, item.find('=')), read.error().message);
    }
  }
  const BackfillConfig& backfill = draft.scheduling.backfill;
  if (backfill.estimate != BackfillConfig::Estimate::kLimit && !backfill.small_first) {
    return Fail("small_first_by has no effect without small_first; add that");
  }
  return {};
}

Status SetPreemptType(ClusterDraft& draft, Text value, Remarks& remarks) {
  const std::string name = draft.shown_value = PluginName("preempt", value);
  if (name == "preempt/job_prio") {
    NoteNotYet("PreemptType", value, remarks);
    return {};
  }
  ASSIGN_OR_RETURN(const size_t place,
                   ParseChoice(name, "preempt/none,preempt/partition_prio,preempt/qos"));
  draft.scheduling.preemption.kind = static_cast<PreemptionConfig::Kind>(place);
  return {};
}

Status SetPreemptMode(ClusterDraft& draft, Text value, Remarks& remarks) {
  PreemptionConfig& preemption = draft.scheduling.preemption;
  ASSIGN_OR_RETURN(preemption.mode, ParsePreemptMode(value));
  std::vector<std::string> words = SplitList(value);
  const std::string list = Join(words, ",");
  preemption.within = ListHas(list, "WITHIN");
  if (ListHas(list, "PRIORITY")) NoteNotYet("PreemptMode", "PRIORITY", remarks);
  // Slurm needs GANG beside SUSPEND for jobs to resume, which they always do here.
  if (ListHas(list, "GANG") && preemption.mode != PreemptMode::kSuspend) {
    remarks.emplace_back(
        "PreemptMode=GANG is not yet in effect: suspended jobs resume, but jobs take no turns");
  }
  std::ranges::stable_partition(words, [](const std::string& word) { return word == "GANG"; });
  draft.shown_value = Join(words, ",");
  return {};
}

Status SetPreemptParameters(ClusterDraft& draft, Text value, Remarks& remarks) {
  PreemptionConfig& preemption = draft.scheduling.preemption;
  for (const std::string& item : SplitList(value)) {
    if (EqualsIgnoreCase(item, "youngest_first")) {
      preemption.youngest_first = true;
    } else if (EqualsIgnoreCase(item, "send_user_signal")) {
      preemption.send_user_signal = true;
    } else if (!StartsWithIgnoreCase(item, "reorder_count=")) {
      NoteNotYet("PreemptParameters", item, remarks);
    }
  }
  return {};
}

Status SetPreemptExemptTime(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  // Slurm's -1 turns it off.
  ASSIGN_OR_RETURN(draft.scheduling.preemption.exempt_time,
                   IsUnlimited(value) ? Duration() : ParseTimeSpan(value));
  return {};
}

Status SetPriorityType(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  const std::string name = draft.shown_value = PluginName("priority", value);
  RETURN_IF_ERROR(ParseChoice(name, "priority/multifactor,priority/basic"));
  draft.scheduling.priority.multifactor = name == "priority/multifactor";
  return {};
}

Status SetPriorityFlags(ClusterDraft& draft, Text value, Remarks& remarks) {
  constexpr Text kFlags =
      "ACCRUE_ALWAYS,CALCULATE_RUNNING,DEPTH_OBLIVIOUS,FAIR_TREE,INCR_ONLY,MAX_TRES,MAX_TRES_GRES,"
      "NO_FAIR_TREE,NO_NORMAL_ALL,NO_NORMAL_ASSOC,NO_NORMAL_PART,NO_NORMAL_QOS,NO_NORMAL_TRES,"
      "SMALL_RELATIVE_TO_TIME";
  const std::vector<std::string> flags = SplitList(value);
  for (const std::string& flag : flags) {
    if (EqualsIgnoreCase(flag, "TICKET_BASED")) {
      remarks.emplace_back("PriorityFlags=TICKET_BASED is read as FAIR_TREE, which replaced it");
    } else {
      RETURN_IF_ERROR(ParseChoice(flag, kFlags));
    }
  }
  const std::string list = Join(flags, ",");
  const auto normalizes = [&](Text flag) {
    return !ListHas(list, flag) && !ListHas(list, "NO_NORMAL_ALL");
  };
  PriorityConfig& priority = draft.scheduling.priority;
  priority.depth_oblivious = ListHas(list, "DEPTH_OBLIVIOUS");
  priority.fair_tree = !ListHas(list, "NO_FAIR_TREE") && !priority.depth_oblivious;
  priority.calculate_running = ListHas(list, "CALCULATE_RUNNING");
  priority.accrue_always = ListHas(list, "ACCRUE_ALWAYS");
  priority.small_relative_to_time = ListHas(list, "SMALL_RELATIVE_TO_TIME");
  priority.billing = BillingRuleOf(list);
  priority.only_rises = ListHas(list, "INCR_ONLY");
  priority.normalize_association = normalizes("NO_NORMAL_ASSOC");
  priority.normalize_partition = normalizes("NO_NORMAL_PART");
  priority.normalize_qos = normalizes("NO_NORMAL_QOS");
  priority.normalize_tres = normalizes("NO_NORMAL_TRES");
  return {};
}

Status SetHalfLife(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(draft.scheduling.priority.half_life,
                   IsUnlimited(value) ? Duration() : ParseTimeSpan(value));
  return {};
}

Status SetCalculationPeriod(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(const Duration period, ParseTimeSpan(value));
  if (period <= Duration() || period >= kUnlimited) {
    return Fail("{} is not a period; use a number of minutes, such as 5", Quoted(value));
  }
  draft.scheduling.priority.period = period;
  return {};
}

Status SetMaxAge(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(draft.scheduling.priority.max_age, ParseTimeSpan(value));
  return {};
}

Status SetResetPeriod(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(const size_t place,
                   ParseChoice(value, "NONE,NOW,DAILY,WEEKLY,MONTHLY,QUARTERLY,YEARLY"));
  draft.scheduling.priority.reset_period = static_cast<PriorityConfig::ResetPeriod>(place);
  return {};
}

Status SetTresPriorities(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(draft.scheduling.priority.tres_weights, ParseTresWeights(value));
  return {};
}

}  // namespace drover
