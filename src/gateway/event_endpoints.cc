// The controller's events as server-sent events.
#include <chrono>

#include "gateway/endpoint.h"
#include "gateway/event_text.h"
#include "wire/feed_reader.h"

namespace drover {
namespace {

constexpr Duration kStreamHeartbeat = std::chrono::seconds(4);

// It holds one page at most: the next is asked for only when the reader has taken this one.
class EventStream {
 public:
  EventStream(HttpExchange& http, std::optional<FeedPosition> after) : http_(http), last_(after) {}

  Status Send(const FeedPage& page) {
    std::string text;
    if (!http_.begun()) {
      // The second keeps nginx from gathering the stream up.
      http_.Begin(200, "text/event-stream",
                  {{"Cache-Control", "no-store"}, {"X-Accel-Buffering", "no"}});
      text = "retry: 1000\n" + Note("stream.ready", last_.value_or(page.next), {});
    }
    if (page.gap) text += Note("stream.gap", page.next, "some events are no longer kept");
    for (const FeedEvent& event : page.events)
      text += Message(event.position, EventType(event.kind), EventJson(event));
    last_ = page.next;
    const auto now = std::chrono::steady_clock::now();
    if (text.empty()) {
      if (!http_.Pause({})) return Fail(ErrorCode::kInterrupted, "the reader has gone");
      if (now - written_ < kStreamHeartbeat) return {};
      // An id alone moves the reader's place past the events that were not for it.
      text = fmt::format("id: {}\n\n", PositionText(page.next));
    }
    written_ = now;
    return http_.Write(text);
  }

  // Requires: a page has been sent.
  Status End(const Error& why) { return http_.Write(Note("stream.end", *last_, why.message)); }

 private:
  static std::string Message(FeedPosition id, std::string_view type, const std::string& line) {
    return fmt::format("id: {}\nevent: {}\ndata: {}\n", PositionText(id), type, line);
  }

  static std::string Note(std::string_view type, FeedPosition id, std::string_view reason) {
    return Message(id, type, StreamNoteJson(type, id, reason));
  }

  HttpExchange& http_;
  std::optional<FeedPosition> last_;
  std::chrono::steady_clock::time_point written_;
};

Status StreamEvents(WebVisit& visit) {
  ASSIGN_OR_RETURN(JobFilter filter, ReadJobFilter(visit));
  FollowFeed request = FollowOnly(std::move(filter));
  const HttpHead& head = visit.http.head();
  // A reader that reconnects sends the header with the same address, so the header wins.
  const std::string_view after =
      head.Header("last-event-id").value_or(head.Parameter("after").value_or(""));
  if (!after.empty()) {
    const Result<FeedPosition> position = ParsePosition(after);
    if (!position.ok()) return FieldError("Last-Event-ID or after", position.error());
    request.after = *position;
  }
  EventStream stream(visit.http, request.after);
  const Status ended = FollowEvents(visit.controller, request,
                                    [&](const FeedPage& page) { return stream.Send(page); });
  return visit.http.begun() ? stream.End(ended.error()) : ended;
}

}  // namespace

std::vector<ApiEndpoint> EventEndpoints() {
  std::vector<QueryParameter> parameters = FilterParameters();
  parameters.push_back({"after", "The id of the last event seen, as in the header Last-Event-ID",
                        QueryParameter::Kind::kValue});
  return {{.method = "GET",
           .path = "/drover/v1/events",
           .operation = "get_events",
           .summary = "Follow jobs, nodes, partitions and reservations",
           .serve = StreamEvents,
           .other_type = "text/event-stream",
           .parameters = std::move(parameters)}};
}

}  // namespace drover
