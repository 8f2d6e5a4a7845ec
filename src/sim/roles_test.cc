// Each role makes each request of a real controller, directly and by token, with and without
// PrivateData. The expectations follow the manual and Slurm, not core/permissions.cc.
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <csignal>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "sim/controller_fixture.h"

namespace drover::sim {
namespace {

// One letter for each role, in this order: a stranger, the owner of the jobs, the coordinator of
// their account, an operator, an administrator, SlurmUser, root.
//   y  It is done, or the answer shows what the row looks for.
//   o  It is answered, without that.
//   .  It is refused.
constexpr std::string_view kEveryone = "yyyyyyy";
constexpr std::string_view kManagers = ".yyyyyy";
constexpr std::string_view kOperators = "...yyyy";
constexpr std::string_view kAdministrators = "....yyy";
constexpr std::string_view kDaemonUsers = ".....yy";
constexpr std::string_view kOwnerAndRoot = ".y....y";
constexpr std::string_view kFiltered = "oyyyyyy";
constexpr std::string_view kNobody = ".......";

struct RoleRow {
  std::string name;
  std::string_view usual;
  std::function<Request()> make;  // Anew for each try, after any preparation by root.
  std::string shows;
  std::string_view with_private_data = usual;
};

class RolesTest : public ControllerFixture, public ::testing::WithParamInterface<bool> {
 protected:
  using Action = ControlJobs::Action;
  using Verb = ChangeDirectory::Verb;
  using Entity = DirectoryEntity;

  static inline const auto kRoles =
      std::to_array<Caller>({Person(61001, "sim-stranger"), Person(61002, "sim-owner"),
                             Person(61003, "sim-coordinator"), Person(61004, "sim-operator"),
                             Person(61005, "sim-admin"), Person(kSlurmUid, "sim-slurm"), Root()});
  static const Caller& JobOwner() { return kRoles[1]; }

  void SetUp() override {
    Start(fmt::format(
        R"(
        NodeName=spare CPUs=1 State=DOWN Reason=secret-fault
        Licenses=seat:2 ScronParameters=enable MinJobAge=2 MaxNodeCount=100
        PriorityType=priority/multifactor {})",
        GetParam() ? "PrivateData=accounts,events,jobs,nodes,partitions,reservations,usage,users"
                   : ""));
    Ask(Root(), Add(Entity::kAccount, {{"name", "lab,other"}}));
    Ask(Root(), Add(Entity::kUser, {{"name", "sim-owner"}, {"account", "lab"}}));
    Ask(Root(), Add(Entity::kUser, {{"name", "sim-stranger,sim-coordinator,sim-operator,sim-admin"},
                                    {"account", "other"}}));
    Ask(Root(), Add(Entity::kCoordinator, {{"names", "sim-coordinator"}, {"account", "lab"}}));
    Ask(Root(), Modify("sim-operator", {"AdminLevel", "Operator"}));
    Ask(Root(), Modify("sim-admin", {"AdminLevel", "Admin"}));
    Ask(Root(), NewReservation("secret-slot"));
    Ask(JobOwner(), SetCrontab{.text = "# secret-table\n"});
    running_ = Ask(JobOwner(), NewJob()).id;
    waiting_ = Ask(JobOwner(), NewJob(16)).id;
    Wait(std::chrono::seconds(5));
  }

  std::string Fresh(std::string_view stem) { return fmt::format("{}{}", stem, ++names_used_); }

