#include "lua/host.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <lua.hpp>

#include "base/host_list.h"
#include "base/text.h"
#include "model/environment.h"
#include "model/licenses.h"
#include "wire/client.h"

namespace drover::lua {
namespace {

// For each question. A script in a loop must not flood the log or a terminal.
constexpr size_t kMaxLines = 200;
constexpr size_t kMaxLineBytes = 4096;

Scene*& SceneOf(lua_State* state) {
  lua_rawgeti(state, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  lua_State* main = lua_tothread(state, -1);
  lua_pop(state, 1);
  void* const space = lua_getextraspace(main);
  return *static_cast<Scene**>(space);
}

std::string TextAt(lua_State* state, int place) {
  // A copy is converted, since a key that changed would upset lua_next.
  lua_pushvalue(state, place);
  size_t size = 0;
  const char* bytes = lua_tolstring(state, -1, &size);
  std::string text = bytes == nullptr ? "" : std::string(bytes, size);
  lua_pop(state, 1);
  return text;
}

int Push(lua_State* state, const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    lua_pushlstring(state, text->data(), text->size());
  } else if (const auto* number = std::get_if<double>(&value)) {
    if (std::abs(*number) < 0x1p53) {
      lua_pushinteger(state, static_cast<lua_Integer>(*number));
    } else {
      lua_pushnumber(state, *number);
    }
  } else {
    lua_pushnil(state);
  }
  return 1;
}

int PushFailure(lua_State* state, const Error& error) {
  return Push(state, {}) + Push(state, "cannot ask the controller: " + error.message);
}

void PutNumber(lua_State* state, const char* name, auto number) {
  Put(state, name, static_cast<double>(number));
}

void PutList(lua_State* state, const char* name, const std::vector<std::string>& items) {
  if (!items.empty()) Put(state, name, Join(items, ","));
}

double InMinutes(Duration length) {
  if (length >= kUnlimited) return kInfinite;
  return static_cast<double>(std::chrono::ceil<std::chrono::minutes>(length).count());
}

int Get(lua_State* state) { return Push(state, GetField(SceneOf(state)->draft, TextAt(state, 1))); }

int Set(lua_State* state) {
  Value value;
  if (lua_type(state, 2) == LUA_TNUMBER) {
    value = lua_tonumber(state, 2);
  } else if (lua_type(state, 2) == LUA_TSTRING) {
    value = TextAt(state, 2);
  } else if (lua_isboolean(state, 2)) {
    value = static_cast<double>(lua_toboolean(state, 2));
  } else if (!lua_isnil(state, 2)) {
    return Push(state, "the value is neither a number nor a string");
  }
  const Status set = SetField(SceneOf(state)->draft, TextAt(state, 1), value);
  return set.ok() ? 0 : Push(state, set.error().message);
}

int Record(lua_State* state) {
  const std::vector<Shared<Job>>& records = SceneOf(state)->records;
  const auto place = static_cast<size_t>(lua_tointeger(state, 1));
  return place < records.size() ? Push(state, GetField(*records[place], TextAt(state, 2))) : 0;
}

int GetEnvironment(lua_State* state) {
  lua_newtable(state);
  for (const auto& [name, value] : ParseEnvironment(SceneOf(state)->draft.job.context.environment))
    Put(state, name.c_str(), value);
  return 1;
}

int SetEnvironment(lua_State* state) {
  Scene& scene = *SceneOf(state);
  Environment environment;
  for (lua_pushnil(state); lua_next(state, 1) != 0; lua_pop(state, 1)) {
    const std::string name = TextAt(state, -2);
    if (name.empty() || name.find('=') != std::string::npos || lua_isstring(state, -1) == 0)
      return Push(state,
                  fmt::format("{} is not a variable with a string or a number", Quoted(name)));
    environment[name] = TextAt(state, -1);
  }
  if (!scene.draft.update && scene.draft.job.request.kind == JobKind::kBatch) {
    scene.draft.job.context.environment = ToEntries(environment);
  } else if (!environment.empty()) {
    scene.Log(LogLevel::kWarning,
              "job_desc.environment can be set only as a batch job is submitted");
  }
  return 0;
}

void PushPartition(lua_State* state, const PartitionFacts& facts) {
  // In the order of PartitionState.
  constexpr std::array<int, 4> kStates = {3, 1, 2, 0};
  const Partition& p = facts.partition;
  lua_newtable(state);
  Put(state, "name", p.name);
  PutList(state, "allow_accounts", p.allow_accounts);
  PutList(state, "allow_alloc_nodes", p.allow_submit_hosts);
  PutList(state, "allow_groups", p.allow_groups);
  PutList(state, "allow_qos", p.allow_qos);
  PutList(state, "deny_accounts", p.deny_accounts);
  PutList(state, "deny_qos", p.deny_qos);
  PutList(state, "alternate", SplitList(p.alternate));
  PutList(state, "billing_weights_str", SplitList(p.billing_text));
  PutList(state, "qos", SplitList(p.qos));
  Put(state, "default_time", p.default_time ? InMinutes(*p.default_time) : kNoValue);
  Put(state, "max_time", InMinutes(p.max_time));
  const MemoryPolicy& memory = p.own_memory;
  PutNumber(state, memory.default_per_cpu_mib != 0 ? "def_mem_per_cpu" : "def_mem_per_node",
            std::max(memory.default_per_cpu_mib, memory.default_per_node_mib));
  PutNumber(state, memory.max_per_cpu_mib != 0 ? "max_mem_per_cpu" : "max_mem_per_node",
            std::max(memory.max_per_cpu_mib, memory.max_per_node_mib));
  PutNumber(state, "flag_default", p.is_default);
  PutNumber(state, "flags", (p.is_default ? 1 : 0) | (p.hidden ? 2 : 0));
  PutNumber(state, "max_cpus_per_node", p.max_cpus_per_node.value_or(UINT32_MAX));
  for (const char* name : {"max_nodes", "max_nodes_orig"})
    PutNumber(state, name, p.max_nodes.value_or(UINT32_MAX));
  for (const char* name : {"min_nodes", "min_nodes_orig"}) PutNumber(state, name, p.min_nodes);
  for (const char* name : {"max_share", "max_oversubscribe"})
    PutNumber(state, name,
              p.exclusive ? 0 : p.jobs_per_cpu | (p.forces_oversubscription ? 0x8000 : 0));
  PutNumber(state, "priority_job_factor", p.priority_job_factor);
  PutNumber(state, "priority_tier", p.priority_tier);
  PutNumber(state, "state_up", kStates[static_cast<size_t>(p.state) % kStates.size()]);
  PutNumber(state, "total_nodes", facts.node_count);
}

int Partitions(lua_State* state) {
  lua_newtable(state);
  for (const PartitionFacts& facts : SceneOf(state)->question.partitions) {
    PushPartition(state, facts);
    lua_setfield(state, -2, facts.partition.name.c_str());
  }
  return 1;
}

// The controller goes on serving while it waits for a script, so it can be asked as by a command.
template <class T>
Status Ask(T request, const std::function<void(typename T::Reply&)>& on_part) {
  ASSIGN_OR_RETURN(Client client, Client::Open());
  return client.Stream(std::move(request), on_part);
}

int PartitionNodes(lua_State* state) {
  const std::string name = TextAt(state, 1);
  lua_newtable(state);
  const Status asked = Ask(ListNodes(), [&](ClusterRows& rows) {
    const auto partition = std::ranges::find(rows.partitions, name, &Partition::name);
    if (partition == rows.partitions.end()) return;
    Put(state, "nodes", CompressHostList(partition->nodes));
    std::ranges::sort(partition->nodes);
    uint64_t cpus = 0;
    for (const NodeRow& row : rows.nodes) {
      if (std::ranges::binary_search(partition->nodes, row.config.name))
        cpus += row.config.hardware.cpus;
    }
    PutNumber(state, "total_cpus", cpus);
  });
  return asked.ok() ? 1 : PushFailure(state, asked.error());
}

// From each id to its place among the records.
int Jobs(lua_State* state) {
  std::vector<Shared<Job>>& records = SceneOf(state)->records;
  lua_newtable(state);
  const Status asked = Ask(ListJobs(), [&](JobRows& part) {
    for (JobRow& row : part.rows) {
      PutNumber(state, std::to_string(Number(row.job->id)).c_str(), records.size());
      records.push_back(std::move(row.job));
    }
  });
  return asked.ok() ? 1 : PushFailure(state, asked.error());
}

int Reservations(lua_State* state) {
  lua_newtable(state);
  const Status asked = Ask(ListReservations(), [&](ReservationRows& rows) {
    for (const Reservation& reservation : rows.reservations) {
      lua_newtable(state);
      Put(state, "name", reservation.name);
      PutNumber(state, "start_time", UnixSeconds(reservation.start));
      PutNumber(state, "end_time", UnixSeconds(reservation.end()));
      Put(state, "duration", InMinutes(reservation.duration));
      PutNumber(state, "node_cnt", reservation.nodes.size());
      PutList(state, "node_list", SplitList(CompressHostList(reservation.nodes)));
      PutList(state, "partition", SplitList(reservation.partition));
      PutList(state, "features", SplitList(reservation.features));
      PutList(state, "licenses", SplitList(FormatLicenses(reservation.licenses)));
      for (auto [name, list] :
           {std::pair("users", reservation.users), {"accounts", reservation.accounts}}) {
        for (std::string& item : list.names) {
          if (list.denies) item.insert(item.begin(), '-');
        }
        PutList(state, name, list.names);
      }
      lua_setfield(state, -2, reservation.name.c_str());
    }
  });
  return asked.ok() ? 1 : PushFailure(state, asked.error());
}

int Log(lua_State* state) {
  const std::string level = TextAt(state, 1);
  SceneOf(state)->Log(level == "error"  ? LogLevel::kError
                      : level == "info" ? LogLevel::kInfo
                                        : LogLevel::kDebug,
                      TextAt(state, 2));
  return 0;
}

int Tell(lua_State* state) {
  std::vector<std::string>& notices = SceneOf(state)->answer.notices;
  for (const std::string& line : Split(TextAt(state, 1), '\n')) {
    if (!line.empty() && notices.size() < kMaxLines)
      notices.push_back(line.substr(0, kMaxLineBytes));
  }
  return 0;
}

int ToMinutes(lua_State* state) {
  const Result<Duration> length = ParseDuration(TextAt(state, 1));
  return Push(state, length.ok() ? InMinutes(*length) : kNoValue);
}

constexpr auto kFunctions = std::to_array<luaL_Reg>({
    {"get", Get},
    {"set", Set},
    {"record", Record},
    {"environment", GetEnvironment},
    {"set_environment", SetEnvironment},
    {"partitions", Partitions},
    {"partition_nodes", PartitionNodes},
    {"jobs", Jobs},
    {"reservations", Reservations},
    {"log", Log},
    {"tell", Tell},
    {"minutes", ToMinutes},
    {nullptr, nullptr},
});

}  // namespace

// Errors have room of their own, since one may say why a flood ended.
void Scene::Log(LogLevel level, std::string_view text) {
  const size_t most = level == LogLevel::kError ? 2 * kMaxLines : kMaxLines;
  if (answer.log.size() < most)
    answer.log.push_back({level, std::string(text.substr(0, kMaxLineBytes))});
}

void SetScene(lua_State* state, Scene& scene) { SceneOf(state) = &scene; }

void PushHost(lua_State* state) {
  lua_newtable(state);
  luaL_setfuncs(state, kFunctions.data(), 0);
}

void Put(lua_State* state, const char* name, const Value& value) {
  Push(state, value);
  lua_setfield(state, -2, name);
}

}  // namespace drover::lua
