// /health and /metrics.
#include <memory>

#include "gateway/endpoint.h"
#include "gateway/metrics_text.h"
#include "gateway/recent.h"

namespace drover {
namespace {

// However often strangers ask, the controller is asked no more often than this.
constexpr Duration kOpenAnswerLasts = std::chrono::seconds(1);
constexpr Duration kHealthPatience = std::chrono::seconds(2);
constexpr Duration kMetricsPatience = std::chrono::seconds(8);

Result<std::string> FetchMetricsText(Client& controller) {
  controller.SetPatience(kMetricsPatience);
  ASSIGN_OR_RETURN(const Metrics metrics, controller.Call(GetMetrics()));
  ASSIGN_OR_RETURN(ClusterRows rows, controller.Call(ListNodes{true, true}));
  ASSIGN_OR_RETURN(const ClusterInfo info, controller.Call(GetClusterInfo()));
  // Their zeros would say that there are no jobs.
  if (info.hides_jobs) rows.partitions.clear();
  return MetricsText(metrics, rows);
}

}  // namespace

std::vector<ApiEndpoint> MonitoringEndpoints(bool open_metrics) {
  const auto serve_health =
      [recent = std::make_shared<Recent<bool>>(kOpenAnswerLasts)](WebVisit& visit) -> Status {
    visit.controller.SetPatience(kHealthPatience);
    const bool up = recent->Get([&] { return visit.controller.Call(DescribeCaller()).ok(); });
    visit.http.Respond(up ? 200 : 503, "text/plain", up ? "ok\n" : "no controller answers\n",
                       {{"Cache-Control", "no-store"}});
    return {};
  };
  const auto serve_metrics = [open_metrics, recent = std::make_shared<Recent<Result<std::string>>>(
                                                kOpenAnswerLasts)](WebVisit& visit) -> Status {
    const auto fetch = [&] { return FetchMetricsText(visit.controller); };
    ASSIGN_OR_RETURN(const std::string text, open_metrics ? recent->Get(fetch) : fetch());
    visit.http.Respond(200, "text/plain; version=0.0.4; charset=utf-8", text);
    return {};
  };
  return {{.method = "GET",
           .path = "/health",
           .operation = "get_health",
           .summary = "Say whether the controller answers",
           .serve = serve_health,
           .other_type = "text/plain",
           .access = WebRoute::Access::kOpen},
          {.method = "GET",
           .path = "/metrics",
           .operation = "get_metrics",
           .summary = "Show the cluster's figures for Prometheus",
           .serve = serve_metrics,
           .other_type = "text/plain",
           .access = open_metrics ? WebRoute::Access::kOpen : WebRoute::Access::kToken}};
}

}  // namespace drover
