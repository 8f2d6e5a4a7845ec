// The connections of commands, and the way of each request from its frame to its reply.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "accounting/answers.h"
#include "daemon/quota.h"
#include "dbd/controllers.h"
#include "wire/messages.h"

namespace drover::dbd {

// Belongs to the loop's thread, and must outlive the storage's.
class Commands {
 public:
  struct Process {
    const ServerConfig& config;
    uint32_t slurm_uid = 0;
    size_t descriptors = 0;
    std::function<Status()> reconfigure;
    std::function<void()> stop;
  };

  Commands(Loop& loop, Storage& storage, Controllers& controllers, Process process);

  // After its Hello.
  void Accept(std::unique_ptr<Channel> channel, Caller caller);

 private:
  using SessionId = uint64_t;
  struct Paging {
    Worker& worker;
    Answers answers;
    std::vector<std::string> warnings;  // For the first part.
  };

  struct Session {
    std::unique_ptr<Channel> channel;
    Caller caller;
    std::unique_ptr<Quota::Ticket> ticket;
    std::optional<RequestFrame> request;  // The one under way.
    size_t request_bytes = 0;
    std::shared_ptr<Paging> paging;  // Set while the next part waits for the channel to drain.
  };

  Session* Find(SessionId id);
  void OnFrame(SessionId id, std::string_view frame);
  void Route(SessionId id);
  Inquiry InquiryOf(const Session& session, const std::string& cluster);
  Status CheckAdministrator(const Session& session);
  Status CheckRange(const Inquiry& inquiry, const HistoryQuery& query) const;
  template <class T>
  void AskHistory(SessionId id, const Session& session, const T& request);
  void Serve(SessionId id, const Session& session, const ListHistory& request);
  void Serve(SessionId id, const Session& session, const ReportUsage& request);
  void Serve(SessionId id, const Session& session, const ListEvents& request);
  void Serve(SessionId id, const Session& session, const ImportJobs& request);
  void Serve(SessionId id, const Session& session, const ListDirectory& request);
  void Serve(SessionId id, const Session& session, const ChangeDirectory& request);
  void Serve(SessionId id, const Session& session, const ListClusters& request);
  void Serve(SessionId id, const Session& session, const ControlServer& request);
  void Serve(SessionId id, const Session& /*session*/, const auto& /*request*/) {
    Send(id, Fail("this is slurmdbd, which takes no such request"));
  }
  void Change(SessionId id);
  void FetchPart(SessionId id, const std::shared_ptr<Paging>& paging);
  void Send(SessionId id, const std::string& frame, bool more);
  void Send(SessionId id, Reply reply);

  Loop& loop_;
  Storage& storage_;
  Controllers& controllers_;
  const Process process_;
  const Time start_time_;
  Quota quota_;
  std::map<SessionId, Session> sessions_;
  SessionId last_session_ = 0;
  Shared<Directory> indexed_;
  std::map<std::string, Shared<DirectoryIndex>> indexes_;  // Of that, by cluster.
};

}  // namespace drover::dbd
