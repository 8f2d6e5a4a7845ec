#include "lua/script.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <lua.hpp>
#include <tuple>

#include "base/files.h"
#include "lua/prelude.h"
#include "wire/channel.h"
#include "wire/framing.h"

namespace drover::lua {
namespace {

// A script that takes memory without end must not bring the controller's host down.
constexpr rlim_t kMaxDataBytes = rlim_t{4} << 30;
constexpr const char* kEntry = "drover.call";

struct Refusal {
  const char* name;
  int code;
  std::string_view phrase;
};

constexpr auto kRefusals = std::to_array<Refusal>({
    {"ESLURM_INVALID_PARTITION_NAME", 2000, "Invalid partition name specified"},
    {"ESLURM_DEFAULT_PARTITION_NOT_SET", 2001,
     "No partition specified or system default partition"},
    {"ESLURM_ACCESS_DENIED", 2002, "Access/permission denied"},
    {"ESLURM_TOO_MANY_REQUESTED_CPUS", 2005, "More processors requested than permitted"},
    {"ESLURM_INVALID_NODE_COUNT", 2006, "Node count specification invalid"},
    {"ESLURM_JOB_MISSING_SIZE_SPECIFICATION", 2008, "Job size specification needs to be provided"},
    {"ESLURM_USER_ID_MISSING", 2010, "Invalid user id"},
    {"ESLURM_REQUESTED_NODE_CONFIG_UNAVAILABLE", 2014,
     "Requested node configuration is not available"},
    {"ESLURM_REQUESTED_PART_CONFIG_UNAVAILABLE", 2015,
     "Requested partition configuration not available now"},
    {"ESLURM_BAD_TASK_COUNT", 2025, "Task count specification invalid"},
    {"ESLURM_INVALID_FEATURE", 2029, "Invalid feature specification"},
    {"ESLURM_NOT_SUPPORTED", 2036, "Requested operation not supported on this system"},
    {"ESLURM_DISABLED", 2037, "Requested operation is presently disabled"},
    {"ESLURM_INVALID_TASK_MEMORY", 2044, "Memory required by task is not available"},
    {"ESLURM_INVALID_ACCOUNT", 2045, "Invalid account or account/partition combination specified"},
    {"ESLURM_INVALID_LICENSES", 2048, "Invalid license specification"},
    {"ESLURM_ACCOUNTING_POLICY", 2050,
     "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"},
    {"ESLURM_INVALID_TIME_LIMIT", 2051,
     "Requested time limit is invalid (missing or exceeds some limit)"},
    {"ESLURM_RESERVATION_INVALID", 2053, "Requested reservation is invalid"},
    {"ESLURM_INVALID_WCKEY", 2057, "Invalid wckey specification"},
    {"ESLURM_INVALID_QOS", 2066, "Invalid qos specification"},
    {"ESLURM_INVALID_CPU_COUNT", 2069, "CPU count specification invalid"},
    {"ESLURM_INVALID_GRES", 2072, "Invalid generic resource (gres) specification"},
    {"ESLURM_MISSING_TIME_LIMIT", 8000, "Time limit specification required, but not provided"},
});

Error RefusalFor(lua_Integer code) {
  const auto* known = std::ranges::find(kRefusals, code, &Refusal::code);
  if (known != kRefusals.end()) return Fail("{}", known->phrase);
  return code == -1 ? Fail("Unspecified error") : Fail("Unknown error {}", code);
}

Status Check(lua_State* state, int outcome) {
  if (outcome == LUA_OK) return {};
  const char* message = lua_tostring(state, -1);
  return Fail("{}", message != nullptr ? message : "it raised an error that is not a string");
}

std::string StampOf(const std::string& path) {
  struct stat file = {};
  if (stat(path.c_str(), &file) != 0) return path;
  return fmt::format("{} {} {} {}.{}", path, file.st_ino, file.st_size, file.st_ctim.tv_sec,
                     file.st_ctim.tv_nsec);
}

Status Load(lua_State* state, const Question& question) {
  luaL_openlibs(state);
  RETURN_IF_ERROR(
      Check(state, luaL_loadbuffer(state, Prelude().data(), Prelude().size(), "=slurm")));
  PushHost(state);
  lua_newtable(state);
  Put(state, "CLUSTER_NAME", question.cluster_name);
  for (const Refusal& refusal : kRefusals)
    Put(state, refusal.name, static_cast<double>(refusal.code));
  RETURN_IF_ERROR(Check(state, lua_pcall(state, 2, 1, 0)));
  lua_setfield(state, LUA_REGISTRYINDEX, kEntry);
  RETURN_IF_ERROR(Check(state, luaL_loadfile(state, question.script_path.c_str())));
  RETURN_IF_ERROR(Check(state, lua_pcall(state, 0, 0, 0)));
  for (const char* name : {"slurm_job_submit", "slurm_job_modify"}) {
    lua_pushglobaltable(state);
    lua_pushstring(state, name);
    if (lua_rawget(state, -2) != LUA_TFUNCTION) return Fail("it has no function {}", name);
  }
  lua_settop(state, 0);
  return {};
}

// The fields of job_desc that no script may set.
void PushFacts(lua_State* state, const Scene& scene, const Job* job,
               std::optional<size_t> component) {
  const Question& question = scene.question;
  const SubmitJob& submission = scene.draft.job;
  const bool as_another = submission.run_as && question.caller.owner.uid == 0;
  const Owner& owner = as_another ? *submission.run_as : question.caller.owner;
  lua_newtable(state);
  Put(state, "user_id", static_cast<double>(owner.uid));
  Put(state, "group_id", static_cast<double>(owner.gid));
  Put(state, "user_name", owner.user);
  Put(state, "alloc_node", question.caller.host);
  if (!question.default_account.empty()) Put(state, "default_account", question.default_account);
  if (!question.default_qos.empty()) Put(state, "default_qos", question.default_qos);
  Put(state, "job_id", job != nullptr ? static_cast<double>(Number(job->id)) : kNoValue);
  for (const char* name : {"het_job_offset", "pack_job_offset"})
    Put(state, name, component ? static_cast<double>(*component) : kNoValue);
  lua_pushboolean(state, question.cron ? 1 : 0);
  lua_setfield(state, -2, "cron_job");
  std::vector<std::string> arguments = submission.context.arguments;
  if (!submission.request.command.empty())
    arguments.insert(arguments.begin(), submission.request.command);
  Put(state, "argc", static_cast<double>(arguments.size()));
  if (arguments.empty()) return;
  lua_newtable(state);
  for (lua_Integer place = 0; const std::string& argument : arguments) {
    lua_pushlstring(state, argument.data(), argument.size());
    lua_rawseti(state, -2, place++);
  }
  lua_setfield(state, -2, "argv");
}

Result<std::string> Receive(int socket, size_t size) {
  std::string bytes(size, '\0');
  for (size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(socket, &bytes[done], size - done));
    if (count <= 0) return Fail(ErrorCode::kUnreachable, "the controller has gone");
    done += count;
  }
  return bytes;
}

Status Serve() {
  struct stat input = {};
  if (fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode))
    return Fail("drover-lua is not a command: slurmctld starts it to run job_submit.lua");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const Fd controller(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  ASSIGN_OR_RETURN(const Fd nothing, OpenFile("/dev/null", O_RDWR));
  dup2(nothing.get(), STDIN_FILENO);
  dup2(nothing.get(), STDOUT_FILENO);
  std::ignore = chdir("/");
  const rlimit data = {kMaxDataBytes, kMaxDataBytes};
  setrlimit(RLIMIT_DATA, &data);
  SubmitScript script;
  while (true) {
    ASSIGN_OR_RETURN(const std::string header, Receive(controller.get(), kFrameHeaderBytes));
    ASSIGN_OR_RETURN(const std::string frame,
                     Receive(controller.get(), std::min(FrameLength(header), kMaxFrameBytes)));
    Question question;
    RETURN_IF_ERROR(Decode(frame, question));
    std::string answer;
    AppendFrame(answer, Encode(script.Consider(question)));
    RETURN_IF_ERROR(WriteAll(controller.get(), answer));
  }
}

}  // namespace

