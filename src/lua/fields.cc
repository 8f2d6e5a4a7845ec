#include "lua/fields.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "base/text.h"
#include "lua/values.h"
#include "model/licenses.h"
#include "model/limits.h"
#include "model/tres.h"

namespace drover::lua {
namespace {

using Minutes = std::chrono::minutes;
using R = ResourceRequest;
using U = UpdateJobs;

// Slurm's values of `shared`, and some bits of `bitflags`.
constexpr std::array<Sharing, 3> kSharing = {Sharing::kExclusive, Sharing::kOversubscribe,
                                             Sharing::kExclusiveUser};
constexpr uint64_t kKillInvalid = 1, kKeepInvalid = 2, kEnforceBinding = 16, kSpread = 256,
                   kUseMinNodes = 512, kDisableBinding = 524288;

// The member of a draft that a pointer to one of its parts' members names.
template <class T>
auto& Part(auto& draft, T JobRequest::* member) {
  return draft.job.request.*member;
}
template <class T>
auto& Part(auto& draft, T R::* member) {
  return draft.job.request.resources.*member;
}
template <class T>
auto& Part(auto& draft, T Draft::* member) {
  return draft.*member;
}
R& Wanted(Draft& draft) { return draft.job.request.resources; }
const R& Wanted(const Draft& draft) { return draft.job.request.resources; }

struct Field {
  std::string_view name;
  Value (*get)(const Draft& draft) = nullptr;
  Status (*set)(Draft& draft, Given value) = nullptr;
  // These two carry it from an update and back. Null if no update can change it.
  void (*from_update)(const U& update, Draft& draft) = nullptr;
  void (*to_update)(const Draft& draft, U& update) = nullptr;