  static SubmitJob NewJob(uint32_t cpus = 1) {
    return {.request = {.name = "secret-name",
                        .resources = {.cpus_per_task = cpus},
                        .time_limit = std::chrono::hours(1000),
                        .work_dir = "/"},
            .script = "#!/bin/sh\n# secret-script"};
  }
  static SubmitJob HeldJob(const std::function<void(SubmitJob&)>& change = [](SubmitJob&) {}) {
    SubmitJob job = NewJob();
    job.hold = true;
    job.request.name = "held";
    change(job);
    return job;
  }
  JobId Spare(JobKind kind = JobKind::kBatch) {
    SubmitJob job = HeldJob();
    job.request.kind = kind;
    if (kind != JobKind::kBatch) job.script.clear();
    return Ask(JobOwner(), job).id;
  }
  static JobFilter Only(JobId id) { return {.jobs = {{id}}}; }
  JobId After(Action action, JobId id) {
    Ask(Root(), ControlJobs{action, Only(id)});
    return id;
  }
  static ChangeDirectory Add(Entity entity, std::vector<Clause> where) {
    return {.entity = entity, .where = std::move(where)};
  }
  static ChangeDirectory Modify(const std::string& user, const Clause& set) {
    return {Verb::kModify, Entity::kUser, {{"name", user}}, {set}};
  }
  ChangeReservation NewReservation(const std::string& name) {
    const Duration day = std::chrono::hours(24);
    return {.name = name,
            .start = Now() + day * (100 + ++names_used_),
            .duration = std::chrono::hours(1),
            .nodes = ListChange{.names = {"n1"}},
            .users = ListChange{.names = {"root"}}};
  }
  static ListDirectory Listing(Entity entity, const std::string& column) {
    return {.entity = entity, .columns = {column}};
  }
  static std::function<Request()> Same(const Request& request) {
    return [request] { return request; };
  }

  std::vector<RoleRow> JobQueries() {
    const JobRef batch_step{running_, {}, StepId::kBatch};
    return {{"squeue", kEveryone, Same(ListJobs()), "secret-name", kFiltered},
            {"squeue -j", kEveryone, Same(ListJobs{Only(running_)}), "secret-name", kManagers},
            {"wait for a job", kEveryone, Same(AwaitJob{running_}), "secret-name", kManagers},
            {"wait for a step", kEveryone, Same(AwaitStep{{running_, 0, StepId{999}}})},
            {"why", kEveryone, Same(Explain{JobRef{running_}}), "", kManagers},
            {"sacct", kEveryone, Same(ListHistory{{Only(running_)}}), "secret-name", kFiltered},
            {"sprio", kEveryone, Same(ListPriorities()), "sim-owner", kFiltered},
            {"events", kEveryone, Same(FollowFeed{FeedPosition{1}}), "secret-name", kFiltered},
            {"read a script", ".y..yyy", Same(GetScript{{running_}}), "secret-script"},
            {"sstat", kManagers, Same(GetStepAccess{{running_}})},
            {"sattach", kOwnerAndRoot, Same(GetStepAccess{batch_step, true})},
            {"read a crontab", ".y.yyyy", Same(GetCrontab{JobOwner().owner.uid}), "secret-table"},
            {"own containers", kEveryone, Same(ListContainers())}};
  }

  std::vector<RoleRow> ClusterQueries() {
    const ReportUsage usage{.kind = ReportUsage::Kind::kUsers, .to = Now()};
    return {
        {"sinfo", kEveryone, Same(ListNodes()), "secret-fault", kOperators},
        {"nodes, if shown", kEveryone, Same(ListNodes{true, true}), "secret-fault", "oooyyyy"},
        {"why a node", kEveryone, Same(Explain{.node = "spare"}), "secret-fault", kOperators},
        {"node events", kEveryone, Same(ListEvents()), "secret-fault", kOperators},
        {"reservations", kEveryone, Same(ListReservations()), "secret-slot", "oooyyyy"},
        {"sshare", kEveryone, Same(ListShares{.all_users = true}), "sim-owner", kFiltered},
        {"limits", kEveryone, Same(ListLoads{true, true, true}), "sim-owner", kFiltered},
        {"sreport", kEveryone, Same(usage), "sim-owner", kFiltered},
        {"users", kEveryone, Same(Listing(Entity::kUser, "User")), "sim-owner", kFiltered},
        {"accounts", kEveryone, Same(Listing(Entity::kAccount, "Account")), "lab", "ooyyyyy"},
        {"associations", kEveryone, Same(Listing(Entity::kAssociation, "User")), "sim-owner",
         kFiltered},
        {"all records", kEveryone, Same(ListDirectory{.as_records = true}), "sim-owner", kFiltered},
        {"dump", kOperators, Same(ListDirectory{Entity::kFlatFile, {{"name", "sim"}}}),
         "sim-owner"},
        {"sdiag", kEveryone, Same(GetStatistics())},
        {"metrics", kEveryone, Same(GetMetrics())},
        {"licences", kEveryone, Same(ListLicenses()), "seat"},
        {"settings", kEveryone, Same(GetClusterInfo{true}), "ClusterName"},
        {"clusters", kEveryone, Same(ListClusters())},
        {"federation", kEveryone, Same(GetFederation())},
        {"ping", kEveryone, Same(PingController())},
        {"who am I", kEveryone, Same(DescribeCaller())},
        {"slurmdbd's settings", kEveryone, Same(ControlServer())}};
  }

