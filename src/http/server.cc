#include "http/server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>

#include "base/text.h"
#include "http/conversation.h"
#include "wire/sockets.h"

namespace drover {
namespace {

constexpr int kReapMilliseconds = 1000;
constexpr Duration kPauseWithoutDescriptors = std::chrono::milliseconds(100);

std::optional<std::string_view> FirstNamed(const HttpPairs& pairs, std::string_view name) {
  for (const auto& [key, value] : pairs) {
    if (key == name) return value;
  }
  return std::nullopt;
}

class ThreadedServer final : public HttpServer {
 public:
  ThreadedServer(Options options, Fd listening, Fd stop, ServerTls tls)
      : options_(std::move(options)),
        listening_(std::move(listening)),
        stop_(std::move(stop)),
        tls_(std::move(tls)) {}

  ~ThreadedServer() override {
    eventfd_write(stop_.get(), 1);
    if (acceptor_.joinable()) acceptor_.join();
    {
      const std::lock_guard lock(mutex_);
      for (Guest& guest : guests_) Dismiss(guest);
    }
    for (Guest& guest : guests_) guest.thread.join();
    if (!options_.unix_path.empty()) unlink(options_.unix_path.c_str());
  }

  void Serve(Handler handler) override {
    handler_ = std::move(handler);
    // Threads inherit the mask, which also keeps SIGPIPE from a write through OpenSSL.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    acceptor_ = std::thread([this] { AcceptUntilStopped(); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  uint16_t port() const override {
    return options_.unix_path.empty() ? LocalPort(listening_.get()) : 0;
  }

  Status ReloadCertificate() override {
    if (options_.certificate_file.empty()) return {};
    ASSIGN_OR_RETURN(ServerTls fresh, LoadServerTls(options_.certificate_file, options_.key_file));
    const std::lock_guard lock(mutex_);
    tls_ = std::move(fresh);
    return {};
  }

 private:
  struct Guest {
    Fd socket;  // Closed by its thread, as that ends.
    Fd abort;
    ServerSocket::Clock::time_point idle_since;
    bool busy = false;
    bool dismissed = false;
    std::thread thread;
  };

  static void Dismiss(Guest& guest) {
    guest.dismissed = true;
    if (!guest.socket.valid()) return;
    shutdown(guest.socket.get(), SHUT_RDWR);
    eventfd_write(guest.abort.get(), 1);
  }

  void AcceptUntilStopped() {
    for (;;) {
      std::array<pollfd, 2> fds = {{{listening_.get(), POLLIN, 0}, {stop_.get(), POLLIN, 0}}};
      poll(fds.data(), fds.size(), kReapMilliseconds);
      if (fds[1].revents != 0) return;
      Reap();
      if (fds[0].revents == 0) continue;
      Fd socket(accept4(listening_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (socket.valid()) {
        Admit(std::move(socket));
      } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
        std::this_thread::sleep_for(kPauseWithoutDescriptors);
      }
    }
  }

  void Reap() {
    std::list<Guest> gone;
    {
      const std::lock_guard lock(mutex_);
      for (auto next = guests_.begin(); next != guests_.end();) {
        if (const auto guest = next++; !guest->socket.valid())
          gone.splice(gone.end(), guests_, guest);
      }
    }
    for (Guest& guest : gone) guest.thread.join();
  }

  // Requires the mutex.
  bool MakeRoom() {
    size_t present = 0;
    Guest* idlest = nullptr;
    for (Guest& guest : guests_) {
      if (guest.dismissed) continue;
      ++present;
      if (!guest.busy && (idlest == nullptr || guest.idle_since < idlest->idle_since))
        idlest = &guest;
    }
    if (present < options_.limits.connections) return true;
    if (idlest != nullptr) Dismiss(*idlest);
    return idlest != nullptr;
  }

  void Admit(Fd socket) {
    const std::lock_guard lock(mutex_);
    Fd abort(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (abort.valid() && MakeRoom()) {
      Guest& guest = guests_.emplace_back(
          Guest{std::move(socket), std::move(abort), ServerSocket::Clock::now()});
      try {
        guest.thread = std::thread([this, &guest, tls = tls_] { Attend(guest, tls); });
        return;
      } catch (const std::system_error&) {
        socket = std::move(guest.socket);
        guests_.pop_back();
      }
    }
    if (tls_) return;
    const std::string refusal = HttpRefusal(503, "the server has too many connections");
    send(socket.get(), refusal.data(), refusal.size(), MSG_NOSIGNAL);
    shutdown(socket.get(), SHUT_WR);
  }

  void Attend(Guest& guest, const ServerTls& tls) {
    ServerSocket socket(guest.socket.get(), tls);
    Converse({socket, guest.abort.get(), options_.limits, handler_, [&](bool busy) {
                const std::lock_guard lock(mutex_);
                guest.busy = busy;
                guest.idle_since = ServerSocket::Clock::now();
              }});
    const std::lock_guard lock(mutex_);
    guest.dismissed = true;
    guest.abort.Reset();
    guest.socket.Reset();
  }

  const Options options_;
  const Fd listening_;
  const Fd stop_;
  Handler handler_;
  std::thread acceptor_;
  std::mutex mutex_;  // For what follows.
  ServerTls tls_;
  std::list<Guest> guests_;
};

}  // namespace

std::optional<std::string_view> HttpHead::Header(std::string_view name) const {
  return FirstNamed(headers, name);
}

std::optional<std::string_view> HttpHead::Parameter(std::string_view name) const {
  return FirstNamed(query, name);
}

std::optional<std::string_view> HttpHead::Cookie(std::string_view name) const {
  for (std::string_view rest = Header("cookie").value_or(""); !rest.empty();) {
    const size_t end = std::min(rest.find(';'), rest.size());
    const std::string_view item = Trim(rest.substr(0, end));
    if (item.starts_with(name) && item.substr(name.size()).starts_with('='))
      return item.substr(name.size() + 1);
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return std::nullopt;
}

Result<std::unique_ptr<HttpServer>> HttpServer::Listen(Options options) {
  if (options.certificate_file.empty() != options.key_file.empty())
    return Fail("TLS needs both a certificate and its key");
  ServerTls tls;
  if (!options.certificate_file.empty()) {
    ASSIGN_OR_RETURN(tls, LoadServerTls(options.certificate_file, options.key_file));
  }
  ASSIGN_OR_RETURN(Fd listening, options.unix_path.empty()
                                     ? ListenTcp(options.address, options.port)
                                     : ListenUnix(options.unix_path, 0666));
  Fd stop(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!stop.valid()) return SystemError("cannot make an eventfd");
  return std::unique_ptr<HttpServer>(std::make_unique<ThreadedServer>(
      std::move(options), std::move(listening), std::move(stop), std::move(tls)));
}

}  // namespace drover
