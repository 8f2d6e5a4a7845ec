#include "dbd/daemon.h"

#include <unistd.h>

#include <csignal>
#include <map>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "base/users.h"
#include "config/slurmdbd_conf.h"
#include "daemon/authenticator.h"
#include "daemon/notify.h"
#include "daemon/service_user.h"
#include "dbd/commands.h"
#include "dbd/purges.h"

namespace drover {
namespace dbd {
namespace {

// For the answer to a shutdown to leave.
constexpr Duration kFarewell{100};
constexpr size_t kMaxPortFileBytes = 16;

Result<ServerConfig> Load(const ServerOptions& options) {
  ASSIGN_OR_RETURN(ServerConfig config, LoadServerConfig(options.config_path));
  DaemonFiles& files = config.files;
  if (options.verbose) files.log_level = LogLevel::kDebug;
  if (files.log_file.empty() && !options.foreground && files.syslog_level == LogLevel::kQuiet)
    files.syslog_level = files.log_level;
  return config;
}

Result<uint32_t> ChooseUser(const ServerConfig& config) {
  if (geteuid() != 0) return geteuid();
  const Result<UserEntry> user = FindUser(config.slurm_user);
  if (user.ok()) return user->uid;
  return Fail("SlurmUser={0} is no user of this host; run `useradd --system {0}`, or name another",
              config.slurm_user);
}

Result<Fd> ListenOnLoopback(const std::string& port_file) {
  const Result<std::string> noted = ReadFile(port_file, kMaxPortFileBytes);
  const Result<uint64_t> last = ParseUnsigned(noted.ok() ? Trim(*noted) : "", UINT16_MAX);
  Result<Fd> socket = ListenTcp("127.0.0.1", last.ok() ? static_cast<uint16_t>(*last) : 0);
  if (!socket.ok()) socket = ListenTcp("127.0.0.1", 0);
  RETURN_IF_ERROR(socket);
  RETURN_IF_ERROR(ReplaceFile(port_file, fmt::format("{}\n", LocalPort(socket->get())), 0644));
  return socket;
}

class Server {
 public:
  Server(IoLoop& loop, const ServerOptions& options, ServerConfig config,
         Authenticator& authenticator, Storage& storage)
      : loop_(loop),
        options_(options),
        config_(std::move(config)),
        authenticator_(authenticator),
        storage_(storage),
        controllers_(loop, storage, config_),
        commands_(loop, storage, controllers_,
                  {config_, geteuid(), DescriptorLimit(), [this] { return Reconfigure(); },
                   [this] { loop_.After(kFarewell, [this] { loop_.Stop(); }); }}),
        purges_(loop, storage, config_) {
    purges_.Begin();
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() { storage_.Stop(); }

  void Accept(std::unique_ptr<Channel> channel, Peer peer) {
    const uint64_t id = ++last_newcomer_;
    const Newcomer& newcomer = newcomers_[id] = {std::move(channel), std::move(peer)};
    newcomer.channel->Start({.on_frame = [this, id](std::string_view frame) { OnHello(id, frame); },
                             .on_closed = [this, id](const Error&) { newcomers_.erase(id); }});
  }

  Status Reconfigure() {
    ASSIGN_OR_RETURN(ServerConfig fresh, Load(options_));
    if (fresh.storage != config_.storage || fresh.port != config_.port ||
        fresh.slurm_user != config_.slurm_user)
      return Fail("DbdPort, SlurmUser and the Storage settings change only with a restart");
    RETURN_IF_ERROR(authenticator_.Reload(fresh.auth));
    config_ = std::move(fresh);
    FollowLogSettings(config_.files);
    LogInfo("read {} again", config_.path);
    for (const std::string& note : config_.notes) LogWarning("{}", note);
    purges_.Begin();
    return {};
  }

 private:
  struct Newcomer {
    std::unique_ptr<Channel> channel;
    Peer peer;
  };

  void OnHello(uint64_t id, std::string_view frame) {
    Hello hello;
    const bool understood = Decode(frame, hello).ok() && hello.protocol >= kOldestProtocolVersion;
    auto [channel, peer] = std::move(newcomers_.extract(id).mapped());
    Result<Caller> caller = CallerOf(peer, hello);
    if (understood && caller.ok() && hello.role == Hello::Role::kRelay)
      return commands_.Accept(std::move(channel), *std::move(caller));
    if (understood && !peer.user && hello.role == Hello::Role::kController)
      return controllers_.Accept(std::move(channel));
    const std::string why = !understood ? "its protocol is too old"
                            : peer.user ? fmt::format("{} is neither root nor slurmdbd's SlurmUser",
                                                      peer.user->owner.user)
                                        : "it is no controller";
    // Any user can cause this, so it is told to that user and kept out of the usual log.
    LogDebug("refusing {}: {}", peer.address, why);
    uplink::Send(uplink::Trouble{"it refuses this daemon: " + why},
                 [to = channel.get()](std::string_view piece) { to->Send(piece); });
  }

  IoLoop& loop_;
  const ServerOptions& options_;
  ServerConfig config_;
  Authenticator& authenticator_;
  Storage& storage_;
  Controllers controllers_;
  Commands commands_;
  Purges purges_;
  std::map<uint64_t, Newcomer> newcomers_;  // Whose Hello is still to be read.
  uint64_t last_newcomer_ = 0;
};

Status Serve(IoLoop& loop, const ServerOptions& options, const ServerConfig& config, uint32_t uid,
             const OnReady& on_ready) {
  for (const std::string& note : config.notes) LogWarning("{}", note);
  ASSIGN_OR_RETURN(const std::unique_ptr<Authenticator> authenticator,
                   Authenticator::Open(loop, config.auth));
  ASSIGN_OR_RETURN(Fd socket, options.port_file.empty() ? ListenTcp("", config.port)
                                                        : ListenOnLoopback(options.port_file));
  const uint16_t port = LocalPort(socket.get());
  RETURN_IF_ERROR(BecomeUser(uid));
  WarnIfMungeIsDown(config.auth);
  ASSIGN_OR_RETURN(const std::unique_ptr<Storage> storage, Storage::Open(config.storage));
  Server server(loop, options, config, *authenticator, *storage);
  const auto listener =
      authenticator->Serve(std::move(socket), [&](std::unique_ptr<Channel> channel, Peer peer) {
        server.Accept(std::move(channel), std::move(peer));
      });
  loop.OnSignal(SIGHUP, [&] {
    const ReloadNotice notice;
    if (const Status reloaded = server.Reconfigure(); !reloaded.ok())
      LogError("keeping the old configuration: {}", reloaded.error().message);
  });
  LogInfo("serving database {} on port {}",
          config.storage.file.empty() ? config.storage.database : config.storage.file, port);
  on_ready();
  loop.Run();
  return {};
}

}  // namespace
}  // namespace dbd

Status RunAccountingServer(const ServerOptions& options, const OnReady& on_ready) {
  ASSIGN_OR_RETURN(const ServerConfig config, dbd::Load(options));
  ASSIGN_OR_RETURN(const uint32_t uid, dbd::ChooseUser(config));
  return RunDaemon("slurmdbd", config.files, uid, !options.port_file.empty(),
                   [&](IoLoop& loop) { return dbd::Serve(loop, options, config, uid, on_ready); });
}

}  // namespace drover
