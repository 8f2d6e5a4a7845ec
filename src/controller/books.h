// Where the controller's accounts and history are kept: in files of its own, or with slurmdbd.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "accounting/answers.h"
#include "controller/controller.h"
#include "controller/history_feed.h"
#include "controller/stored_records.h"
#include "controller/turns.h"
#include "core/dependencies.h"
#include "wire/messages.h"

namespace drover {

// Belongs to the loop's thread, as do its callbacks, and must outlive the workers.
class Books : public HistorySink {
 public:
  struct Desk {
    Turns& turns;
    Cluster& cluster;
    HistoryFeed& feed;
  };
  // One of these is called, once.
  struct Response {
    std::function<void(Reply reply)> reply;
    std::function<void(Answers answers)> parts;  // For the query worker.
  };

  static Result<std::unique_ptr<Books>> Open(const ClusterConfig& config,
                                             const Controller::Surroundings& surroundings);
  // Whether Serve() is what answers it.
  static bool Serves(const Request& request);

  // Once the log has been read.
  virtual Status Prepare(const ClusterConfig& config, const Directory& copy) = 0;
  // In the first turn.
  virtual void Start(Desk desk) = 0;
  // Just after its start a controller may not have the latest directory. If so this returns true,
  // and calls `resume` when it has, or can't get it.
  virtual bool Postpones(const std::function<void()>& /*resume*/) { return false; }
  // Before it takes effect.
  virtual Status Reconfigure(const ClusterConfig& fresh);

  virtual void Serve(const Caller& caller, const RequestFrame& frame, Response response) = 0;
  // From a history that has all that was accepted before.
  virtual void FindPast(std::vector<JobId> jobs, std::function<void(Result<PastJobs>)> then) = 0;
  // How many records wait beyond the feed.
  virtual uint64_t backlog() const { return 0; }

  // These are for the history's thread.
  Result<uint64_t> Position() final { return sink().Position(); }
  Status Record(const HistoryChanges& changes) final;
  Status Sync() final { return sink().Sync(); }
  uint64_t DeliveredThrough() final { return sink().DeliveredThrough(); }

 protected:
  explicit Books(const AccountingConfig& config);
  virtual HistorySink& sink() = 0;
  virtual void OnRecorded() {}

 private:
  const AccountingConfig first_;
  StoredRecords stored_;
};

Result<std::unique_ptr<Books>> OpenOwnBooks(const ClusterConfig& config,
                                            const Controller::Surroundings& surroundings);
Result<std::unique_ptr<Books>> OpenServerLink(const ClusterConfig& config,
                                              const Controller::Surroundings& surroundings);

// As told by the controller of that index.
ClusterContact ContactOf(const ClusterConfig& config, uint32_t index = 0);

}  // namespace drover