// Closing runs finalizers, which may call the host.
void SubmitScript::Closer::operator()(lua_State* state) const {
  const Question question;
  Answer answer;
  Scene scene{question, answer};
  SetScene(state, scene);
  lua_close(state);
}

Answer SubmitScript::Consider(const Question& question) {
  Answer answer;
  Scene scene{question, answer, {}, question.jobs};
  Refresh(scene);
  Status status;
  if (!interpreter_) status = Fail("the site's job_submit.lua cannot be loaded: {}", load_failure_);
  if (status.ok() && question.update) status = Modify(scene);
  for (const SubmitJob& submission : question.submissions) {
    if (status.ok()) status = Submit(scene, submission);
  }
  if (!status.ok()) answer.refusal = status.error();
  return answer;
}

void SubmitScript::Refresh(Scene& scene) {
  const std::string& path = scene.question.script_path;
  if (interpreter_) SetScene(interpreter_.get(), scene);
  if (const std::string stamp = StampOf(path);
      std::exchange(stamp_, stamp) == stamp && interpreter_)
    return;
  Interpreter fresh(luaL_newstate());
  CHECK(fresh != nullptr);
  SetScene(fresh.get(), scene);
  if (const Status loaded = Load(fresh.get(), scene.question); loaded.ok()) {
    interpreter_ = std::move(fresh);
    load_failure_.clear();
  } else if (std::exchange(load_failure_, loaded.error().message) != load_failure_) {
    scene.Log(LogLevel::kError,
              fmt::format("{} cannot be loaded, so {}: {}", path,
                          interpreter_ ? "its last text stays in force" : "jobs are refused",
                          load_failure_));
  }
}

