#include <gmock/gmock.h>

#include "core/explain.h"
#include "core/explain_federated.h"
#include "core/federation_fixture.h"
#include "model/scheduling_config.h"

namespace drover {
namespace {

class FederationTest : public FederationFixture {
 protected:
  using Verb = ControlJobs::Action;

  // Fills a, and has the next job offered to b and c, of which neither has yet heard.
  JobId SubmitSpilling() {
    Submit("a", Whole({"a"}));
    return SubmitQuietly("a");
  }

  // Returns the grant, which has not arrived.
  std::vector<sibling::Message> GrantToB() {
    ToHost(a_to_b_, FromOrigin(a_to_b_));
    ToOrigin(a_to_b_);
    return FromOrigin(a_to_b_);
  }

  static SubmitJob After(const std::string& dependencies, std::string_view tasks = "") {
    SubmitJob job = Whole({}, tasks);
    job.dependencies = *ParseDependencies(dependencies);
    return job;
  }

  const Link a_to_b_{"a", "b"};
  const Link a_to_c_{"a", "c"};
};

TEST_F(FederationTest, IdsCarryTheirOriginAndWrapPastThoseInUse) {
  SubmitJob held = Whole();
  held.hold = true;
  EXPECT_EQ(Number(Submit("b", held)), (2U << 26) + 1);
  On("b").Emit(MemberIdChanged{2, kMaxLocalId - 1});
  EXPECT_EQ(Number(Submit("b", held)), (2U << 26) + kMaxLocalId);
  EXPECT_EQ(Number(Submit("b", held)), (2U << 26) + 2);
  SetMembership("b", {});
  const JobId plain = Submit("b", held);
  EXPECT_EQ(OriginIdOf(plain), 0U);
  SetMembership("b", {"all", 5});
  EXPECT_EQ(Number(Submit("b", held)), (5U << 26) + Number(plain) + 1);
  EXPECT_EQ(Control("b", Verb::kRelease, plain), "ok");
  EXPECT_EQ(Where(plain), "b R");
}

TEST_F(FederationTest, OfferStandsThoughItsJobIsOpenedAnew) {
  Submit("a", Whole({"a"}));
  std::vector<JobId> ids;
  for (const char* name : {"one", "two", "three"}) {
    SubmitJob job = Whole({"b"});
    job.request.name = name;
    ids.push_back(SubmitQuietly("a", job));
  }
  Talk();
  EXPECT_EQ(Where(ids.front()), "a RV, b R");
  for (const JobId id : ids) On("a").federation().origin().Note(id);
  EXPECT_THAT(FromOrigin(a_to_b_), testing::IsEmpty());
}

TEST_F(FederationTest, OfTwoBiddersOneWinsAndTheOtherIsFreeAgain) {
  const JobId id = SubmitSpilling();
  for (const Link& link : {a_to_b_, a_to_c_}) ToHost(link, FromOrigin(link));
  // What c has bid with is kept from its own jobs.
  const JobId local = SubmitQuietly("c", Whole({"c"}));
  EXPECT_EQ(Where(local), "c PD");
  Talk();
  EXPECT_EQ(Where(id), "a RV, b R");
  EXPECT_EQ(Where(local), "c R");
  EXPECT_EQ(On("b").FindJob(id)->partition, "on-b");
  ExitAll("b", 3);
  EXPECT_EQ(On("a").FindJob(id)->state, JobState::kFailed);
  EXPECT_EQ(On("a").FindJob(id)->exit.code, 3U);
  Pass(1000);
  EXPECT_EQ(Where(id), "");
  EXPECT_EQ(starts_[id], "b");
}

TEST_F(FederationTest, TheOriginsOwnStartBeatsABidOnItsWay) {
  const JobId id = SubmitSpilling();
  ToHost(a_to_b_, FromOrigin(a_to_b_));
  NodeExited(On("a"), "a1", {.run = {JobId{Number(id) - 1}, 0, StepId::kBatch}});
  Talk();
  EXPECT_EQ(Where(id), "a R");
  EXPECT_EQ(starts_[id], "a");
}

TEST_F(FederationTest, AGrantThatIsRepeatedStartsNothingEvenOnceTheJobIsForgotten) {
  const JobId id = SubmitSpilling();
  const std::vector<sibling::Message> grant = GrantToB();
  ToHost(a_to_b_, grant);
  ToHost(a_to_b_, grant);
  ExitAll("b");
  Pass(1000);
  Restart("b");
  Heal();
  ToHost(a_to_b_, grant);
  Talk();
  EXPECT_EQ(starts_[id], "b");
}

TEST_F(FederationTest, AGrantThatIsLostBindsTheJobUntilItsHolderSaysNo) {
  const JobId id = SubmitSpilling();
  GrantToB();
  Restart("b");
  ExitAll("a");
  Pass(100);
  EXPECT_EQ(Where(id), "a PD");
  EXPECT_EQ(WaitView(On("a")).ReasonOf(*On("a").FindJob(id)), Reason::kFedJobLock);
  Heal();
  EXPECT_EQ(starts_[id], "a");
}

TEST_F(FederationTest, AHostKeepsAnEndedJobUntilItsOriginHasHeard) {
  const JobId id = SubmitSpilling();
  ToHost(a_to_b_, GrantToB());
  Restart("a");
  ExitAll("b");
  Pass(1000);
  EXPECT_EQ(Where(id), "a PD, b CD");
  Heal();
  EXPECT_EQ(On("a").FindJob(id)->state, JobState::kCompleted);
  EXPECT_EQ(starts_[id], "b");
}

TEST_F(FederationTest, AHostWhoseNodeFailsAfterItsBidHandsTheJobBack) {
  const JobId id = SubmitSpilling();
  const std::vector<sibling::Message> grant = GrantToB();
  On("b").ChangePresence("b1", [](NodePresence& presence) { presence.connected = false; });
  ToHost(a_to_b_, grant);
  Talk();
  EXPECT_EQ(starts_[id], "c");
}

TEST_F(FederationTest, ABidForAnOutdatedOfferIsDenied) {
  const JobId id = SubmitSpilling();
  ToHost(a_to_b_, FromOrigin(a_to_b_));
  EXPECT_EQ(Change("a", UpdateJobs{.filter = {{{id}}}, .name = "new"}), "ok");
  EXPECT_EQ(On(starts_[id]).FindJob(id)->request->name, "new");
}

TEST_F(FederationTest, AJobThatOnlyASiblingFitsIsAccepted) {
  SubmitJob job = Whole();
  job.request.resources.constraint = "big";
  const JobId first = Submit("a", job);
  const JobId second = Submit("a", job);
  EXPECT_EQ(Where(first), "a RV, c R");
  EXPECT_EQ(Where(second), "a PD, c PD");
  EXPECT_THAT(ActiveSiblings(*On("a").FindJob(second)), testing::ElementsAre("c"));

  Explanation why = **Answer(On("a"), ann_, Explain{JobRef{second}});
  EXPECT_THAT(why.summary, testing::HasSubstr("it can run only on c"));
  ASSERT_THAT(explain::SiblingsToHear(why), testing::ElementsAre("c"));
  explain::AddSiblingAnswer(why, "c", *Answer(On("c"), ann_, Explain{JobRef{second}}));
  std::string all;
  for (const Finding& finding : why.findings) all += finding.text + "\n";
  EXPECT_THAT(all, testing::HasSubstr("Cluster b can't run it: Invalid feature"));
  EXPECT_THAT(all, testing::HasSubstr("On cluster c:\nJob"));

  job.request.resources.constraint = "huge";
  EXPECT_THAT(TrySubmit("a", job).error().message, testing::StartsWith("Invalid feature"));
}

TEST_F(FederationTest, TheOriginTakesAJobThatWasChangedToFitIt) {
  SubmitJob job = Whole();
  job.request.resources.required_nodes = "c1";
  Submit("a", job);
  const JobId id = Submit("a", job);
  EXPECT_EQ(Change("a", UpdateJobs{.filter = {{{id}}}, .required_nodes = "nowhere"}), "ok");
  EXPECT_THAT(RefusalBy(*PartOf(*On("a").FindJob(id)), "a")->why, testing::HasSubstr("nowhere"));
  EXPECT_EQ(Change("a", UpdateJobs{.filter = {{{id}}}, .required_nodes = "a1"}), "ok");
  EXPECT_EQ(Where(id), "a R");
  EXPECT_EQ(On("a").FindJob(id)->partition, "on-a");
}

TEST_F(FederationTest, TheOriginTakesAJobOnceItFitsUnlessThatWouldEvadeItsPlugins) {
  SubmitJob job = Whole();
  job.request.partitions = {"on-c"};
  Submit("a", job);
  const JobId id = Submit("a", job);
  ClusterConfig& config = members_["a"].config;
  config.partitions.front().name = "on-c";
  config.hooks.submit_plugins = {SubmitPlugin::kLua};
  On("a").SetConfig(config);
  Talk();
  EXPECT_EQ(Where(id), "a PD, c PD");
  config.hooks.submit_plugins.clear();
  On("a").SetConfig(config);
  Talk();
  EXPECT_EQ(Where(id), "a R");
}

TEST_F(FederationTest, TheClusterThatRunsAJobJudgesACancelsFilters) {
  const JobId id = SubmitSpilling();
  Talk();
  EXPECT_EQ(Change("a", UpdateJobs{.filter = {{{id}}}, .name = "new"}), "ok");
  EXPECT_EQ(Change("a", ControlJobs{Verb::kCancel, {.jobs = {{id}}, .names = {"job"}}}), "ok");
  EXPECT_EQ(On("b").FindJob(id)->state, JobState::kRunning);
  const JobFilter true_now{.jobs = {{id}}, .names = {"new"}, .nodes = {"b1"}};
  EXPECT_EQ(Change("a", ControlJobs{Verb::kCancel, true_now}), "ok");
  EXPECT_EQ(On("b").FindJob(id)->state, JobState::kCancelled);
}

TEST_F(FederationTest, AJobThatRunsOnASiblingAgainGetsItsDefaultGpusAgain) {
  ClusterConfig& config = members_["c"].config;
  config.gres_types = {"gpu"};
  config.nodes.front().gres = {{.name = "gpu", .count = 2}};
  config.partitions.front().gpus_by_default = true;
  On("c").SetConfig(config);
  const JobId id = Submit("a", Whole({"c"}));
  const std::vector<Gres> first = On("c").FindJob(id)->request->resources.gres_per_node;
  ASSERT_EQ(first.size(), 1U);
  ExitAll("c");
  EXPECT_EQ(Control("a", Verb::kRequeue, id), "ok");
  EXPECT_EQ(On("c").FindJob(id)->attempt, 1U);
  EXPECT_TRUE(On("c").FindJob(id)->request->resources.gres_per_node == first);
}

TEST_F(FederationTest, MistakesInTheChoiceOfClustersAreRefused) {
  SubmitJob job = Whole();
  for (const char* constraint : {"!", "near,!far", "!!far"}) {
    job.clusters.constraint = constraint;
    const Result<Submitted> reply = TrySubmit("a", job);
    ASSERT_FALSE(reply.ok()) << constraint;
    EXPECT_THAT(reply.error().message, testing::HasSubstr("is not [!]FEATURE"));
  }
  job = Whole();
  job.hold = true;
  UpdateJobs update{.filter = {{{Submit("a", job)}}}};
  update.clusters.emplace().items = {"a", "nope"};
  EXPECT_THAT(Change("a", update), testing::HasSubstr("'nope' is no member"));
  update.clusters->items = {"A", "B"};
  EXPECT_EQ(Change("a", update), "ok");
}

TEST_F(FederationTest, ASingletonSaysThatItWaitsForEverySibling) {
  Isolate("b");
  const JobId id = Submit("a", After("singleton"));
  Pass();
  EXPECT_THAT((*Answer(On("a"), ann_, Explain{JobRef{id}}))->summary,
              testing::HasSubstr("every sibling must be in reach"));
}

TEST_F(FederationTest, ListsConstraintsAndStatesChooseTheClusters) {
  SubmitJob job = Whole();
  job.clusters.constraint = "!near";
  EXPECT_EQ(starts_[Submit("a", job)], "c");
  job.clusters.names = {"a", "b"};
  EXPECT_THAT(TrySubmit("a", job).error().message, testing::StartsWith("Invalid cluster feature"));
  Submit("a");
  Submit("a");
  const JobId early = Submit("a");
  SetMembership("b", {"all", 2, FederationState::kDrain});
  SetMembership("c", {"all", 3, FederationState::kInactive});
  const JobId late = Submit("a");
  EXPECT_EQ(Where(early), "a PD, b PD");
  EXPECT_EQ(Where(late), "a PD");
  EXPECT_THAT(TrySubmit("c", Whole({"c"})).error().message, testing::StartsWith("No eligible"));
  ExitAll("c");
  EXPECT_FALSE(On("c").HasFederatedJobs());
  SetMembership("c", {"all", 3});
  EXPECT_EQ(starts_[early], "c");
}

TEST_F(FederationTest, AnArraysTasksSpreadWithinItsThrottle) {
  SubmitJob job = Whole({}, "0-9");
  const JobId id = Submit("a", job);
  EXPECT_EQ(On("a").index().arrays.at(id).running, 3U);
  EXPECT_EQ(Change("c", UpdateJobs{.filter = {{{id}}}, .array_throttle = 2}), "ok");
  for (int round = 0; round < 10; ++round) {
    for (const std::string& name : names_) {
      ExitAll(name);
      EXPECT_LE(On("a").index().arrays.at(id).running, 2U);
    }
  }
  EXPECT_EQ(On("a").index().arrays.at(id).succeeded.ToString(), "0-9");
  EXPECT_EQ(starts_.size(), 10U);
  for (const auto& [task, clusters] : starts_) EXPECT_EQ(clusters.size(), 1U);
  Pass(1000);
  for (const std::string& name : names_) EXPECT_TRUE(On(name).index().arrays.empty());
}

TEST_F(FederationTest, HoldAndCancelReachAJobFromAnyMember) {
  for (const std::string& name : names_) Submit(name, Whole({name}));
  const JobId id = Submit("a");
  EXPECT_EQ(Where(id), "a PD, b PD, c PD");
  EXPECT_EQ(Control("b", Verb::kHold, id), "ok");
  ExitAll("b");
  EXPECT_EQ(Where(id), "a PD");
  EXPECT_EQ(Control("c", Verb::kRelease, id), "ok");
  EXPECT_EQ(Change("c", UpdateJobs{.filter = {{{id}}}, .comment = "there"}), "ok");
  EXPECT_EQ(On("b").FindJob(id)->request->comment, "there");
  Isolate("b");
  EXPECT_EQ(Control("c", Verb::kCancel, id), "ok");
  Restart("a");
  EXPECT_EQ(Where(id), "a RV, b R");
  Heal();
  ExitAll("b");
  EXPECT_EQ(On("a").FindJob(id)->state, JobState::kCancelled);
  EXPECT_EQ(On("a").FindJob(id)->cancelled_by, ann_.owner.uid);
}

TEST_F(FederationTest, AJobThatIsRequeuedGoesBackToItsOrigin) {
  const JobId id = SubmitSpilling();
  Talk();
  EXPECT_EQ(Control("c", Verb::kRequeueHold, id), "ok");
  ExitAll("b");
  EXPECT_EQ(Where(id), "a PD");
  EXPECT_EQ(On("a").FindJob(id)->attempt, 1U);
  Submit("b", Whole({"b"}));
  EXPECT_EQ(Control("b", Verb::kRelease, id), "ok");
  ExitAll("c");
  EXPECT_EQ(Control("c", Verb::kRequeue, id), "ok");
  EXPECT_EQ(starts_[id], "bcc");
  EXPECT_EQ(On("c").FindJob(id)->attempt, 2U);
}

TEST_F(FederationTest, DependenciesFollowJobsOfOtherOriginsWhereverTheyRun) {
  const JobId first = SubmitSpilling();
  Talk();
  const JobId on_ok = Submit("c", After(fmt::format("afterok:{}", first)));
  const JobId on_failure = Submit("b", After(fmt::format("afternotok:{}", first)));
  const JobId on_nothing = Submit("b", After(fmt::format("afterok:{}", Number(first) + 50)));
  Pass();
  EXPECT_EQ(Where(on_ok), "c PD");
  ExitAll("b");
  Pass();
  EXPECT_EQ(Where(on_ok), "c R");
  EXPECT_TRUE(CanNeverBeFulfilled(On("b").FindJob(on_failure)->dependencies));
  EXPECT_TRUE(CanNeverBeFulfilled(On("b").FindJob(on_nothing)->dependencies));
}

TEST_F(FederationTest, CorrespondingTasksFollowAnArrayOfAnotherOrigin) {
  const JobId first = Submit("a", Whole({"a"}, "0-2"));
  const JobId second = Submit("b", After(fmt::format("aftercorr:{}", first), "0-2"));
  ExitAll("a");
  ExitAll("a", 1);
  Pass();
  const ArrayIndex& array = On("b").index().arrays.at(second);
  EXPECT_EQ(Where(array.by_task.at(0)), "b R");
  EXPECT_TRUE(CanNeverBeFulfilled(On("b").FindJob(array.by_task.at(1))->dependencies));
  EXPECT_EQ(Where(second), "b PD");
}

TEST_F(FederationTest, SingletonsTakeTurnsAcrossTheFederation) {
  const JobId first = Submit("c", After("singleton"));
  now_ += std::chrono::seconds(1);
  On("a").SetTime(now_);
  const JobId second = Submit("a", After("singleton"));
  Pass();
  Pass();
  EXPECT_EQ(Where(first), "c R");
  EXPECT_EQ(Where(second), "a PD");
  ExitAll("c");
  Pass();
  EXPECT_EQ(Where(second), "a R");
}

TEST_F(FederationTest, AClusterThatLeavesFinishesWhatItRunsAndGetsNoMore) {
  Submit("c", Whole({"c"}));
  const JobId running = SubmitSpilling();
  const JobId waiting = Submit("a");
  SetMembership("b", {});
  EXPECT_EQ(Where(waiting), "a PD, c PD");
  Restart("a");
  Heal();
  ExitAll("b");
  EXPECT_EQ(On("a").FindJob(running)->state, JobState::kCompleted);
  EXPECT_EQ(Where(waiting), "a PD, c PD");
}

TEST_F(FederationTest, TheJobsOfAClusterThatIsDeletedFailAndDoNotRunAgain) {
  const JobId id = SubmitSpilling();
  Talk();
  Isolate("b");
  ReplaceCluster("b", nullptr);
  EXPECT_EQ(On("a").FindJob(id)->state, JobState::kNodeFail);
  EXPECT_EQ(starts_[id], "b");
}

TEST_F(FederationTest, ACopyPreemptsNobodyBeforeItIsGranted) {
  ClusterConfig& config = members_["b"].config;
  SchedulingConfig scheduling = *config.scheduling;
  scheduling.preemption.kind = PreemptionConfig::Kind::kPartition;
  scheduling.preemption.mode = PreemptMode::kCancel;
  config.scheduling = Share(std::move(scheduling));
  config.partitions.push_back(config.partitions.front());
  config.partitions.front().priority_tier = 10;
  config.partitions.back().name = "low";
  config.partitions.back().is_default = false;
  Restart("b");
  Heal();
  SubmitJob low = Whole({"b"});
  low.request.partitions = {"low"};
  const JobId victim = Submit("b", low);
  Submit("c", Whole({"c"}));
  const JobId id = SubmitSpilling();
  const std::vector<sibling::Message> grant = GrantToB();
  EXPECT_EQ(Where(victim), "b R");
  ToHost(a_to_b_, grant);
  ExitAll("b");
  EXPECT_EQ(Where(victim), "b PR");
  EXPECT_EQ(Where(id), "a RV, b R");
}

TEST_F(FederationTest, JobsOfAllOriginsStartInTheOrderOfTheirSubmission) {
  Submit("b", Whole({"b"}));
  const JobId older = Submit("c", Whole({"b"}));
  Pass();
  Submit("a", Whole({"b"}));
  Submit("b", Whole({"b"}));
  ExitAll("b");
  EXPECT_EQ(Where(older), "b R, c RV");
}

TEST_F(FederationTest, AnAllocationTellsItsCommandWhereItHasStarted) {
  Submit("a", Whole({"a"}));
  SubmitJob job = Whole();
  job.request.kind = JobKind::kSalloc;
  const JobId id = Submit("a", job);
  const auto status = Answer(On("a"), ann_, AwaitJob{id, AwaitJob::Until::kPrepared});
  ASSERT_TRUE(status && (*status)->moved_to);
  EXPECT_EQ((*status)->moved_to->name, "b");
  EXPECT_TRUE(On("a").index().interactive.empty());
  EXPECT_TRUE(Ask("a", EndAllocation{id}).ok());
  Talk();
  EXPECT_EQ(Where(id), "a RV, b CA");
}

}  // namespace
}  // namespace drover