  std::vector<RoleRow> Submissions() {
    return {
        {"sbatch", kEveryone, Same(HeldJob())},
        {"sbatch --uid", kOwnerAndRoot,
         Same(HeldJob([](SubmitJob& job) { job.run_as = JobOwner().owner; }))},
        {"sbatch --nice=-1", kOperators,
         Same(HeldJob([](SubmitJob& job) { job.request.nice = -1; }))},
        {"srun in a job", kOwnerAndRoot,
         Same(CreateStep{running_, {.name = "step", .overlap = true}})},
        {"sbcast", kOwnerAndRoot, Same(CreateStep{.job = running_, .transfer = true})},
        {"end an allocation", kManagers, [this] { return EndAllocation{Spare(JobKind::kSalloc)}; }},
        {"own crontab", kEveryone, Same(SetCrontab{.text = "# secret-table\n"})},
        {"another's crontab", kDaemonUsers, Same(SetCrontab{Person(61009, "sim-other"), "#\n"})},
        {"own token", kEveryone, Same(IssueToken())},
        {"root's token", kDaemonUsers, Same(IssueToken{"root"})}};
  }

  std::vector<RoleRow> JobChanges() {
    const JobFilter running = Only(running_);
    const auto control = [](Action action, JobId id) { return ControlJobs{action, Only(id)}; };
    return {
        {"scancel", kManagers, [=, this] { return control(Action::kCancel, Spare()); }},
        {"signal", kManagers, Same(ControlJobs{Action::kSignal, running, SIGUSR1})},
        {"notify", kManagers,
         Same(ControlJobs{.action = Action::kNotify, .filter = running, .message = "hello"})},
        {"top", kOperators, Same(control(Action::kTop, waiting_))},
        {"hold", kManagers,
         [=, this] { return control(Action::kHold, After(Action::kRelease, waiting_)); }},
        {"release a user's hold", kManagers,
         [=, this] { return control(Action::kRelease, After(Action::kUserHold, waiting_)); }},
        {"release root's hold", kOperators,
         [=, this] { return control(Action::kRelease, After(Action::kHold, waiting_)); }},
        {"suspend", kOperators,
         [=, this] { return control(Action::kSuspend, After(Action::kResume, running_)); }},
        {"resume", kOperators,
         [=, this] { return control(Action::kResume, After(Action::kSuspend, running_)); }},
        {"requeue", kManagers,
         [=, this] { return control(Action::kRequeueHold, After(Action::kCancel, Spare())); }},
        {"comment", kManagers, Same(UpdateJobs{.filter = running, .comment = "hello"})},
        {"admin comment", kAdministrators,
         Same(UpdateJobs{.filter = running, .admin_comment = "hello"})},
        {"more time", kOperators,
         Same(UpdateJobs{.filter = running, .time_limit_change = std::chrono::minutes(1)})},
        {"more priority", kOperators,
         [this] { return UpdateJobs{.filter = Only(Spare()), .nice = -1}; }},
        {"other output", ".y...yy", Same(UpdateJobs{.filter = Only(waiting_), .output = "/out"})}};
  }

  std::vector<RoleRow> DirectoryChanges() {
    const auto member_of = [this](const char* account) {
      return Add(Entity::kUser, {{"name", Fresh("member")}, {"account", account}});
    };
    const auto promotion = [=, this] {
      const ChangeDirectory member = member_of("lab");
      Ask(Root(), member);
      return Modify(member.where.front().value, {"AdminLevel", "Admin"});
    };
    return {{"add an account", kOperators,
             [this] { return Add(Entity::kAccount, {{"name", Fresh("account")}}); }},
            {"add a user to the account", "..yyyyy", [=] { return member_of("lab"); }},
            {"add a user elsewhere", kOperators, [=] { return member_of("other"); }},
            {"make an administrator", kAdministrators, promotion},
            {"add a QOS", kAdministrators,
             [this] { return Add(Entity::kQos, {{"name", Fresh("qos")}}); }},
            {"import", kAdministrators, Same(ImportJobs())},
            {"reconfigure slurmdbd", kAdministrators,
             Same(ControlServer{ControlServer::Action::kReconfigure})},
            {"stop slurmdbd", kAdministrators,
             Same(ControlServer{ControlServer::Action::kShutdown}), "there is no slurmdbd"}};
  }

