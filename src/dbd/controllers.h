// The links of the clusters' controllers: history comes in, and the directory goes out.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "accounting/link_messages.h"
#include "dbd/storage.h"
#include "wire/channel.h"

namespace drover::dbd {

// Belongs to the loop's thread, and must outlive the storage's.
class Controllers {
 public:
  using Then = std::function<void(const Status&)>;

  Controllers(Loop& loop, Storage& storage, const ServerConfig& config);
  ~Controllers() { loop_.Cancel(tick_); }

  // After its Hello.
  void Accept(std::unique_ptr<Channel> channel);
  std::vector<std::string> Connected() const;
  // Whether it is a member of a federation, and has a controller that is not connected.
  bool IsAbsentMember(const std::string& cluster) const;

  // Just after slurmdbd's start, waits a moment for the known controllers to come back.
  void AwaitReturn(const std::function<void()>& then);
  // Once the history has all that the controllers of these clusters have accepted. One that is not
  // connected, or stays silent, is not waited for.
  void Flush(const std::vector<std::string>& clusters, const Then& then);
  // Once the latest directory is in force on each that is connected.
  void Publish(const Then& then);

 private:
  using LinkId = uint64_t;
  class Tally;

  struct Wait {
    bool is_flush = false;
    std::vector<std::shared_ptr<Tally>> tallies;
  };

  struct Link {
    std::unique_ptr<Channel> channel;
    uplink::Receiver receiver;
    ClusterEntry cluster;  // Without a name until it enrols.
    Duration heard{};      // Of anything but a ping.
    // Counted rather than timed, so that a stall of slurmdbd's own is not held against it.
    int silent_ticks = 0;
    Duration pinged{};
    Duration waiting_since{};
    // What the database has yet to take.
    Shared<uplink::Enrolment> enrolment;
    Shared<uplink::Delivery> delivery;
    bool busy = false;
    bool failing = false;
    bool ending_drain = false;
    Shared<Directory> directory;  // The last that it was sent. Null until it is welcome.
    uint64_t last_news = 0;
    std::map<uint64_t, Wait> waits;
  };

  Link* Find(LinkId id);
  static void Send(Link& link, const uplink::Message& message);
  void Drop(LinkId id, std::string_view why);
  void OnFrame(LinkId id, std::string_view frame);
  void On(LinkId id, Link& link, uplink::Enrolment& enrolment);
  void On(LinkId id, Link& link, uplink::Delivery& delivery);
  void On(LinkId id, Link& link, uplink::Done& done);
  void On(LinkId id, Link& link, uplink::PastQuestion& question);
  void On(LinkId id, Link& link, uplink::Drained& drained);
  void On(LinkId /*id*/, Link& /*link*/, auto& /*other*/) {}
  void Work(LinkId id, Link& link);
  void EndWork(LinkId id, const Result<uint64_t>& token);
  void Welcome(Link& link, uint64_t token);
  Wait& BeginWait(Link& link, uint64_t wait_id);
  bool IsAnyExpected() const;
  bool IsMember(const std::string& cluster) const;
  void EndReturn();
  void Tick();

  Loop& loop_;
  Storage& storage_;
  const ServerConfig& config_;
  const Duration return_deadline_;
  std::vector<std::function<void()>> awaiting_return_;
  std::map<LinkId, Link> links_;
  uint64_t last_id_ = 0;  // Of a link or a wait.
  Loop::TimerId tick_ = Loop::TimerId::kNone;
};

}  // namespace drover::dbd
