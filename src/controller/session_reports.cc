// The part of Sessions that answers sdiag.
#include <algorithm>
#include <utility>

#include "controller/sessions.h"
#include "core/permissions.h"

namespace drover {

void Sessions::Report(SessionId id, const Session& session, const GetStatistics& request) {
  if (request.reset) {
    if (RoleOf(cluster_, session.caller) < Role::kAdministrator) return Send(id, Denied());
    tally_.Reset(cluster_.now());
  }
  Statistics statistics = tally_.Read(cluster_);
  if (HiddenFrom(cluster_, session.caller).users) {
    std::erase_if(statistics.by_user,
                  [&](const RequestStatistics& row) { return row.id != session.caller.owner.uid; });
  }
  if (request.trend_span > Duration())
    statistics.trend = tally_.trend().Read(cluster_.now(), request.trend_span);
  if (HiddenFrom(cluster_, session.caller).nodes) {
    for (TrendPoint& point : statistics.trend) point = {point.time, point.running, point.pending};
  }
  statistics.history_backlog = journal_.history().backlog() + books_.backlog();
  statistics.requests_under_way = static_cast<uint64_t>(std::ranges::count_if(
      sessions_, [](const auto& entry) { return entry.second.arrived.has_value(); }));
  Send(id, std::move(statistics));
}

void Sessions::CountRequest(Session& session) {
  if (session.arrived && session.request)
    tally_.CountRequest(session.request->request, session.caller.owner, *session.arrived);
  session.arrived.reset();
}

}  // namespace drover