  std::vector<RoleRow> ClusterChanges() {
    return {{"reserve", kOperators, [this] { return NewReservation(Fresh("slot")); }},
            {"change a node", kAdministrators,
             Same(UpdateNodes{.nodes = {"spare"}, .comment = "hello"})},
            {"change a partition", kAdministrators,
             Same(UpdatePartition{Ask(Root(), ListNodes()).partitions.front()})},
            {"create a partition", kAdministrators,
             [this] {
               return ChangeInventory{ChangeInventory::Action::kCreatePartition, Fresh("part")};
             }},
            {"reset sdiag", kAdministrators, Same(GetStatistics{true})},
            {"reconfigure", kAdministrators, Same(Reconfigure())},
            {"take over", kAdministrators, Same(TakeOver())},
            {"shut down", kAdministrators, Same(Shutdown())},
            {"of a later release", kNobody, Same(Request())}};
  }

  static bool IsRefusal(const Error& error) {
    return error.code == ErrorCode::kDenied || error.code == ErrorCode::kNoSuchJob ||
           error.message == "Access/permission denied" ||
           error.message == "the job is not in the queue" ||
           error.message == "the controller is too old to know this request";
  }

  char Try(const RoleRow& row, const Caller& caller, const std::optional<Bearer>& bearer) {
    RequestFrame frame = Frame(row.make());
    frame.bearer = bearer;
    tried_.insert(frame.request.index());
    bool shown = false;
    for (const Reply& part : Exchange(caller, frame)) {
      shown = shown || Encode(ReplyFrame{part}).find(row.shows) != std::string::npos;
      const Error* error = std::get_if<Error>(&part);
      if (const auto* outcomes = std::get_if<JobOutcomes>(&part)) {
        if (!outcomes->failures.empty()) error = &outcomes->failures.front().error;
        EXPECT_EQ(outcomes->changed, error == nullptr ? 1 : 0) << row.name;
      }
      if (error == nullptr) continue;
      if (IsRefusal(*error)) return '.';
      EXPECT_TRUE(shown && !row.shows.empty()) << row.name << ": " << error->message;
    }
    return shown ? 'y' : 'o';
  }

  void Check(const RoleRow& row, const std::vector<Bearer>& tokens) {
    std::string direct;
    std::string by_token;
    for (size_t role = 0; role < kRoles.size(); ++role) {
      direct += Try(row, kRoles[role], std::nullopt);
      // The rights of whoever opened the connection must neither add to the token's nor limit them.
      by_token += Try(row, role < 4 ? Root() : kRoles.front(), tokens[role]);
    }
    const std::string_view expected = GetParam() ? row.with_private_data : row.usual;
    EXPECT_EQ(direct, expected) << row.name;
    EXPECT_EQ(by_token, expected) << row.name << ", by token";
    EXPECT_EQ(Try(row, Root(), Bearer{"not-a-token"}), '.') << row.name;
    EXPECT_EQ(Try(row, Root(), Bearer{tokens[4].token, "root"}), '.') << row.name;
  }

  std::set<size_t> tried_;

 private:
  JobId running_ = JobId::kNone;
  JobId waiting_ = JobId::kNone;
  int names_used_ = 0;
};

TEST_P(RolesTest, EachRequestIsForWhomTheManualSays) {
  std::vector<Bearer> tokens;
  tokens.reserve(kRoles.size());
  for (const Caller& role : kRoles)
    tokens.push_back({Ask(role, IssueToken{.lifespan = std::chrono::hours(24)}).token});
  for (const std::vector<RoleRow>& rows : {JobQueries(), ClusterQueries(), Submissions(),
                                           JobChanges(), DirectoryChanges(), ClusterChanges()}) {
    for (const RoleRow& row : rows) Check(row, tokens);
  }
  for (size_t type = 0; type < std::variant_size_v<Request>; ++type)
    EXPECT_TRUE(tried_.contains(type)) << "add a row for alternative " << type << " of Request";
}

INSTANTIATE_TEST_SUITE_P(PrivateData, RolesTest, ::testing::Bool());

}  // namespace
}  // namespace drover::sim
