// The controller's connections within its federation. It dials each sibling, to speak as the origin
// of its own jobs, and is dialled by each, to act as the host of theirs.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controller/books.h"
#include "controller/controller.h"
#include "controller/journal.h"
#include "controller/turns.h"
#include "core/sibling_messages.h"
#include "wire/messages.h"

namespace drover {

// Each end sends something every second, and hangs up on one that is silent for this long.
inline constexpr Duration kSiblingSilenceLimit = std::chrono::seconds(6);

// How far a request has come. One that is referred is answered where it is.
enum class Passage : uint8_t { kFromCommand, kHandedOn, kReferred };

struct SiblingServices {
  const Controller::Surroundings& surroundings;
  Turns& turns;
  Cluster& cluster;
  Journal& journal;
  Books& books;
  // Has the sessions serve a RequestFrame. `on_reply` gets the ReplyFrame, and not at once.
  std::function<void(const Caller& caller, std::string frame, Passage passage,
                     std::function<void(std::string reply)> on_reply)>
      serve;
};

// The connections that this controller dials.
class HostLinks {
 public:
  using OnReply = std::function<void(Reply reply)>;

  explicit HostLinks(const SiblingServices& services) : services_(services) {}

  // Makes the request on that cluster, which may be this one. `on_reply` is called once, and not at
  // once; with kBusy if the cluster can't be reached. Requires that all decided so far is durable.
  void Ask(const std::string& cluster, const Caller& caller, const RequestFrame& frame,
           Passage passage, OnReply on_reply);
  // Asks that cluster whether it knows these jobs, and answers likewise: with Done, with why not,
  // or with kBusy. Requires IsUp().
  void Verify(const std::string& cluster, std::vector<sibling::Watch> jobs, OnReply on_reply);
  // After a turn's commit.
  void Release();
  // About once a second.
  void Tick();
  // That cluster has just been heard from.
  void DialNow(const std::string& name);
  bool IsUp(const std::string& name) const;
  bool HasToldAll(const std::string& name) const;

 private:
  struct Question {
    std::string unsent;  // The Forward, until there is a connection for it.
    Duration deadline{};
    OnReply on_reply;
  };
  struct Link {
    std::unique_ptr<Channel> channel;
    bool is_sibling = false;  // When it was dialled.
    bool welcomed = false;
    bool wants_content = false;
    bool all_told = false;
    Duration heard{};
    Duration down_since{};
    Duration last_needed{};
    Duration no_dial_before{};
    std::string trouble;
    std::map<uint64_t, Question> questions;
  };
  // One asking of all siblings about dependencies.
  struct Round {
    uint64_t number = 0;
    std::set<std::string> awaited;
    std::map<std::string, std::vector<sibling::Sighting>> answers;
  };

  Duration Uptime() const { return services_.surroundings.loop.Uptime(); }
  void FollowPartners();
  void Dial(const std::string& name, Link& link);
  void HangUp(const std::string& name, std::string why);
  void GiveUp(const std::string& name, Question& question);
  void OnFrame(const std::string& name, std::string_view frame);
  void OnWelcome(const std::string& name, Link& link, const sibling::Welcome& welcome);
  void AddContent(const Link& link, sibling::Message& message);
  void Flush(const std::string& name, Link& link);
  void BeginRound();
  void NoteRoundAnswered(const std::string& name);

  const SiblingServices& services_;
  std::map<std::string, Link> links_;
  Shared<Directory> directory_seen_;
  std::optional<Round> round_;
  uint64_t last_number_ = 0;
};

// The connections that siblings have dialled.
class OriginLinks {
 public:
  OriginLinks(const SiblingServices& services, HostLinks& hosts)
      : services_(services), hosts_(hosts) {}

  // After its Hello.
  void Accept(std::unique_ptr<Channel> channel);
  void Release();
  void Tick();
  bool IsUp(const std::string& name) const { return by_name_.contains(name); }
  bool HasHeardAll(const std::string& name) const;

 private:
  using LinkId = uint64_t;
  struct Link {
    std::unique_ptr<Channel> channel;
    Duration heard{};
    std::string origin;       // Empty until it has greeted.
    bool is_sibling = false;  // At that time, as is the next.
    bool has_plugins = false;
    bool all_told = false;
    bool vetting = false;  // Reading waits for the site's plugins.
  };
  struct Looking {
    LinkId link = 0;
    sibling::Watches watches;
    PastJobs past;
  };

  Link* Find(LinkId id);
  bool HasPlugins() const;
  bool IsOutdated(const Link& link) const;
  void Drop(LinkId id);
  void OnFrame(LinkId id, std::string_view frame);
  void OnGreeting(LinkId id, Link& link, const sibling::Greeting& greeting);
  void Vet(LinkId id, Link& link, sibling::Offer offer);
  void Deliver(const Link& link, const sibling::Message& message);
  void Look(LinkId id, sibling::Watches watches);

  const SiblingServices& services_;
  HostLinks& hosts_;
  std::map<LinkId, Link> links_;
  std::map<std::string, LinkId> by_name_;
  LinkId last_link_ = 0;
  std::vector<Looking> lookings_;  // For the end of this turn.
};

class Siblings {
 public:
  explicit Siblings(SiblingServices services) : services_(std::move(services)) {}

  HostLinks& hosts() { return hosts_; }
  void Accept(std::unique_ptr<Channel> channel) { origins_.Accept(std::move(channel)); }
  // After a turn's commit, and before any reply, which may refer to what this tells the siblings.
  void Release() {
    origins_.Release();
    hosts_.Release();
  }
  // About once a second, in a turn.
  void Tick() {
    origins_.Tick();
    hosts_.Tick();
  }
  FederationInfo Describe() const;

 private:
  const SiblingServices services_;
  HostLinks hosts_{services_};
  OriginLinks origins_{services_, hosts_};
};

// The reply in an encoded ReplyFrame, or an error.
Reply ReplyInFrame(std::string_view frame);

}  // namespace drover
