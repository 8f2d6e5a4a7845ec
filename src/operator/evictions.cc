#include "operator/evictions.h"

#include <openssl/crypto.h>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "operator/pod_templates.h"

namespace drover::kube {
namespace {

constexpr size_t kLeastWebhookTokenBytes = 16;
constexpr size_t kMaxWebhookTokenBytes = 256;
constexpr HttpLimits kWebhookLimits = {.connections = 256, .body_bytes = size_t{1} << 20};
// Less than the API server waits for the webhook.
constexpr Duration kMarkingTimeout = std::chrono::seconds(4);

// Null unless the request is in earnest, and about a worker that has yet to be marked.
Object WorkerToMark(const World& world, const Json& request) {
  // kubectl drain says that it is a dry run only inside the Eviction.
  const Json& options = At(request, {"object", "deleteOptions"});
  if (TextAt(request, {"subResource"}) != "eviction" || FlagAt(request, {"dryRun"}) ||
      !At(options, {"dryRun"}).empty())
    return nullptr;
  Object pod = world[kPods].Find(TextAt(request, {"namespace"}), TextAt(request, {"name"}));
  if (!pod || LabelOf(*pod, kRoleLabel) != "worker" || IsBeingDeleted(*pod) ||
      !AnnotationOf(*pod, kEvictedAnnotation).empty())
    return nullptr;
  const std::string meant = TextAt(options, {"preconditions", "uid"});
  return meant.empty() || meant == UidOf(*pod) ? pod : nullptr;
}

Status MarkEvicted(const World& world, const Json& pod) {
  ApiAccess access = world.access;
  access.timeout = kMarkingTimeout;
  ASSIGN_OR_RETURN(Api api, Api::Open(std::move(access)));
  Json patch;
  patch["metadata"]["annotations"][kEvictedAnnotation] = Timestamp(WallClockNow());
  return api.Merge(kPods, pod, std::move(patch));
}

}  // namespace

void AnswerEviction(const World& world, std::string_view token, HttpExchange& exchange) {
  const std::string& path = exchange.head().path;
  if (exchange.head().method != "POST" || path.size() != token.size() + 1 ||
      CRYPTO_memcmp(path.data() + 1, token.data(), token.size()) != 0)
    return exchange.Respond(404, "text/plain", "this port is for the API server\n");
  const Result<std::string> body = exchange.ReadBody();
  if (!body.ok()) return;
  const Json review = ParseJson(*body);
  const std::string uid = TextAt(review, {"request", "uid"});
  if (uid.empty()) return exchange.Respond(400, "text/plain", "this is no AdmissionReview\n");
  Json response = {{"uid", uid}, {"allowed", true}};
  if (const Object pod = WorkerToMark(world, At(review, {"request"}))) {
    if (const Status marked = MarkEvicted(world, *pod); !marked.ok()) {
      const std::string warning =
          fmt::format("pod {} is not drained: {}", NameOf(*pod), marked.error().message);
      LogWarning("{}", warning);
      response["warnings"].push_back(warning);
    }
  }
  exchange.Respond(200, "application/json",
                   JsonText({{"apiVersion", "admission.k8s.io/v1"},
                             {"kind", "AdmissionReview"},
                             {"response", std::move(response)}}));
}

Result<std::unique_ptr<HttpServer>> ServeEvictions(const World& world,
                                                   const WebhookOptions& options) {
  const std::string token_file = JoinPath(options.folder, "token");
  ASSIGN_OR_RETURN(const std::string text, ReadFile(token_file, kMaxWebhookTokenBytes));
  const std::string token(Trim(text));
  if (token.size() < kLeastWebhookTokenBytes)
    return Fail("{} must have at least {} characters", token_file, kLeastWebhookTokenBytes);
  ASSIGN_OR_RETURN(std::unique_ptr<HttpServer> server,
                   HttpServer::Listen({.address = options.address,
                                       .port = options.port,
                                       .certificate_file = JoinPath(options.folder, "tls.crt"),
                                       .key_file = JoinPath(options.folder, "tls.key"),
                                       .limits = kWebhookLimits}));
  server->Serve(
      [&world, token](HttpExchange& exchange) { AnswerEviction(world, token, exchange); });
  return server;
}

}  // namespace drover::kube
