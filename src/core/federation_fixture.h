// For tests: a federation of clusters a, b and c, each with one node, whose messages pass by hand.
// Only c's node has the feature `big`, and only cluster c has the feature `far`.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "core/decide.h"
#include "core/federated_requests.h"
#include "core/federation_desk.h"
#include "core/lifecycle.h"
#include "core/nodes.h"
#include "core/queries.h"
#include "core/remote_dependencies.h"
#include "core/replay_checks.h"
#include "model/federated_job.h"

namespace drover {

class FederationFixture : public testing::Test {
 protected:
  using Link = std::pair<std::string, std::string>;  // From an origin to a host.

  struct Member {
    ClusterConfig config;
    std::unique_ptr<Cluster> cluster;
    std::vector<std::string> log;
  };

  static constexpr Hardware kTwoCpus{2, 1, 1, 2, 1, 32000};

  FederationFixture() {
    directory_.clusters.clear();
    for (const std::string& name : names_) {
      const auto id = static_cast<uint32_t>(members_.size() + 1);
      directory_.clusters.push_back(Share(ClusterEntry{
          .name = name, .membership = {"all", id}, .features = {id == 3 ? "far" : "near"}}));
      ClusterConfig& config = members_[name].config;
      config.node_settings.cluster_name = name;
      config.nodes = {
          {.name = name + "1", .hardware = kTwoCpus, .features = {id == 3 ? "big" : "small"}}};
      config.partitions = {{.name = "on-" + name,
                            .nodes = {name + "1"},
                            .is_default = true,
                            .memory = {.default_per_cpu_mib = 100}}};
      config.requeue_delay = {};
      Restart(name);
    }
    for (const std::string& name : names_) On(name).Emit(Difference({}, directory_));
    Heal();
  }

  // Whatever a test has done, both the log and a snapshot must give the same state again.
  void TearDown() override {
    for (const std::string& name : names_) {
      Commit(name);
      ExpectLogAndSnapshotToGive(On(name).state(), members_[name].log);
    }
  }

  Cluster& On(const std::string& name) { return *members_.at(name).cluster; }

  // It comes back without its connections, and its node has kept its runs.
  void Restart(const std::string& name) {
    Member& member = members_[name];
    if (member.cluster) Isolate(name);
    member.cluster = std::make_unique<Cluster>(member.config, Replayed(member.log), now_);
    std::vector<RunKey> runs;
    On(name).state().jobs.ForEach([&](const Shared<JobRecord>& record) {
      for (const Shared<Step>& step : record->job.steps) runs.push_back(KeyOf(record->job, *step));
    });
    RegisterNode(On(name), {name + "1", {kTwoCpus}, "first", std::move(runs)});
    Commit(name);
  }

  void Isolate(const std::string& name) {
    for (const Link& link : std::set(links_)) {
      if (link.first != name && link.second != name) continue;
      links_.erase(link);
      On(link.first).federation().origin().Disconnected(link.second);
      On(link.second).federation().host().Disconnected(link.first);
    }
  }

  void Heal() {
    for (const std::string& origin : names_) {
      Commit(origin);
      for (const std::string& host : On(origin).federation().origin().Partners()) {
        if (!links_.emplace(origin, host).second) continue;
        On(origin).federation().origin().Connected(host);
        On(host).federation().host().Connected(origin);
      }
    }
    Talk();
  }

  std::vector<sibling::Message> FromOrigin(const Link& link) {
    Commit(link.first);
    return On(link.first).federation().origin().TakeMessages(link.second, 100);
  }

  void ToHost(const Link& link, std::vector<sibling::Message> messages) {
    for (sibling::Message& message : messages) {
      if (auto* grant = std::get_if<sibling::Grant>(&message)) grant->script = "#!/bin/sh";
      On(link.second)
          .federation()
          .host()
          .Receive(link.first, *sibling::Decode(sibling::Encode(message)), {StoreContent, Secret});
    }
    Commit(link.second);
  }

  size_t ToOrigin(const Link& link) {
    Commit(link.second);
    const auto messages = On(link.second).federation().host().TakeMessages(link.first);
    for (const sibling::Message& message : messages) {
      On(link.first)
          .federation()
          .origin()
          .Receive(link.second, *sibling::Decode(sibling::Encode(message)));
    }
    return messages.size();
  }

  // Until nobody has more to say.
  void Talk() {
    for (size_t said = 1, rounds = 0; said != 0; ++rounds) {
      ASSERT_LT(rounds, 1000U) << "they never stop talking";
      said = 0;
      for (const std::string& name : names_) Commit(name);
      for (const Link& link : links_) {
        const std::vector<sibling::Message> messages = FromOrigin(link);
        ToHost(link, messages);
        said += messages.size() + ToOrigin(link);
      }
    }
  }

  // What the controllers do once a second.
  void Pass(int64_t seconds = 1) {
    now_ += std::chrono::seconds(seconds);
    for (const std::string& name : names_) On(name).SetTime(now_);
    for (const std::string& name : names_) {
      On(name).federation().origin().Tick();
      std::map<std::string, std::vector<sibling::Sighting>> answers;
      for (const auto& [host, watches] : WatchesToSend(On(name))) {
        if (!links_.contains({name, host})) continue;
        PastJobs past;
        for (const JobId id : WatchedPastJobs(On(host), watches)) past[id];
        answers[host] = SightingsOf(On(host), watches, past);
      }
      FollowSightings(On(name), answers);
    }
    Talk();
  }

