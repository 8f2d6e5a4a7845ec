// How a command talks to the controller: blocking calls through a daemon on this host, or, where
// there is none, over a link of its own.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <variant>

#include "base/files.h"
#include "config/client_config.h"
#include "model/requests.h"
#include "wire/own_link.h"

namespace drover {

// Whether the answer comes only when something has happened, however long that takes.
bool WaitsByDesign(const Request& request);

// A daemon other than this cluster's controller: slurmdbd, or another cluster's controller.
struct Destination {
  std::string name;  // For messages: "slurmdbd", or "the controller of cluster far".
  Endpoint endpoint;
  std::string cluster;  // Of a controller.
};

// A call is retried through a controller restart, for up to six times MessageTimeout, and takes
// effect once. It fails much sooner if the cluster was never started here or was shut down. Calls
// that wait by design (AwaitJob, AwaitStep, CreateStep with `wait`) outlast any outage, unless
// this Client has never reached a daemon. Another cluster's controller must first show within
// MessageTimeout that it is alive.
// Errors: kUnreachable "Unable to contact slurm controller (connect failure)", kTimedOut "Socket
// timed out on send/recv operation", kUnauthenticated, kInterrupted, or the controller's own.
// One thread may use a Client at a time; two Clients are independent.
class Client {
 public:
  // Finds and reads the configuration, and heeds SLURM_WORKING_CLUSTER. Connects at the first call.
  static Result<Client> Open();
  explicit Client(ClientConfig config) : config_(std::move(config)) {}
  Client(ClientConfig config, Destination destination)
      : config_(std::move(config)), destination_(std::move(destination)) {}
  // Talks to the slurmdbd at AccountingStorageHost.
  static Client ForAccounting(const ClientConfig& config) {
    return {config, {"slurmdbd", {config.accounting_host, config.accounting_port}}};
  }

  const ClientConfig& config() const { return config_; }
  const std::optional<Destination>& destination() const { return destination_; }
  const std::string& cluster_name() const {
    return destination_ && !destination_->cluster.empty() ? destination_->cluster
                                                          : config_.cluster_name;
  }
  void SetMessageTimeout(Duration timeout) { config_.message_timeout = timeout; }

  // A call gives up with kInterrupted once `fd` (a signalfd, say) is readable. -1 turns this off.
  void InterruptOn(int fd) { interrupt_fd_ = fd; }
  // Later calls give up with kTimedOut after this long in all, waiting ones too.
  void SetPatience(std::optional<Duration> patience) { patience_ = patience; }
  // Later calls fail as soon as one try has.
  void TryOnlyOnce() { tries_once_ = true; }
  // Later calls are made as the token's user. Only this cluster's controller knows tokens.
  void SetBearer(Bearer bearer) { bearer_ = std::move(bearer); }
  // Takes job_submit.lua's lines and slurmdbd's warnings, which otherwise go to standard error.
  void OnNotice(std::function<void(const std::string& line)> take) { on_notice_ = std::move(take); }

  template <class T>
  Result<typename T::Reply> Call(T request) {
    typename T::Reply answer;
    RETURN_IF_ERROR(
        Stream(std::move(request), [&](typename T::Reply& part) { answer = std::move(part); }));
    return answer;
  }

  // For answers that come in parts. It is not retried once a part has been delivered.
  template <class T>
  Status Stream(T request, const std::function<void(typename T::Reply&)>& on_part) {
    return Exchange(Request(std::move(request)), [&](Reply& reply) -> Status {
      auto* part = std::get_if<typename T::Reply>(&reply);
      if (part == nullptr) return Fail("the controller's reply is of an unexpected kind");
      on_part(*part);
      return {};
    });
  }

 private:
  class Attempts;

  // The socket must close before the link is waited for.
  struct Connection {
    Connection() = default;
    Connection(Connection&&) = default;
    Connection& operator=(Connection&& other) noexcept {
      socket = std::move(other.socket);
      link = std::move(other.link);
      return *this;
    }
    ~Connection() = default;

    std::unique_ptr<OwnLink> link;
    Fd socket;
  };

  Status Exchange(Request request, const std::function<Status(Reply&)>& on_part);

  ClientConfig config_;
  std::optional<Destination> destination_;
  Connection connection_;
  bool reached_daemon_ = false;
  bool tries_once_ = false;
  int interrupt_fd_ = -1;
  std::optional<Duration> patience_;
  std::optional<Bearer> bearer_;
  std::function<void(const std::string& line)> on_notice_;
};

}  // namespace drover