  template <auto kMember, auto kInUpdate>
  constexpr Field Updates() const {
    return {name, get, set,
            [](const U& u, Draft& d) {
              // NOLINTNEXTLINE(bugprone-optional-value-conversion): only some members are optional.
              if (u.*kInUpdate) Part(d, kMember) = *(u.*kInUpdate);
            },
            [](const Draft& d, U& u) { u.*kInUpdate = Part(d, kMember); }};
  }
  // Zero then withdraws the change.
  template <auto kMember, auto kInUpdate>
  constexpr Field UpdatesUnlessZero() const {
    Field field = Updates<kMember, kInUpdate>();
    field.to_update = [](const Draft& d, U& u) {
      const auto value = Part(d, kMember);
      u.*kInUpdate = value == decltype(value)() ? std::nullopt : std::optional(value);
    };
    return field;
  }
  constexpr Field Updates(decltype(from_update) from, decltype(to_update) to) const {
    return {name, get, set, from, to};
  }
  constexpr Field As(std::string_view other_name) const {
    return {other_name, get, set, from_update, to_update};
  }
};

template <auto kMember>
constexpr Field Text(std::string_view name) {
  return {name, [](const Draft& d) { return FromText(Part(d, kMember)); },
          [](Draft& d, Given v) -> Status {
            Part(d, kMember) = ToText(v);
            return {};
          }};
}

template <auto kMember, auto kInUpdate>
constexpr Field Text(std::string_view name) {
  return Text<kMember>(name).template Updates<kMember, kInUpdate>();
}

template <auto kMember, auto kInUpdate>
constexpr Field Names(std::string_view name) {
  return {name, [](const Draft& d) { return FromText(Join(Part(d, kMember), ",")); },
          [](Draft& d, Given v) -> Status {
            Part(d, kMember) = SplitList(ToText(v));
            return {};
          },
          [](const U& u, Draft& d) { Part(d, kMember) = SplitList((u.*kInUpdate).value_or("")); },
          [](const Draft& d, U& u) { u.*kInUpdate = Join(Part(d, kMember), ","); }};
}

template <auto kMember, uint32_t kNone = 0xFFFFFFFE>
constexpr Field Count(std::string_view name) {
  return {name, [](const Draft& d) { return FromCount(Part(d, kMember), kNone); },
          [](Draft& d, Given v) -> Status {
            ASSIGN_OR_RETURN(const auto count, ToNumber(v, kNone));
            Part(d, kMember) = static_cast<uint32_t>(count.value_or(0));
            return {};
          }};
}

template <auto kMember>
constexpr Field Count16(std::string_view name) {
  return Count<kMember, 0xFFFE>(name);
}

template <auto kMember, auto kInUpdate, uint32_t kNone>
constexpr Field UpdatedCount(std::string_view name) {
  return Count<kMember, kNone>(name).template UpdatesUnlessZero<kMember, kInUpdate>();
}

Value FromLimit(std::optional<Duration> limit) {
  if (!limit) return kNoValue;
  return *limit >= kUnlimited ? kInfinite : FromNumber(std::chrono::ceil<Minutes>(*limit).count());
}

template <auto kMember, auto kInUpdate>
constexpr Field Limit(std::string_view name) {
  return Field{name, [](const Draft& d) { return FromLimit(Part(d, kMember)); },
               [](Draft& d, Given v) -> Status {
                 ASSIGN_OR_RETURN(const auto minutes, ToNumber(v, kNoValue));
                 Part(d, kMember).reset();
                 if (!minutes) return {};
                 const bool unlimited = *minutes == 0 || *minutes == UINT32_MAX;
                 Part(d, kMember) = unlimited ? kUnlimited : Minutes(*minutes);
                 return {};
               }}
      .Updates<kMember, kInUpdate>();
}

template <auto kMember, auto kInUpdate>
constexpr Field Moment(std::string_view name) {
  return Field{name, [](const Draft& d) { return FromNumber(UnixSeconds(Part(d, kMember))); },
               [](Draft& d, Given v) -> Status {
                 ASSIGN_OR_RETURN(const auto seconds, ToNumber(v, kNoValue, 0x1p40));
                 Part(d, kMember) = Time(std::chrono::seconds(seconds.value_or(0)));
                 return {};
               }}
      .UpdatesUnlessZero<kMember, kInUpdate>();
}

template <auto kMember>
constexpr Field Flag(std::string_view name) {
  return {name, [](const Draft& d) { return FromNumber(Part(d, kMember)); },
          [](Draft& d, Given v) -> Status {
            ASSIGN_OR_RETURN(const auto flag, ToNumber(v, kNoValue16));
            Part(d, kMember) = flag.value_or(0) != 0;
            return {};
          }};
}

// Of the three ways to ask for memory, each displaces the others.
Status SetMemory(Draft& draft, std::optional<uint64_t> R::* member, std::optional<uint64_t> mib) {
  R& wanted = Wanted(draft);
  if (mib) wanted.memory_per_node_mib = wanted.memory_per_cpu_mib = wanted.memory_per_gpu_mib = {};
  wanted.*member = mib;
  return {};
}

constexpr Field Memory(Field field) {
  return field.Updates(
      [](const U& u, Draft& d) {
        Wanted(d).memory_per_node_mib = u.memory_per_node_mib;
        Wanted(d).memory_per_cpu_mib = u.memory_per_cpu_mib;
      },
      [](const Draft& d, U& u) {
        u.memory_per_node_mib = Wanted(d).memory_per_node_mib;
        u.memory_per_cpu_mib = Wanted(d).memory_per_cpu_mib;
      });
}

template <auto kMember>
constexpr Field Memory(std::string_view name) {
  return Memory(
      {name,
       [](const Draft& d) { return Part(d, kMember) ? FromNumber(*Part(d, kMember)) : Value(); },
       [](Draft& d, Given v) -> Status {
         ASSIGN_OR_RETURN(const auto mib, ToNumber(v, kNoValue64, 0x1p53));
         return SetMemory(d, kMember, mib);
       }});
}

Value GetAnyMemory(const Draft& draft) {
  const R& wanted = Wanted(draft);
  if (wanted.memory_per_cpu_mib)
    return kMemoryPerCpu + static_cast<double>(*wanted.memory_per_cpu_mib);
  return wanted.memory_per_node_mib ? FromNumber(*wanted.memory_per_node_mib) : kNoValue64;
}

Status SetAnyMemory(Draft& draft, Given value) {
  const auto* number = std::get_if<double>(&value);
  if (number != nullptr && *number >= kMemoryPerCpu && *number < kNoValue64)
    return Fail("Lua's numbers are too coarse for MEM_PER_CPU; set min_mem_per_cpu");
  ASSIGN_OR_RETURN(const auto mib, ToNumber(value, kNoValue64, 0x1p53));
  Wanted(draft).memory_per_cpu_mib.reset();
  return SetMemory(draft, &R::memory_per_node_mib, mib);
}

template <auto kMember>
constexpr Field Gpus(std::string_view name) {
  return {name, [](const Draft& d) { return FromGres({Part(d, kMember)}); },
          [](Draft& d, Given v) -> Status {
            ASSIGN_OR_RETURN(Part(d, kMember), ToGpus(v));
            return {};
          }};
}

Value PerGpu(uint64_t amount) { return FromGres({{std::string(kGpu), "", amount}}); }

uint64_t TasksOf(const R& wanted) {
  const uint64_t nodes = std::max(wanted.min_nodes, 1U);
  return wanted.tasks != 0 ? wanted.tasks : nodes * std::max(wanted.tasks_per_node, 1U);
}

Value GetMinCpus(const Draft& draft) {
  if (draft.update) return FromCount(draft.update->cpus.value_or(0), kNoValue);
  if (draft.min_cpus != 0) return FromNumber(draft.min_cpus);
  return FromNumber(TasksOf(Wanted(draft)) * std::max(Wanted(draft).cpus_per_task, 1U));
}

// One task's CPUs must be on one node.
Value GetNodeCpus(const Draft& draft) {
  return FromCount(std::max(Wanted(draft).min_cpus_per_node, Wanted(draft).cpus_per_task),
                   kNoValue16);
}

Value GetFlags(const Draft& draft) {
  const R& wanted = Wanted(draft);
  const std::optional<bool> kill = draft.job.request.kill_on_invalid_dependency;
  return FromNumber((kill ? (*kill ? kKillInvalid : kKeepInvalid) : 0) |
                    (wanted.gres_binding == GresBinding::kEnforce ? kEnforceBinding : 0) |
                    (wanted.gres_binding == GresBinding::kDisable ? kDisableBinding : 0) |
                    (wanted.spread ? kSpread : 0) | (wanted.use_min_nodes ? kUseMinNodes : 0));
}

Status SetFlags(Draft& draft, Given value) {
  ASSIGN_OR_RETURN(const auto given, ToNumber(value, kNoValue64, 0x1p53));
  const uint64_t bits = given.value_or(0);
  if ((bits & ~(kKillInvalid | kKeepInvalid | kEnforceBinding | kDisableBinding | kSpread |
                kUseMinNodes)) != 0) {
    return Fail("{} has a flag that Drover does not know", bits);
  }
  R& wanted = Wanted(draft);
  std::optional<bool>& kill = draft.job.request.kill_on_invalid_dependency;
  kill.reset();
  if ((bits & (kKillInvalid | kKeepInvalid)) != 0) kill = (bits & kKillInvalid) != 0;
  wanted.gres_binding = (bits & kEnforceBinding) != 0   ? GresBinding::kEnforce
                        : (bits & kDisableBinding) != 0 ? GresBinding::kDisable
                                                        : GresBinding::kDefault;
  wanted.spread = (bits & kSpread) != 0;
  wanted.use_min_nodes = (bits & kUseMinNodes) != 0;
  return {};
}

std::string TypedDependencies(const Dependencies& dependencies) {
  std::string text = FormatDependencies(dependencies);
  constexpr std::string_view kMark = "(unfulfilled)";
  for (size_t at = 0; (at = text.find(kMark)) != std::string::npos;) text.erase(at, kMark.size());
  return text;
}

Value GetArray(const Draft& draft) {
  const uint32_t throttle = draft.job.array_throttle;
  if (draft.job.array_tasks.empty()) return {};
  return draft.job.array_tasks.ToString() + (throttle != 0 ? fmt::format("%{}", throttle) : "");
}

Status SetArray(Draft& draft, Given value) {
  const std::vector<std::string> parts = Split(ToText(value), '%');
  IdSet tasks;
  uint32_t throttle = 0;
  if (parts.size() > 2) return Fail("it has more than one %");
  if (!parts.empty()) {
    ASSIGN_OR_RETURN(tasks, IdSet::Parse(parts[0], kMaxArrayTaskId));
  }
  if (parts.size() == 2) {
    ASSIGN_OR_RETURN(throttle, ParseUint32(parts[1]));
  }
  draft.job.array_tasks = std::move(tasks);
  draft.job.array_throttle = throttle;
  return {};
}

constexpr Field kGres{"gres", [](const Draft& d) { return FromGres(Wanted(d).gres_per_node); },
                      [](Draft& d, Given v) -> Status {
                        ASSIGN_OR_RETURN(Wanted(d).gres_per_node, ToGres(v));
                        return {};
                      },
                      [](const U& u, Draft& d) {
                        Wanted(d).gres_per_node = u.gres_per_node.value_or(List<Gres>()).items;
                      },
                      [](const Draft& d, U& u) { u.gres_per_node = {{Wanted(d).gres_per_node}}; }};

constexpr Field kShared = Field{
    "shared",
    [](const Draft& d) -> Value {
      const auto* found = std::ranges::find(kSharing, Wanted(d).sharing);
      return found == kSharing.end() ? kNoValue16 : FromNumber(found - kSharing.begin());
    },
    [](Draft& d, Given v) -> Status {
      ASSIGN_OR_RETURN(const auto place, ToNumber(v, kNoValue16, kSharing.size() - 1));
      Wanted(d).sharing = place ? kSharing[*place] : Sharing::kDefault;
      return {};
    }}.UpdatesUnlessZero<&R::sharing, &U::sharing>();

constexpr auto kFields = std::to_array<Field>({
    Text<&JobRequest::account, &U::account>("account"),
    Text<&Draft::admin_comment, &U::admin_comment>("admin_comment"),
    {"array_inx", GetArray, SetArray},
    Moment<&JobRequest::begin, &U::begin>("begin_time"),
    {"bitflags", GetFlags, SetFlags},
    Text<&JobRequest::comment, &U::comment>("comment"),
    Flag<&R::contiguous>("contiguous").Updates<&R::contiguous, &U::contiguous>(),
    Count16<&R::cores_per_socket>("cores_per_socket"),
    UpdatedCount<&R::cpus_per_task, &U::cpus_per_task, 0xFFFE>("cpus_per_task"),
    {"cpus_per_tres", [](const Draft& d) { return PerGpu(Wanted(d).cpus_per_gpu); },
     [](Draft& d, Given v) -> Status {
       ASSIGN_OR_RETURN(const Gres each, ToGpus(v));
       Wanted(d).cpus_per_gpu = static_cast<uint32_t>(std::min<uint64_t>(each.count, UINT32_MAX));
       return {};
     }},
    Moment<&R::deadline, &U::deadline>("deadline"),
    {"dependency", [](const Draft& d) { return FromText(TypedDependencies(d.job.dependencies)); },
     [](Draft& d, Given v) -> Status {
       const std::string text = ToText(v);
       ASSIGN_OR_RETURN(d.job.dependencies,
                        text.empty() ? Dependencies() : ParseDependencies(text));
       return {};
     },
     [](const U& u, Draft& d) { d.job.dependencies = u.dependencies.value_or(Dependencies()); },
     [](const Draft& d, U& u) { u.dependencies = d.job.dependencies; }},
    Text<&R::excluded_nodes, &U::excluded_nodes>("exc_nodes"),
    Text<&R::constraint, &U::constraint>("features"),
    kGres,
    {"licenses", [](const Draft& d) { return FromText(FormatLicenses(Wanted(d).licenses)); },
     [](Draft& d, Given v) -> Status {
       const std::string text = ToText(v);
       ASSIGN_OR_RETURN(Wanted(d).licenses,
                        text.empty() ? std::vector<LicenseCount>() : ParseLicenses(text));
       return {};
     },
     [](const U& u, Draft& d) {
       Wanted(d).licenses = u.licenses.value_or(List<LicenseCount>()).items;
     },
     [](const Draft& d, U& u) { u.licenses = {{Wanted(d).licenses}}; }},
    Count<&JobRequest::mail_types, 0>("mail_type")
        .Updates<&JobRequest::mail_types, &U::mail_types>(),
    Text<&JobRequest::mail_user, &U::mail_user>("mail_user"),
    UpdatedCount<&R::max_nodes, &U::max_nodes, 0xFFFFFFFE>("max_nodes"),
    {"mem_per_tres",
     [](const Draft& d) { return PerGpu(Wanted(d).memory_per_gpu_mib.value_or(0)); },
     [](Draft& d, Given v) -> Status {
       ASSIGN_OR_RETURN(const Gres each, ToGpus(v));
       return SetMemory(d, &R::memory_per_gpu_mib,
                        each.count == 0 ? std::nullopt : std::optional(each.count));
     }},
    Field{"min_cpus", GetMinCpus, Count<&Draft::min_cpus>("").set}
        .UpdatesUnlessZero<&Draft::min_cpus, &U::cpus>(),
    Memory<&R::memory_per_cpu_mib>("min_mem_per_cpu"),
    Memory<&R::memory_per_node_mib>("min_mem_per_node"),
    UpdatedCount<&R::min_nodes, &U::min_nodes, 0xFFFFFFFE>("min_nodes"),
    Text<&JobRequest::name, &U::name>("name"),
    Field{"nice",
          [](const Draft& d) -> Value {
            return d.job.request.nice == 0 ? kNoValue : kNiceOffset + d.job.request.nice;
          },
          [](Draft& d, Given v) -> Status {
            ASSIGN_OR_RETURN(const auto nice, ToNumber(v, kNoValue));
            d.job.request.nice =
                nice ? static_cast<int32_t>(static_cast<double>(*nice) - kNiceOffset) : 0;
            return {};
          }}
        .Updates<&JobRequest::nice, &U::nice>(),
    Count16<&R::tasks_per_core>("ntasks_per_core"),
    Count16<&R::tasks_per_gpu>("ntasks_per_gpu"),
    UpdatedCount<&R::tasks_per_node, &U::tasks_per_node, 0xFFFE>("ntasks_per_node"),
    Count16<&R::tasks_per_socket>("ntasks_per_socket"),
    Count16<&R::tasks_per_gpu>("ntasks_per_tres"),
    UpdatedCount<&R::tasks, &U::tasks, 0xFFFFFFFE>("num_tasks"),
    kShared.As("oversubscribe"),
    Names<&JobRequest::partitions, &U::partitions>("partition"),
    Field{"pn_min_cpus", GetNodeCpus, Count16<&R::min_cpus_per_node>("").set}
        .UpdatesUnlessZero<&R::min_cpus_per_node, &U::min_cpus_per_node>(),
    Memory({"pn_min_memory", GetAnyMemory, SetAnyMemory}),
    UpdatedCount<&R::tmp_disk_mib, &U::tmp_disk_mib, 0xFFFFFFFE>("pn_min_tmp_disk"),
    Text<&R::preferred_constraint, &U::preferred_constraint>("prefer"),
    Field{"priority",
          [](const Draft& d) {
            return FromNumber(d.job.hold ? 0 : d.job.request.priority.value_or(0xFFFFFFFE));
          },
          [](Draft& d, Given v) -> Status {
            ASSIGN_OR_RETURN(d.job.request.priority, ToNumber(v, kNoValue));
            d.job.hold = false;
            return {};
          }}
        .Updates<&JobRequest::priority, &U::priority>(),
    Text<&JobRequest::qos, &U::qos>("qos"),
    Flag<&JobRequest::reboot>("reboot"),
    Text<&R::required_nodes, &U::required_nodes>("req_nodes"),
    Count<&R::max_switches>("req_switch"),
    Field{"requeue",
          [](const Draft& d) {
            return d.job.request.requeue ? FromNumber(*d.job.request.requeue) : kNoValue16;
          },
          [](Draft& d, Given v) -> Status {
            ASSIGN_OR_RETURN(const auto flag, ToNumber(v, kNoValue16));
            d.job.request.requeue = flag ? std::optional(*flag != 0) : std::nullopt;
            return {};
          }}
        .Updates<&JobRequest::requeue, &U::requeue>(),
    Names<&R::reservations, &U::reservations>("reservation"),
    {"script", [](const Draft& d) { return FromText(d.job.script); },
     [](Draft& d, Given v) -> Status {
       if (d.job.request.kind != JobKind::kBatch) return Fail("only a batch job has one");
       d.job.script = ToText(v);
       return {};
     }},
    kShared,
    Count16<&R::sockets_per_node>("sockets_per_node"),
    Text<&JobRequest::error, &U::error>("std_err"),
    Text<&JobRequest::input, &U::input>("std_in"),
    Text<&JobRequest::output, &U::output>("std_out"),
    Count16<&R::threads_per_core>("threads_per_core"),
    Limit<&JobRequest::time_limit, &U::time_limit>("time_limit"),
    Limit<&R::min_time, &U::min_time>("time_min"),
    Gpus<&R::gpus_per_job>("tres_per_job"),
    kGres.As("tres_per_node"),
    Gpus<&R::gpus_per_socket>("tres_per_socket"),
    Gpus<&R::gpus_per_task>("tres_per_task"),
    {"wait4switch",
     [](const Draft& d) {
       return Wanted(d).switch_wait ? FromNumber(Wanted(d).switch_wait->count() / 1000) : kNoValue;
     },
     [](Draft& d, Given v) -> Status {
       ASSIGN_OR_RETURN(const auto seconds, ToNumber(v, kNoValue));
       Wanted(d).switch_wait.reset();
       if (seconds) Wanted(d).switch_wait = std::chrono::seconds(*seconds);
       return {};
     }},
    Text<&JobRequest::wckey, &U::wckey>("wckey"),
    Text<&JobRequest::work_dir, &U::work_dir>("work_dir"),
});

}  // namespace

Draft DraftOf(const UpdateJobs& update) {
  Draft draft{.update = update};
  for (const Field& field : kFields) {
    if (field.from_update != nullptr) field.from_update(update, draft);
  }
  return draft;
}

Draft DraftOf(const Job& job) {
  Draft draft{.job = {.request = *job.request, .dependencies = job.dependencies},
              .admin_comment = job.admin_comment};
  draft.job.hold = job.hold != Hold::kNone;
  draft.job.request.time_limit = job.time_limit;
  draft.job.request.priority = job.request->priority.value_or(std::max(job.started.priority, 1U));
  if (HasStarted(job)) draft.job.request.partitions = {job.partition};
  return draft;
}

Value GetField(const Draft& draft, std::string_view name) {
  const auto* field = std::ranges::find(kFields, name, &Field::name);
  return field == kFields.end() ? Value() : field->get(draft);
}

Status SetField(Draft& draft, std::string_view name, const Value& value) {
  const auto* field = std::ranges::find(kFields, name, &Field::name);
  if (field == kFields.end()) return Fail("Drover has no such field that a script may set");
  if (field->get(draft) == value) return {};
  if (draft.update && field->to_update == nullptr) return Fail("an update cannot change it");
  RETURN_IF_ERROR(field->set(draft, value));
  if (draft.update) field->to_update(draft, *draft.update);
  return {};
}

void Settle(Draft& draft) {
  R& wanted = Wanted(draft);
  const uint64_t tasks = TasksOf(wanted);
  if (draft.min_cpus > tasks * std::max(wanted.cpus_per_task, 1U))
    wanted.cpus_per_task = static_cast<uint32_t>((draft.min_cpus + tasks - 1) / tasks);
}

}  // namespace drover::lua
