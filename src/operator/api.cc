#include "operator/api.h"

#include "base/files.h"
#include "base/text.h"

namespace drover::kube {
namespace {

constexpr size_t kMaxTokenBytes = size_t{64} << 10;
constexpr size_t kMaxEventBytes = size_t{16} << 20;
// The server sends a bookmark about once a minute. If it doesn't, the watch is only resumed early.
constexpr Duration kWatchSilence = std::chrono::seconds(90);

ErrorCode CodeOfHttpStatus(int status) {
  if (status == 404 || status == 410) return ErrorCode::kNotFound;
  if (status == 401 || status == 403) return ErrorCode::kDenied;
  return status == 409 ? ErrorCode::kBusy : ErrorCode::kFailed;
}

std::string PathOfObject(const Kind& kind, const Json& object) {
  return PathOf(kind, NamespaceOf(object), NameOf(object));
}

Status UnlessGone(const Result<Json>& outcome) {
  if (outcome.ok()) return {};
  const ErrorCode code = outcome.error().code;
  return code == ErrorCode::kNotFound || code == ErrorCode::kBusy ? Status() : outcome.error();
}

}  // namespace

std::string PathOf(const Kind& kind, std::string_view space, std::string_view name) {
  std::string path =
      fmt::format("/{}/{}", kind.api_version == "v1" ? "api" : "apis", kind.api_version);
  if (kind.namespaced && !space.empty())
    path += fmt::format("/namespaces/{}", PercentEncoded(space));
  path += fmt::format("/{}", kind.plural);
  return name.empty() ? path : fmt::format("{}/{}", path, PercentEncoded(name));
}

Json NewObject(const Kind& kind, const std::string& space, const std::string& name) {
  return {{"apiVersion", kind.api_version},
          {"kind", kind.name},
          {"metadata", {{"name", name}, {"namespace", space}}}};
}

Result<Api> Api::Open(ApiAccess access) {
  ASSIGN_OR_RETURN(auto http, HttpClient::Make({.authority_file = access.authority_file}));
  return Api(std::move(access), std::move(http));
}

Result<Json> Api::Get(const std::string& path) { return Send("GET", path, Json()); }

Result<Json> Api::Create(const Kind& kind, const Json& object) {
  return Send("POST", PathOf(kind, NamespaceOf(object)) + "?fieldValidation=Strict", object);
}

Result<Json> Api::Replace(const Kind& kind, const Json& object) {
  return Send("PUT", PathOfObject(kind, object), object);
}

Result<Json> Api::Apply(const Kind& kind, const Json& object, std::string_view subresource) {
  return Send("PATCH",
              fmt::format("{}{}{}?fieldManager=drover-operator&force=true",
                          PathOfObject(kind, object), subresource.empty() ? "" : "/", subresource),
              object, "application/apply-patch+yaml");
}

Status Api::Merge(const Kind& kind, const Json& object, Json patch) {
  patch["metadata"]["uid"] = UidOf(object);
  return UnlessGone(
      Send("PATCH", PathOfObject(kind, object), patch, "application/merge-patch+json"));
}

Status Api::Delete(const Kind& kind, const Json& object) {
  const Json options = {{"preconditions", {{"uid", UidOf(object)}}},
                        {"propagationPolicy", "Background"}};
  return UnlessGone(Send("DELETE", PathOfObject(kind, object), options));
}

Status Api::Watch(const std::string& path, const std::function<bool(Json event)>& on_event) {
  ASSIGN_OR_RETURN(HttpClient::Call call, Prepare("GET", path));
  call.timeout = kUnlimited;
  call.silence_timeout = kWatchSilence;
  std::string unread;
  const Result<HttpClient::Answer> answer = http_->Stream(call, [&](std::string_view bytes) {
    for (size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos;) {
      unread += bytes.substr(0, end);
      bytes.remove_prefix(end + 1);
      if (!on_event(ParseJson(std::exchange(unread, {})))) return false;
    }
    unread += bytes;
    return unread.size() <= kMaxEventBytes;
  });
  if (unread.size() > kMaxEventBytes)
    return Fail("an event is larger than {} bytes", kMaxEventBytes);
  return !answer.ok() && answer.error().code == ErrorCode::kTimedOut ? Status() : Judge(answer);
}

Result<HttpClient::Call> Api::Prepare(const std::string& method, const std::string& path) const {
  const Result<std::string> token = ReadFile(access_.token_file, kMaxTokenBytes);
  if (!token.ok()) return Fail("there is no token for the API server: {}", token.error().message);
  ++access_.counters->requests;
  return HttpClient::Call{.method = method,
                          .url = access_.server + path,
                          .headers = {{"Authorization", fmt::format("Bearer {}", Trim(*token))},
                                      {"Accept", "application/json"},
                                      {"User-Agent", "drover-operator"}},
                          .timeout = access_.timeout};
}

Result<Json> Api::Send(const std::string& method, const std::string& path, const Json& body,
                       const std::string& content_type) {
  ASSIGN_OR_RETURN(HttpClient::Call call, Prepare(method, path));
  if (!body.is_null()) {
    call.body = JsonText(body);
    call.headers.emplace_back("Content-Type", content_type);
  }
  const Result<HttpClient::Answer> answer = http_->Send(call);
  RETURN_IF_ERROR(Judge(answer));
  Json object = ParseJson(answer->body);
  if (!object.is_object())
    return Fail("the API server's answer to {} {} is not JSON", method, path);
  return object;
}

Status Api::Judge(const Result<HttpClient::Answer>& answer) const {
  if (answer.ok() && answer->status / 100 == 2) return {};
  const ErrorCode code = answer.ok() ? CodeOfHttpStatus(answer->status) : answer.error().code;
  if (code != ErrorCode::kNotFound && code != ErrorCode::kBusy) ++access_.counters->failures;
  if (!answer.ok()) return answer.error();
  const std::string message = TextAt(ParseJson(answer->body), {"message"});
  if (message.empty()) return Fail(code, "the API server answered with status {}", answer->status);
  return Error{code, message};
}

}  // namespace drover::kube
