#include "agent/config_source.h"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <thread>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "config/auth_settings.h"
#include "config/client_config.h"
#include "config/config_files.h"
#include "daemon/authenticator.h"
#include "wire/messages.h"

namespace drover {
namespace {

using std::chrono::seconds;

constexpr uint16_t kUsualPort = 6817;
constexpr Duration kAnswerLimit = seconds(10);
constexpr Duration kRetryDelay = seconds(1);
// In the foreground it goes on for ever, since whatever started it would only start it again.
constexpr Duration kBackgroundPatience = seconds(30);
// Also how long a controller that vanishes without a word goes unnoticed.
constexpr Duration kLinkLifetime = seconds(25);

Result<Endpoint> ParseEndpoint(std::string_view text) {
  const bool bracketed = text.starts_with('[');
  const size_t end = bracketed ? text.find(']') : std::min(text.find(':'), text.size());
  if (end == std::string_view::npos || end == (bracketed ? 1 : 0))
    return Fail("{} is not HOST[:PORT]", Quoted(text));
  Endpoint endpoint{std::string(bracketed ? text.substr(1, end - 1) : text.substr(0, end)),
                    kUsualPort};
  const std::string_view rest = text.substr(bracketed ? end + 1 : end);
  if (rest.empty()) return endpoint;
  const Result<uint64_t> port = ParseUnsigned(rest.substr(1), UINT16_MAX);
  if (!rest.starts_with(':') || !port.ok() || *port == 0)
    return Fail("{} is not HOST[:PORT]", Quoted(text));
  endpoint.port = static_cast<uint16_t>(*port);
  return endpoint;
}

void Introduce(Channel& link, const Report& question) {
  link.Send(Encode(Hello{.protocol = kProtocolVersion, .role = Hello::Role::kAgent}));
  link.Send(Encode(question));
}

Result<Welcome> ReadAnswer(std::string_view frame) {
  Order order;
  RETURN_IF_ERROR(Decode(frame, order));
  if (auto* welcome = std::get_if<Welcome>(&order)) return std::move(*welcome);
  const auto* refusal = std::get_if<Refusal>(&order);
  return Fail("{}",
              refusal != nullptr ? refusal->reason : "the controller's answer makes no sense");
}

Error AsUnreachable(Error why) {
  if (why.code != ErrorCode::kDenied) why.code = ErrorCode::kUnreachable;
  return why;
}

}  // namespace

Result<std::vector<Endpoint>> ParseConfigServers(std::string_view text) {
  std::vector<Endpoint> endpoints;
  for (const std::string& item : SplitList(text)) {
    ASSIGN_OR_RETURN(endpoints.emplace_back(), ParseEndpoint(item));
  }
  if (endpoints.empty()) return Fail("name the controller's host");
  return endpoints;
}

ConfigSource::ConfigSource(std::string path, ConfigServer server, DaemonOptions options)
    : path_(std::move(path)), server_(std::move(server)), options_(std::move(options)) {
  if (!is_fetched()) return;
  path_ = JoinPath(server_.folder, "slurm.conf");
  std::string user = server_.auth.slurm_user;
  if (user.empty()) {
    const Result<ClientConfig> earlier = LoadClientConfig(path_);
    user = earlier.ok() && earlier->slurm_user != "root" ? earlier->slurm_user : "slurm";
  }
  SettleAuth(server_.auth, "/etc/slurm/slurm.conf", user);
}

Status ConfigSource::Fetch() const {
  if (!is_fetched()) return {};
  const auto began = std::chrono::steady_clock::now();
  for (std::string told;; std::this_thread::sleep_for(kRetryDelay)) {
    Status fetched = FetchOnce();
    if (fetched.ok() || fetched.error().code != ErrorCode::kUnreachable) return fetched;
    const std::string& why = fetched.error().message;
    if (access(path_.c_str(), R_OK) == 0) {
      LogWarning("{}; starting with the copy in {}", why, server_.folder);
      return {};
    }
    if (!options_.foreground && std::chrono::steady_clock::now() - began > kBackgroundPatience)
      return fetched;
    if (std::exchange(told, why) != why) LogWarning("{}; will keep trying", why);
  }
}

Status ConfigSource::FetchOnce() const {
  Error failure;
  for (const Endpoint& endpoint : server_.endpoints) {
    const Result<Welcome> answer = AskController(server_.auth, endpoint, FetchConfig());
    if (answer.ok() && answer->files) return Store(*answer->files);
    failure = answer.ok() ? Fail("it sent no files") : answer.error();
    failure.message = fmt::format("cannot fetch the configuration from {}, port {}: {}",
                                  endpoint.address, endpoint.port, failure.message);
    if (failure.code != ErrorCode::kUnreachable) break;
  }
  return failure;
}

Status ConfigSource::Store(const ConfigFiles& files) const {
  return StoreConfigFiles(files, server_.folder);
}

Result<ClusterConfig> ConfigSource::Load() const {
  ASSIGN_OR_RETURN(ClusterConfig config, LoadDaemonConfig(path_, options_));
  if (!is_fetched()) return config;
  // No key comes with the files, so the way in which they were fetched holds.
  config.auth.type = server_.auth.type;
  config.auth.key_file = server_.auth.key_file;
  if (!server_.auth.munge_socket.empty()) config.auth.munge_socket = server_.auth.munge_socket;
  return config;
}

std::string ConfigSource::DigestOf(const ClusterConfig& config) const {
  return is_fetched() ? config.files->digest : config.files->common_digest;
}

Result<Welcome> AskController(const AuthConfig& auth, const Endpoint& controller,
                              const Report& question) {
  const std::unique_ptr<IoLoop> loop = IoLoop::Create();
  ASSIGN_OR_RETURN(const std::unique_ptr<Authenticator> authenticator,
                   Authenticator::Open(*loop, auth));
  const Result<std::unique_ptr<Channel>> link = authenticator->Dial(controller);
  if (!link.ok()) return AsUnreachable(link.error());
  std::optional<Result<Welcome>> answer;
  const auto end = [&](Result<Welcome> outcome) {
    if (!answer) answer = std::move(outcome);
    loop->Stop();
  };
  (*link)->Start({.on_frame = [&](std::string_view frame) { end(ReadAnswer(frame)); },
                  .on_closed = [&](const Error& why) { end(AsUnreachable(why)); }});
  Introduce(**link, question);
  loop->After(kAnswerLimit, [&] { end(Fail(ErrorCode::kUnreachable, "it does not answer")); });
  loop->Run();
  return *std::move(answer);
}

ConfigFollower::ConfigFollower(Loop& loop, Handlers handlers)
    : loop_(loop), handlers_(std::move(handlers)) {
  DialAfter({});
}

void ConfigFollower::Dial() {
  link_.reset();
  Result<std::unique_ptr<Channel>> link = handlers_.dial();
  DialAfter(link.ok() ? kLinkLifetime : kRetryDelay);
  if (!link.ok()) return;
  link_ = *std::move(link);
  link_->Start({.on_frame = [this](std::string_view frame) { OnFrame(frame); },
                .on_closed = [this](const Error&) { DialAfter(kRetryDelay); }});
  Introduce(*link_, FetchConfig{handlers_.digest()});
}

void ConfigFollower::OnFrame(std::string_view frame) {
  const Result<Welcome> answer = ReadAnswer(frame);
  if (!answer.ok()) return LogError("keeping the old configuration: {}", answer.error().message);
  if (answer->files) handlers_.on_files(*answer->files);
}

void ConfigFollower::DialAfter(Duration delay) {
  loop_.Cancel(timer_);
  timer_ = loop_.After(delay, [this] { Dial(); });
}

}  // namespace drover