  // A null entry deletes the cluster.
  void ReplaceCluster(const std::string& name, Shared<ClusterEntry> entry) {
    Directory next = directory_;
    ++next.version;
    std::erase_if(next.clusters, [&](const auto& row) { return !entry && row->name == name; });
    for (Shared<ClusterEntry>& row : next.clusters) row = row->name == name ? entry : row;
    for (const std::string& member : names_) On(member).Emit(Difference(directory_, next));
    directory_ = std::move(next);
    Talk();
  }

  void SetMembership(const std::string& name, Membership membership) {
    ClusterEntry entry = *FindCluster(directory_, name);
    entry.membership = std::move(membership);
    ReplaceCluster(name, Share(std::move(entry)));
  }

  template <class T>
  Result<typename T::Reply> Ask(const std::string& name, const T& request, bool referred = false,
                                Shared<Job> admitted_elsewhere = nullptr) {
    const std::string id = std::to_string(++requests_);
    auto reply = Decide(On(name),
                        {.caller = ann_,
                         .request_id = id,
                         .past = no_past_,
                         .store_content = StoreContent,
                         .make_secret = Secret,
                         .admitted_elsewhere = std::move(admitted_elsewhere),
                         .referred = referred},
                        request);
    Commit(name);
    return reply;
  }

  // It takes a whole node.
  static SubmitJob Whole(std::vector<std::string> clusters = {}, std::string_view tasks = "") {
    return {.request = {.name = "job", .resources = {.cpus_per_task = 2}},
            .script = "#!/bin/sh",
            .array_tasks = tasks.empty() ? IdSet() : *IdSet::Parse(tasks, 1000),
            .clusters = {std::move(clusters)}};
  }

  // As the controller does, it asks the siblings about a job that the origin refuses.
  Result<Submitted> TrySubmit(const std::string& origin, const SubmitJob& request) {
    Result<Submitted> reply = Ask(origin, request);
    for (const std::string& name : SiblingsToAsk(On(origin), request)) {
      if (reply.ok()) break;
      const Result<JobStatus> taken = AdmitForSibling(On(name), {ann_, name, no_past_}, request);
      if (taken.ok()) reply = Ask(origin, request, false, taken->row.job);
    }
    return reply;
  }

  JobId SubmitQuietly(const std::string& origin, const SubmitJob& request = Whole()) {
    const Result<Submitted> reply = TrySubmit(origin, request);
    EXPECT_TRUE(reply.ok()) << reply.error().message;
    return reply.ok() ? reply->id : JobId::kNone;
  }

  JobId Submit(const std::string& origin, const SubmitJob& request = Whole()) {
    const JobId id = SubmitQuietly(origin, request);
    Talk();
    return id;
  }

  // Follows the referrals. Returns the first failure's message, or "ok".
  template <class T>
  std::string Change(const std::string& name, T request, bool referred = false) {
    const Result<JobOutcomes> reply = Ask(name, request, referred);
    Talk();
    if (!reply.ok()) return reply.error().message;
    for (const Referral& referral : reply->referrals) {
      request.filter.jobs = {referral.job};
      if (std::string outcome = Change(referral.cluster, request, true); outcome != "ok")
        return outcome;
    }
    return reply->failures.empty() ? "ok" : reply->failures[0].error.message;
  }

  std::string Control(const std::string& name, ControlJobs::Action action, JobId id) {
    return Change(name, ControlJobs{action, {{{id}}}});
  }

  // Ends the script of each job on that cluster's node.
  void ExitAll(const std::string& name, uint32_t code = 0) {
    const auto& by_node = On(name).index().by_node;
    const auto jobs = by_node.find(name + "1");
    for (const JobId id : jobs == by_node.end() ? std::set<JobId>() : jobs->second) {
      NodeExited(On(name), name + "1",
                 {.run = {id, On(name).FindJob(id)->attempt, StepId::kBatch}, .exit = {code}});
    }
    Talk();
  }

  // Each cluster's record of the job, as in "a RV, b R".
  std::string Where(JobId id) {
    std::vector<std::string> places;
    for (const std::string& name : names_) {
      if (const Shared<Job> job = On(name).FindJob(id))
        places.push_back(fmt::format("{} {}", name, StateCode(ShownState(*job))));
    }
    return Join(places, ", ");
  }

  void Commit(const std::string& name) {
    while (Settle(On(name), true)) {
    }
    const Effects effects = On(name).TakeEffects();
    if (!effects.batch.entries.empty()) members_[name].log.push_back(EncodeBatch(effects.batch));
    for (const Entry& entry : effects.batch.entries) {
      const auto* started = std::get_if<JobStarted>(&entry.event);
      if (started != nullptr) starts_[started->id] += name;
    }
  }

  const std::vector<std::string> names_ = {"a", "b", "c"};
  const Caller ann_{{1001, 1001, "ann"}};
  Time now_{std::chrono::hours(400'000)};
  Directory directory_ = InitialDirectory("a");
  std::map<std::string, Member> members_;
  std::map<JobId, std::string> starts_;  // The clusters on which each job has started, in order.

 private:
  static BatchContent StoreContent(const SubmitJob& /*submission*/) { return {"s", "c"}; }
  static std::string Secret() { return "secret"; }

  const PastJobs no_past_;
  std::set<Link> links_;
  uint64_t requests_ = 0;
};

}  // namespace drover
