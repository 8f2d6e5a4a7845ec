#include "dashboard/routes.h"

#include <algorithm>

#include "base/text.h"
#include "dashboard/pages.h"
#include "dashboard/site_files.h"

namespace drover::dashboard {
namespace {

// How soon a change of key, role or PrivateData reaches someone who has signed in.
constexpr Duration kSignInCheckedFor = std::chrono::seconds(10);
constexpr Duration kControllerPatience = std::chrono::seconds(8);

using PageSource = Result<std::string> (*)(const Viewer& viewer);

HttpPairs GuardingHeaders(std::string cache_control) {
  // With Trusted Types and no policy, no script can turn text into markup at all.
  return {{"Content-Security-Policy",
           "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
           "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
           "require-trusted-types-for 'script'; trusted-types 'none'"},
          {"Cross-Origin-Resource-Policy", "same-origin"},
          {"Referrer-Policy", "no-referrer"},
          {"X-Content-Type-Options", "nosniff"},
          {"Cache-Control", std::move(cache_control)}};
}

Status ServeSiteFile(WebVisit& visit, std::string_view name) {
  const std::span<const SiteFile> files = SiteFiles();
  const auto file = std::ranges::find(files, name, &SiteFile::name);
  if (file == files.end()) return Fail(ErrorCode::kNotFound, "there is no file {}", Quoted(name));
  const std::string_view type = name.ends_with(".js")    ? "text/javascript; charset=utf-8"
                                : name.ends_with(".css") ? "text/css; charset=utf-8"
                                : name.ends_with(".svg") ? "image/svg+xml"
                                                         : "text/html; charset=utf-8";
  const std::string tag = fmt::format("\"{}\"", file->digest);
  HttpPairs headers = GuardingHeaders("no-cache");
  headers.emplace_back("ETag", tag);
  const bool known = visit.http.head().Header("if-none-match") == tag;
  visit.http.Respond(known ? 304 : 200, type, known ? "" : file->text, headers);
  return {};
}

void SendPageData(WebVisit& visit, int status, const std::string& json, HttpPairs more = {}) {
  HttpPairs headers = GuardingHeaders("no-store");
  headers.insert(headers.end(), more.begin(), more.end());
  // A browser's own clock may be wrong.
  headers.emplace_back("X-Drover-Time", std::to_string(WallClockNow().time_since_epoch().count()));
  visit.http.Respond(status, "application/json", json, headers);
}

// Several gateways on one host must not overwrite each other's.
std::string SignInCookie(const HttpHead& head) {
  const std::string_view host = head.Header("host").value_or("");
  const Result<uint64_t> port = ParseUnsigned(host.substr(host.rfind(':') + 1), UINT16_MAX);
  return fmt::format("drover-{}", port.ok() ? *port : 0);
}

HttpPairs CookieHeader(const HttpHead& head, std::string_view id, Duration life) {
  const bool secure = head.secure || head.Header("x-forwarded-proto") == "https";
  return {{"Set-Cookie",
           fmt::format("{}={}; Max-Age={}; HttpOnly; SameSite=Strict{}", SignInCookie(head), id,
                       life / std::chrono::seconds(1), secure ? "; Secure" : "")}};
}

Status BeginSignIn(WebVisit& visit, Commons& commons) {
  const Time now = WallClockNow();
  const SignIn added = commons.sign_ins.Add(visit.bearer, visit.caller, now);
  const Duration life =
      IsSet(visit.caller.expires) ? visit.caller.expires - now : std::chrono::days(1);
  SendPageData(visit, 200, PageData().Put("proof", added.proof).Finish(),
               CookieHeader(visit.http.head(), added.id, life));
  return {};
}

// Also has later calls to the controller made as that user.
Result<SignIn> CheckSignIn(WebVisit& visit, Commons& commons) {
  const HttpHead& head = visit.http.head();
  const Time now = WallClockNow();
  std::optional<SignIn> known =
      commons.sign_ins.Find(head.Cookie(SignInCookie(head)).value_or(""),
                            head.Header("x-drover-proof").value_or(""), now);
  if (!known) return Fail(ErrorCode::kUnauthenticated, "sign in with a link from `drover web`");
  visit.controller.SetBearer(known->bearer);
  visit.controller.SetPatience(kControllerPatience);
  if (std::chrono::abs(now - known->checked) < kSignInCheckedFor) return *known;
  Result<CallerFacts> caller = visit.controller.Call(DescribeCaller{});
  if (!caller.ok() && caller.error().code == ErrorCode::kDenied) {
    commons.sign_ins.Remove(known->id);
    return Error{ErrorCode::kUnauthenticated, caller.error().message};
  }
  ASSIGN_OR_RETURN(known->caller, std::move(caller));
  ASSIGN_OR_RETURN(known->cluster, visit.controller.Call(GetClusterInfo{}));
  known->checked = now;
  commons.sign_ins.Update(*known);
  return *known;
}

Result<std::string> SignInData(const Viewer& viewer) {
  const SignIn& sign_in = viewer.sign_in;
  PageData data;
  data.Put("user", sign_in.caller.owner.user).Put("cluster", sign_in.cluster.cluster_name);
  data.Put("hidesJobs", sign_in.cluster.hides_jobs).Put("hidesNodes", sign_in.cluster.hides_nodes);
  return data.Finish();
}

Result<std::string> EndSignIn(const Viewer& viewer) {
  viewer.commons.sign_ins.Remove(viewer.sign_in.id);
  return PageData().Finish();
}

int PageStatusOf(ErrorCode code) {
  switch (code) {
    case ErrorCode::kUsage:
      return 400;
    case ErrorCode::kUnauthenticated:
      return 401;
    case ErrorCode::kDenied:
      return 403;
    case ErrorCode::kNotFound:
    case ErrorCode::kNoSuchJob:
      return 404;
    case ErrorCode::kBusy:
    case ErrorCode::kUnreachable:
    case ErrorCode::kTimedOut:
    case ErrorCode::kInterrupted:
      return 503;
    default:
      return 409;
  }
}

Result<std::string> MakePageData(WebVisit& visit, Commons& commons, PageSource source) {
  ASSIGN_OR_RETURN(const SignIn sign_in, CheckSignIn(visit, commons));
  const std::shared_ptr<void> place = commons.doorkeeper.Admit(sign_in.caller.owner.uid);
  if (!place) return Fail(ErrorCode::kBusy, "you have too many requests under way");
  return source({visit, sign_in, commons});
}

Status ServePageData(WebVisit& visit, Commons& commons, PageSource source) {
  const Result<std::string> json = MakePageData(visit, commons, source);
  if (json.ok()) {
    SendPageData(visit, 200, *json);
  } else {
    SendPageData(visit, PageStatusOf(json.error().code),
                 PageData().Put("problem", json.error().message).Finish());
  }
  return {};
}

std::vector<WebRoute> AllRoutes() {
  using Access = WebRoute::Access;
  const auto commons = std::make_shared<Commons>();
  // To the gateway it is open, since it checks a sign-in and not a token.
  const auto signed_in = [&](std::string method, std::string pattern, PageSource source) {
    return WebRoute{std::move(method), std::move(pattern), Access::kOpen,
                    [=](WebVisit& visit) { return ServePageData(visit, *commons, source); }};
  };
  return {
      {"GET", "/", Access::kOpen,
       [](WebVisit& visit) { return ServeSiteFile(visit, "index.html"); }},
      {"GET", "/ui/files/{name*}", Access::kOpen,
       [](WebVisit& visit) { return ServeSiteFile(visit, visit.captures.at("name")); }},
      {"POST", "/ui/v1/sign-in", Access::kToken,
       [commons](WebVisit& visit) { return BeginSignIn(visit, *commons); }},
      signed_in("GET", "/ui/v1/sign-in", SignInData),
      signed_in("DELETE", "/ui/v1/sign-in", EndSignIn),
      signed_in("GET", "/ui/v1/overview", OverviewData),
      signed_in("GET", "/ui/v1/trend", TrendData),
      signed_in("GET", "/ui/v1/queue", QueueData),
      signed_in("GET", "/ui/v1/nodes", NodesData),
      signed_in("GET", "/ui/v1/nodes/{name}", NodeData),
      signed_in("GET", "/ui/v1/nodes/{name}/why", NodeExplanationData),
      signed_in("GET", "/ui/v1/timeline", TimelineData),
      signed_in("GET", "/ui/v1/jobs/{job}", JobData),
      signed_in("GET", "/ui/v1/jobs/{job}/why", JobExplanationData),
      signed_in("GET", "/ui/v1/jobs/{job}/efficiency", EfficiencyData),
      signed_in("GET", "/ui/v1/jobs/{job}/output", OutputData),
      signed_in("POST", "/ui/v1/jobs/{job}/{action}", ActOnJob),
      signed_in("GET", "/ui/v1/usage", UsageData),
  };
}

}  // namespace
}  // namespace drover::dashboard

namespace drover {

std::vector<WebRoute> DashboardRoutes() { return dashboard::AllRoutes(); }

}  // namespace drover
