// The command line of slurmrestd.
#include <grp.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/log.h"
#include "base/text.h"
#include "base/users.h"
#include "base/version.h"
#include "cli/drover/commands.h"
#include "daemon/notify.h"
#include "daemon/process.h"
#include "dashboard/routes.h"
#include "gateway/gateway.h"

namespace drover {
namespace {

constexpr uint16_t kRestPort = 6820;

struct RestFlags {
  Gateway::Options gateway;
  HttpServer::Options listener;  // What all have in common.
  std::string config_path;
  std::string addresses;
  std::optional<uint32_t> uid;
  std::optional<uint32_t> gid;
  bool verbose = false;
};

// For the options that choose among Slurm's plugins, of which Drover has one of each kind.
Status RequirePlugins(std::string_view value, const std::vector<std::string>& own) {
  for (const std::string& name : SplitList(value)) {
    if (!IsListed(own, name.substr(name.rfind('/') + 1)))
      return Fail("{} is not supported; there is only {}", Quoted(name), Join(own, ", "));
  }
  return {};
}

Status SetSpecifications(RestFlags& flags, std::string_view value) {
  if (SplitList(value).empty()) return Fail("the list is empty");
  RETURN_IF_ERROR(RequirePlugins(value, {"slurmctld", "slurmdbd"}));
  flags.gateway.serves_slurm = value.find("slurmctld") != std::string_view::npos;
  flags.gateway.serves_slurmdb = value.find("slurmdbd") != std::string_view::npos;
  return {};
}

constexpr Option<RestFlags> kRestOptions[] = {
    {{"auth", 'a', "PLUGINS", "Only rest_auth/jwt", "SLURMRESTD_AUTH_TYPES"},
     [](RestFlags&, std::string_view value) { return RequirePlugins(value, {"jwt"}); }},
    {{"config", 'f', "FILE", "Read this slurm.conf"},
     [](RestFlags& s, std::string_view value) -> Status {
       s.config_path = value;
       return {};
     }},
    {{"data-parser", 'd', "PLUGINS", "Only v0.0.43", "SLURMRESTD_DATA_PARSER_PLUGINS"},
     [](RestFlags&, std::string_view value) { return RequirePlugins(value, {"v0.0.43"}); }},
    {{"group", 'g', "GROUP", "Change to this group once listening"},
     [](RestFlags& s, std::string_view value) -> Status {
       ASSIGN_OR_RETURN(s.gid, ParseGid(value));
       return {};
     }},
    {{"json", 0, "compact|pretty", "How answers are laid out. Compact by default",
      "SLURMRESTD_JSON"},
     [](RestFlags& s, std::string_view value) -> Status {
       s.gateway.indents_json = EqualsIgnoreCase(value, "pretty");
       return RequirePlugins(ToLower(value), {"compact", "pretty"});
     }},
    {{"listen", 0, "ADDRESSES", "As the arguments, which replace it", "SLURMRESTD_LISTEN"},
     [](RestFlags& s, std::string_view value) -> Status {
       s.addresses = value;
       return {};
     }},
    {{"max-connections", 0, "N", "The most connections to each address. 1024 by default",
      "SLURMRESTD_MAX_CONNECTIONS"},
     [](RestFlags& s, std::string_view value) -> Status {
       ASSIGN_OR_RETURN(const int64_t count, ParseSigned(value, 1, UINT16_MAX));
       s.listener.limits.connections = static_cast<size_t>(count);
       return {};
     }},
    {{"open-metrics", 0, "", "Serve /metrics without a token", "SLURMRESTD_OPEN_METRICS"},
     [](RestFlags& s, std::string_view) -> Status {
       s.gateway.open_metrics = true;
       return {};
     }},
    {{"specs", 's', "PLUGINS", "Serve only these of slurmctld and slurmdbd",
      "SLURMRESTD_OPENAPI_PLUGINS"},
     SetSpecifications},
    {{"tls-cert", 0, "FILE", "Speak TLS, with this chain of certificates in PEM",
      "SLURMRESTD_TLS_CERT"},
     [](RestFlags& s, std::string_view value) -> Status {
       s.listener.certificate_file = value;
       return {};
     }},
    {{"tls-key", 0, "FILE", "The certificate's key, in PEM", "SLURMRESTD_TLS_KEY"},
     [](RestFlags& s, std::string_view value) -> Status {
       s.listener.key_file = value;
       return {};
     }},
    {{"user", 'u', "USER", "Change to this user once listening"},
     [](RestFlags& s, std::string_view value) -> Status {
       ASSIGN_OR_RETURN(s.uid, ParseUid(value));
       return {};
     }},
    {{"verbose", 'v', "", "Log each request"},
     [](RestFlags& s, std::string_view) -> Status {
       s.verbose = true;
       return {};
     }},
    {{"threads", 't', "N", "Each connection has a thread", "", Support::kHarmless}},
    {{"generate-openapi-spec", 0, "", "fetch /openapi.json instead", "", Support::kRefused}},
};

// HOST:PORT, [IPV6]:PORT, :PORT or unix:PATH.
Result<HttpServer::Options> ListenerAt(const std::string& text, HttpServer::Options listener) {
  if (text.starts_with("unix:") && text.size() > 5) {
    return HttpServer::Options{.unix_path = text.substr(5), .limits = listener.limits};
  }
  const size_t colon = text.rfind(':');
  const Result<uint64_t> port = ParseUnsigned(text.substr(colon + 1), UINT16_MAX);
  if (colon == std::string::npos || !port.ok())
    return Fail(ErrorCode::kUsage, "{} is not HOST:PORT, :PORT or unix:PATH", Quoted(text));
  const bool bracketed = text.starts_with('[') && colon >= 2 && text[colon - 1] == ']';
  listener.address = bracketed ? text.substr(1, colon - 2) : text.substr(0, colon);
  listener.port = static_cast<uint16_t>(*port);
  return listener;
}

// With a group, it keeps no other; with only a user, it has all of that user's.
Status ChangeIdentity(const RestFlags& flags) {
  const uint32_t uid = flags.uid.value_or(geteuid());
  if (!flags.gid && uid == geteuid()) return {};
  std::vector<uint32_t> groups = {flags.gid.value_or(0)};
  uint32_t gid = groups.front();
  if (!flags.gid) {
    ASSIGN_OR_RETURN(const UserEntry user, FindUser(uid));
    gid = user.gid;
    groups = GroupsOf(user.name, gid);
  }
  if ((geteuid() == 0 && setgroups(groups.size(), groups.data()) != 0) || setgid(gid) != 0 ||
      setuid(uid) != 0)
    return SystemError("cannot change to user {} and group {}", UserName(uid), GroupName(gid));
  return {};
}

void LogListener(const HttpServer::Options& listener, uint16_t port) {
  const std::string& host = listener.address;
  if (!listener.unix_path.empty()) return LogInfo("listening on unix:{}", listener.unix_path);
  const bool secure = !listener.certificate_file.empty();
  LogInfo("listening on {}://{}:{}", secure ? "https" : "http",
          host.empty() || host.find(':') != std::string::npos
              ? fmt::format("[{}]", host.empty() ? "::" : host.c_str())
              : host,
          port);
  if (!secure && !host.starts_with("127.") && host != "::1" && host != "localhost")
    LogWarning("tokens will cross the network in the clear; give --tls-cert and --tls-key");
}

Status ServeRest(const RestFlags& flags) {
  if (flags.verbose) SetLogLevel(LogLevel::kDebug);
  RaiseDescriptorLimit();
  ClaimNotifySocket();
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const std::unique_ptr<IoLoop> loop = IoLoop::Create();
  ASSIGN_OR_RETURN(const std::unique_ptr<Gateway> gateway, Gateway::Open(flags.gateway));
  RETURN_IF_ERROR(ChangeIdentity(flags));
  for (const int signal : {SIGTERM, SIGINT}) loop->OnSignal(signal, [&] { loop->Stop(); });
  loop->OnSignal(SIGHUP, [&] {
    const ReloadNotice notice;
    const Status reloaded = gateway->ReloadCertificates();
    reloaded.ok() ? LogInfo("read the certificate again")
                  : LogError("keeping the old certificate: {}", reloaded.error().message);
  });
  LogInfo("slurmrestd of Drover {} is starting", DroverVersion());
  if (geteuid() == 0) LogWarning("running as root, though no privilege is needed; give -u USER");
  gateway->Serve();
  for (size_t i = 0; i < flags.gateway.listeners.size(); ++i)
    LogListener(flags.gateway.listeners[i], gateway->port(i));
  NotifyReady();
  loop->Run();
  NotifyStopping();
  return {};
}

Status RunRest(const Arguments& arguments) {
  RestFlags flags;
  ASSIGN_OR_RETURN(Arguments addresses, ReadOptions<RestFlags>(kSlurmrestd, kRestOptions, arguments,
                                                               Operands::kMixWithOptions, flags));
  if (addresses.empty()) addresses = SplitList(flags.addresses);
  if (addresses.empty()) addresses.push_back(fmt::format("127.0.0.1:{}", kRestPort));
  for (const std::string& address : addresses) {
    ASSIGN_OR_RETURN(flags.gateway.listeners.emplace_back(), ListenerAt(address, flags.listener));
  }
  if (flags.config_path.empty()) {
    ASSIGN_OR_RETURN(flags.config_path, FindConfigFile());
  }
  ASSIGN_OR_RETURN(flags.gateway.cluster, LoadClientConfig(flags.config_path));
  flags.gateway.routes = DashboardRoutes();
  return ServeRest(flags);
}

}  // namespace

const Command kSlurmrestd = {
    .name = "slurmrestd",
    .synopsis = "[OPTION...] [HOST:PORT|:PORT|unix:PATH]...",
    .summary =
        "Serves Slurm's REST API, the cluster's events, metrics for Prometheus and the dashboard",
    .details =
        "It listens on 127.0.0.1:6820 unless told otherwise, stays in the foreground, and logs to "
        "standard error. It needs no privilege and holds no key: each request is made with its "
        "caller's token, from `scontrol token`.\n\n"
        "SIGHUP reads the certificate again, and SIGTERM stops it.",
    .options = [] { return SpecsOf<RestFlags>(kRestOptions); },
    .run = [](const Arguments& arguments) { return ExitStatusOf(kSlurmrestd, RunRest(arguments)); },
};

}  // namespace drover
