#include "lua/prelude.h"

namespace drover::lua {

std::string_view Prelude() {
  return R"lua(
local host, slurm = ...
-- A script may use these names for its own globals.
local error, pairs, pcall, rawset, setmetatable, string, table, tostring, type =
  error, pairs, pcall, rawset, setmetatable, string, table, tostring, type

for name, value in pairs{
  SUCCESS = 0, ERROR = -1, FAILURE = -1,
  NO_VAL8 = 0xFE, NO_VAL16 = 0xFFFE, NO_VAL = 0xFFFFFFFE, NO_VAL64 = 2^64,
  INFINITE = 0xFFFFFFFF, INFINITE64 = 2^64, MEM_PER_CPU = 2^63, NICE_OFFSET = 0x80000000,
  ALLOC_SID_ADMIN_HOLD = 1, ALLOC_SID_USER_HOLD = 2, SHARED_FORCE = 0x8000,
  JOB_SHARED_NONE = 0, JOB_SHARED_OK = 1, JOB_SHARED_USER = 2, JOB_SHARED_MCS = 3,
  KILL_INV_DEP = 1, NO_KILL_INV_DEP = 2, GRES_ENFORCE_BIND = 16, SPREAD_JOB = 256,
  USE_MIN_NODES = 512, GRES_DISABLE_BIND = 0x80000,
  MAIL_JOB_BEGIN = 1, MAIL_JOB_END = 2, MAIL_JOB_FAIL = 4, MAIL_JOB_REQUEUE = 8,
  MAIL_JOB_TIME100 = 16, MAIL_JOB_TIME90 = 32, MAIL_JOB_TIME890 = 32, MAIL_JOB_TIME80 = 64,
  MAIL_JOB_TIME50 = 128, MAIL_JOB_STAGE_OUT = 256, MAIL_ARRAY_TASKS = 512,
  MAIL_INVALID_DEPEND = 1024,
} do slurm[name] = value end

-- What Slurm's job_desc has for features that Drover lacks, when they are not asked for.
local unused = {
  boards_per_node = 0, ntasks_per_board = 0, immediate = 0, end_time = 0,
  core_spec = slurm.NO_VAL16, max_cpus = slurm.NO_VAL, delay_boot = slurm.NO_VAL,
  site_factor = slurm.NO_VAL, cpu_freq_min = slurm.NO_VAL, cpu_freq_max = slurm.NO_VAL,
  cpu_freq_gov = slurm.NO_VAL,
}

-- A message with a stray % must not fail the job that it is about.
local function words(format, ...)
  if type(format) ~= "string" then return tostring(format) end
  local ok, text = pcall(string.format, (format:gsub("%%(.)", {u = "%d", ["%"] = "%%"})), ...)
  if ok then return text end
  local parts = table.pack(format, ...)
  for i = 2, parts.n do parts[i] = tostring(parts[i]) end
  return table.concat(parts, " ")
end

local function logger(level) return function(...) host.log(level, words(...)) end end
slurm.log_error, slurm.log_info = logger("error"), logger("info")
for _, name in ipairs{"verbose", "debug", "debug2", "debug3", "debug4"} do
  slurm["log_" .. name] = logger("debug")
end
function slurm.log(level, text) host.log(level == 0 and "info" or "debug", tostring(text)) end
function slurm.error(text) host.log("error", tostring(text)) end
function slurm.log_user(...) host.tell(words(...)) end
function slurm.user_msg(text) host.tell(tostring(text)) end
slurm.time_str2mins = host.minutes

local function read_only(what, get)
  return setmetatable({}, {
    __index = function(_, name) return get(name) end,
    __newindex = function(_, name)
      error(string.format("cannot set %s.%s: it is only to be read", what, name), 2)
    end})
end

local function record(place)
  return read_only("job_rec", function(name) return host.record(place, name) end)
end

local function fetched(value, failure)
  if failure then error(failure, 3) end
  return value
end

-- These two ask the controller, so they are made only for a script that looks at them.
setmetatable(slurm, {__index = function(_, name)
  local all = {}
  if name == "jobs" then
    for id, place in pairs(fetched(host.jobs())) do all[id] = record(place) end
  elseif name == "reservations" then
    all = fetched(host.reservations())
  else
    return nil
  end
  rawset(slurm, name, all)
  return all
end})
_G.slurm = slurm

local function partitions()
  local all = {}
  for name, fields in pairs(host.partitions()) do
    all[name] = read_only("partition", function(field)
      if not fields.nodes and (field == "nodes" or field == "total_cpus") then
        local more = fetched(host.partition_nodes(name))
        fields.nodes, fields.total_cpus = more.nodes, more.total_cpus
      end
      return fields[field]
    end)
  end
  return all
end

-- `facts` are the fields that say who asks. `place` is that of the job to modify, if any.
return function(facts, uid, place)
  rawset(slurm, "jobs", nil)
  rawset(slurm, "reservations", nil)
  local environment
  local function get(_, name)
    if name == "environment" then
      environment = environment or host.environment()
      return environment
    end
    if facts[name] ~= nil then return facts[name] end
    return unused[name] or host.get(name)
  end
  local function set(_, name, value)
    local failure = host.set(name, value)
    if failure and get(nil, name) ~= value then
      error(string.format("cannot set job_desc.%s: %s", name, failure), 2)
    end
  end
  local job_desc = setmetatable({}, {__index = get, __newindex = set})
  local code
  if place then
    code = slurm_job_modify(job_desc, record(place), partitions(), uid)
  else
    code = slurm_job_submit(job_desc, partitions(), uid)
  end
  local failure = environment and host.set_environment(environment)
  if failure then error("cannot set job_desc.environment: " .. failure, 0) end
  return code
end
)lua";
}

}  // namespace drover::lua