// Each component of a heterogeneous job has a call of its own, and all share the rest.
Status SubmitScript::Submit(Scene& scene, SubmitJob submission) {
  std::vector<JobRequest> requests = std::exchange(submission.components, {});
  requests.insert(requests.begin(), std::move(submission.request));
  scene.draft = {.job = std::move(submission)};
  for (size_t i = 0; i < requests.size(); ++i) {
    scene.draft.job.request = std::move(requests[i]);
    scene.draft.min_cpus = 0;
    RETURN_IF_ERROR(
        Call(scene, std::nullopt, requests.size() > 1 ? std::optional(i) : std::nullopt));
    Settle(scene.draft);
    requests[i] = std::move(scene.draft.job.request);
  }
  if (!scene.draft.admin_comment.empty()) scene.answer.admin_comment = scene.draft.admin_comment;
  SubmitJob& result = scene.answer.submissions.emplace_back(std::move(scene.draft.job));
  result.request = std::move(requests.front());
  result.components.assign(requests.begin() + 1, requests.end());
  return {};
}

Status SubmitScript::Modify(Scene& scene) {
  std::optional<UpdateJobs>& agreed = scene.answer.update;
  for (size_t place = 0; place < scene.question.jobs.size(); ++place) {
    scene.draft = DraftOf(*scene.question.update);
    RETURN_IF_ERROR(Call(scene, place, std::nullopt));
    if (agreed && Encode(*agreed) != Encode(*scene.draft.update))
      return Fail(
          "the site's job_submit.lua treats these jobs differently; update them one at a time");
    agreed = scene.draft.update;
  }
  return {};
}

Status SubmitScript::Call(Scene& scene, std::optional<size_t> record,
                          std::optional<size_t> component) {
  lua_State* state = interpreter_.get();
  lua_settop(state, 0);
  lua_getfield(state, LUA_REGISTRYINDEX, kEntry);
  PushFacts(state, scene, record ? scene.records[*record].get() : nullptr, component);
  lua_pushinteger(state, scene.question.caller.owner.uid);
  if (record) lua_pushinteger(state, static_cast<lua_Integer>(*record));
  if (const Status ran = Check(state, lua_pcall(state, record ? 3 : 2, 1, 0)); !ran.ok()) {
    scene.Log(LogLevel::kError, ran.error().message);
    return Fail("the site's job_submit.lua failed: {}", ran.error().message);
  }
  int is_number = 0;
  const lua_Integer code = lua_tointegerx(state, -1, &is_number);
  if (is_number == 0)
    scene.Log(LogLevel::kWarning, "the script returned no code, which counts as success");
  return code == 0 ? Status() : RefusalFor(code);
}

int ServeController() {
  const Status served = Serve();
  if (served.error().code == ErrorCode::kUnreachable) return 0;
  LogError("{}", served.error().message);
  return 1;
}

}  // namespace drover::lua
