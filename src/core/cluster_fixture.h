// For tests: a cluster of two 4-CPU nodes, driven with no clock, disk or network.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "base/text.h"
#include "core/decide.h"
#include "core/lifecycle.h"
#include "core/nodes.h"
#include "core/queries.h"
#include "core/replay_checks.h"

namespace drover {

class ClusterFixture : public testing::Test {
 protected:
  static constexpr uint32_t kRoot = 0;
  static constexpr uint32_t kAnn = 1001;
  static constexpr uint32_t kBob = 1002;
  static constexpr Hardware kHardware{4, 1, 1, 4, 1, 32000};

  ClusterFixture() {
    config_.nodes = {{.name = "n1", .hardware = kHardware}, {.name = "n2", .hardware = kHardware}};
    config_.partitions = {{.name = "p",
                           .nodes = {"n1", "n2"},
                           .is_default = true,
                           .memory = {.default_per_cpu_mib = 100}}};
    config_.return_to_service = 1;
    config_.requeue_delay = {};
    Restart();
  }

  // Whatever a test has done, both the log and a snapshot must give the same state again.
  void TearDown() override {
    Flush();
    ExpectLogAndSnapshotToGive(cluster_->state(), log_);
  }

  // With agents that have nothing to report.
  void Restart() {
    cluster_ = std::make_unique<Cluster>(config_, Replayed(log_), now_);
    for (const char* node : {"n1", "n2"}) Connect(node);
  }

  std::string Connect(const std::string& node, std::vector<RunKey> runs = {},
                      std::string incarnation = "first", Hardware hardware = kHardware) {
    std::string warning =
        RegisterNode(*cluster_, {node, {hardware}, std::move(incarnation), std::move(runs)});
    Flush();
    return warning;
  }

  template <class T>
  Result<typename T::Reply> Ask(uint32_t uid, const T& request, std::string id = "") {
    if (id.empty()) id = std::to_string(++requests_);
    const Caller caller{{uid, uid}};
    auto reply = Decide(*cluster_,
                        {caller, id, past_, [](const SubmitJob&) { return BatchContent{"s", "c"}; },
                         [] { return std::string("secret"); }},
                        request);
    Flush();
    return reply;
  }

  static SubmitJob Script(ResourceRequest resources = {}, std::string_view dependencies = "",
                          std::string_view tasks = "") {
    return {.request = {.name = "job", .resources = std::move(resources)},
            .script = "#!/bin/sh",
            .dependencies = *ParseDependencies(dependencies),
            .array_tasks = tasks.empty() ? IdSet() : *IdSet::Parse(tasks, 1000)};
  }

  JobId Submit(const SubmitJob& request, uint32_t uid = kAnn) {
    const Result<Submitted> reply = Ask(uid, request);
    EXPECT_TRUE(reply.ok()) << reply.error().message;
    return reply.ok() ? reply->id : JobId::kNone;
  }

  static JobFilter Jobs(std::string_view refs) { return {.jobs = *ParseJobRefs(refs)}; }

  // The first failure's message, or "ok".
  template <class T>
  std::string Change(uint32_t uid, const T& request) {
    const Result<JobOutcomes> reply = Ask(uid, request);
    if (!reply.ok()) return reply.error().message;
    return reply->failures.empty() ? "ok" : reply->failures[0].error.message;
  }

  std::string Control(ControlJobs::Action action, std::string_view refs, uint32_t uid = kAnn) {
    return Change(uid, ControlJobs{action, Jobs(refs)});
  }

  std::vector<JobRow> List(std::string_view refs = "", uint32_t uid = kAnn) {
    Result<JobListing> listing = JobListing::Make(*cluster_, {{uid}}, {Jobs(refs)});
    return listing.ok() ? listing->NextPage().rows : std::vector<JobRow>();
  }

  // As in "1 R, 2 PD Resources".
  std::string Queue(std::string_view refs = "") {
    std::vector<std::string> rows;
    for (const JobRow& row : List(refs)) {
      rows.push_back(fmt::format("{} {}", DisplayId(*row.job), StateCode(ShownState(*row.job))));
      if (row.job->state == JobState::kPending)
        rows.back() += fmt::format(" {}", ReasonName(row.reason));
    }
    return Join(rows, ", ");
  }

  void ExitScript(std::string_view ref, uint32_t code = 0) {
    const Shared<Job> job = List(ref).at(0).job;
    NodeExited(*cluster_, job->allocation.at(0).node,
               {.run = {job->id, job->attempt, StepId::kBatch}, .exit = {code}});
    Flush();
  }

  void Pass(int64_t seconds) {
    cluster_->SetTime(now_ += std::chrono::seconds(seconds));
    Flush();
  }

  // Those sent since the last call, of any kind.
  template <class T>
  std::vector<T> TakeOrders() {
    std::vector<T> orders;
    for (const Dispatch& dispatch : std::exchange(orders_, {})) {
      if (const T* order = std::get_if<T>(&dispatch.order)) orders.push_back(*order);
    }
    return orders;
  }

  void Flush() {
    while (Settle(*cluster_, true)) {
    }
    Effects effects = cluster_->TakeEffects();
    if (!effects.batch.entries.empty()) log_.push_back(EncodeBatch(effects.batch));
    orders_.insert(orders_.end(), effects.orders.begin(), effects.orders.end());
  }

  ClusterConfig config_;
  Time now_{std::chrono::hours(400'000)};
  PastJobs past_;
  std::unique_ptr<Cluster> cluster_;
  std::vector<std::string> log_;

 private:
  std::vector<Dispatch> orders_;
  uint64_t requests_ = 0;
};

}  // namespace drover
