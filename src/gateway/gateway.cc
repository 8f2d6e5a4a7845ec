#include "gateway/gateway.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "gateway/body_budget.h"
#include "gateway/doorkeeper.h"
#include "gateway/endpoint.h"
#include "gateway/response.h"

namespace drover {
namespace {

using Captures = decltype(WebVisit::captures);

constexpr Duration kLongestWaitForBodyRoom = std::chrono::seconds(5);

// Slashes at the end, or doubled, make no difference.
std::vector<std::string> SegmentsOf(std::string_view path) {
  std::vector<std::string> segments = Split(path, '/');
  std::erase(segments, std::string());
  return segments;
}

std::optional<Captures> MatchPattern(const std::vector<std::string>& pattern,
                                     const std::vector<std::string>& path) {
  Captures captures;
  auto next = path.begin();
  for (const std::string& part : pattern) {
    if (part.ends_with("*}")) {
      captures[part.substr(1, part.size() - 3)] = Join({next, path.end()}, "/");
      return captures;
    }
    if (next == path.end()) return std::nullopt;
    if (part.starts_with('{')) {
      captures[part.substr(1, part.size() - 2)] = *next;
    } else if (part != *next) {
      return std::nullopt;
    }
    ++next;
  }
  if (next != path.end()) return std::nullopt;
  return captures;
}

class RunningGateway final : public Gateway {
 public:
  RunningGateway(Options options, std::vector<std::unique_ptr<HttpServer>> servers)
      : options_(std::move(options)), servers_(std::move(servers)) {
    for (const std::vector<WebRoute>& group : {ApiRoutes(options_), options_.routes}) {
      for (const WebRoute& route : group) routes_.push_back({route, SegmentsOf(route.pattern)});
    }
  }

  void Serve() override {
    for (const std::unique_ptr<HttpServer>& server : servers_)
      server->Serve([this](HttpExchange& exchange) { Handle(exchange); });
  }

  uint16_t port(size_t listener) const override { return servers_.at(listener)->port(); }

  Status ReloadCertificates() override {
    for (const std::unique_ptr<HttpServer>& server : servers_)
      RETURN_IF_ERROR(server->ReloadCertificate());
    return {};
  }

 private:
  struct Mounted {
    WebRoute route;
    std::vector<std::string> pattern;
  };

  Client ClientFor(const HttpExchange& exchange) const {
    Client client(options_.cluster);
    client.InterruptOn(exchange.abort_fd());
    return client;
  }

  void Handle(HttpExchange& exchange) {
    Client controller = ClientFor(exchange);
    WebVisit visit{.http = exchange,
                   .controller = controller,
                   .identify =
                       [&](const Bearer& bearer) {
                         Client checker = ClientFor(exchange);
                         return doorkeeper_.Identify(checker, bearer);
                       },
                   .indents_json = options_.indents_json};
    const Status served = Dispatch(visit);
    if (!served.ok()) SendError(visit, served.error(), HttpStatusOf(served.error()));
    // Without the query, which may hold a secret.
    LogDebug("{} {} from {} ({}): {}", exchange.head().method, exchange.head().path,
             exchange.head().peer, visit.caller.owner.user,
             served.ok() ? "served" : served.error().message.c_str());
  }

  Status Dispatch(WebVisit& visit) {
    const HttpHead& head = visit.http.head();
    const std::vector<std::string> path = SegmentsOf(head.path);
    std::vector<std::string> other_methods;
    for (const Mounted& mounted : routes_) {
      std::optional<Captures> captures = MatchPattern(mounted.pattern, path);
      if (!captures) continue;
      if (mounted.route.method != head.method) {
        if (!IsListed(other_methods, mounted.route.method))
          other_methods.push_back(mounted.route.method);
        continue;
      }
      visit.captures = *std::move(captures);
      return Enter(mounted.route, visit);
    }
    if (other_methods.empty()) {
      return Fail(ErrorCode::kNotFound, "There is no {}; /openapi.json lists what there is",
                  Quoted(head.path));
    }
    SendError(visit, Fail("{} is not supported for {}", Quoted(head.method), Quoted(head.path)),
              405, {{"Allow", Join(other_methods, ", ")}});
    return {};
  }

  Status Enter(const WebRoute& route, WebVisit& visit) {
    if (route.access == WebRoute::Access::kOpen) return route.serve(visit);
    ASSIGN_OR_RETURN(visit.bearer, BearerOf(visit.http.head()));
    ASSIGN_OR_RETURN(visit.caller, doorkeeper_.Identify(visit.controller, visit.bearer));
    const uint32_t uid = visit.caller.owner.uid;
    const std::shared_ptr<void> place = doorkeeper_.Admit(uid);
    if (!place) {
      return PutOff(visit,
                    Fail("a user may have {} requests under way", Doorkeeper::kMaxRequestsOfUser));
    }
    const std::shared_ptr<void> room = body_budget_.Take(
        uid, MemoryForBody(LongestBodyOf(visit.http.head())), kLongestWaitForBodyRoom);
    if (!room) return PutOff(visit, Fail("too many large requests are under way"));
    return route.serve(visit);
  }

  static Status PutOff(WebVisit& visit, const Error& why) {
    SendError(visit, why, 429, {{"Retry-After", "1"}});
    return {};
  }

  const Options options_;
  std::vector<Mounted> routes_;
  Doorkeeper doorkeeper_;
  BodyBudget body_budget_;
  std::vector<std::unique_ptr<HttpServer>> servers_;  // Last, since their threads use the rest.
};

}  // namespace

Result<std::unique_ptr<Gateway>> Gateway::Open(Options options) {
  std::vector<std::unique_ptr<HttpServer>> servers;
  for (const HttpServer::Options& listener : options.listeners) {
    ASSIGN_OR_RETURN(servers.emplace_back(), HttpServer::Listen(listener));
  }
  return std::unique_ptr<Gateway>(
      std::make_unique<RunningGateway>(std::move(options), std::move(servers)));
}

}  // namespace drover
