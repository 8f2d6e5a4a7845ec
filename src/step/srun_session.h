// A supervisor's dealings with the srun of its step, and with any sattach.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "step/stream_link.h"
#include "step/task_streams.h"
#include "step/viewers.h"
#include "wire/tls_on_demand.h"

namespace drover {

class SrunSession {
 public:
  struct Handlers {
    std::function<void(StartTasks& order)> on_start;
    std::function<void(int signal)> on_signal;
    std::function<void(const MpiMessage& message)> on_mpi;
    std::function<void(const X11Message& message)> on_x11;
    std::function<void(bool at_once)> on_end_tasks;
    // srun has everything, or has been given up for the reason given.
    std::function<void(std::string_view problem)> on_over;
    // srun is not blamed for staying away while it may be unable to come.
    std::function<bool()> has_excuse;
    std::function<void()> on_viewers_gone;
  };

  // Starts waiting for srun.
  SrunSession(IoLoop& loop, TlsOnDemand& tls, std::string secret, Handlers handlers);

  // A connection from someone who claims to be srun.
  void Offer(Fd socket);
  TaskStreams& streams() { return streams_; }
  Viewers& viewers() { return viewers_; }

  void OnTaskEnd(const TaskEnd& end);
  void TellStopping();
  void Send(const StreamMessage& message);
  // Dropped if srun is far behind, since a user can ask for any number of these.
  void TellUser(const StreamMessage& message);
  // Once no process is left.
  void Finish(std::string failure);
  uint64_t backlog_bytes() const { return link_.UnacknowledgedBytes(); }
  bool over() const { return over_; }
  bool connected() const { return link_.attached(); }

 private:
  void OnMessage(StreamMessage& message);
  void OnAcknowledged();
  void AwaitSrun(Duration patience);
  void SendEndedTasks();
  void End(std::string_view problem);

  IoLoop& loop_;
  TlsOnDemand& tls_;
  std::string secret_;
  Handlers handlers_;
  StreamLink link_;
  TaskStreams streams_;
  Viewers viewers_;
  std::map<uint64_t, std::unique_ptr<Channel>> unproven_;
  uint64_t offers_ = 0;
  std::string address_;  // srun's, as this node sees it. Empty if it is on this host.
  Loop::TimerId absence_timer_ = Loop::TimerId::kNone;
  Duration absent_since_{};
  TasksEnded ended_;
  std::optional<Finished> last_;  // Set once no process is left.
  bool started_ = false;
  bool finished_ = false;
  bool over_ = false;
};

}  // namespace drover
