#include "gateway/event_text.h"

#include <array>
#include <functional>

#include "base/json_writer.h"
#include "base/text.h"

namespace drover {
namespace {

constexpr size_t kEventBufferBytes = 4096;

// In the order of FeedEvent::Kind.
constexpr auto kEventTypes = std::to_array<std::string_view>(
    {"job.submitted", "job.started", "job.changed", "job.ended", "job.requeued", "job.removed",
     "node.changed", "node.removed", "partition.changed", "partition.removed",
     "reservation.changed", "reservation.removed"});

std::string EventLine(std::string_view type, FeedPosition position,
                      const std::function<void(JsonWriter&)>& members) {
  std::string line;
  JsonWriter json(
      [&](std::string_view text) {
        line += text;
        return Status();
      },
      {.indented = false, .buffer_bytes = kEventBufferBytes});
  json.BeginObject();
  json.Key("id").String(PositionText(position));
  json.Key("type").String(type);
  members(json);
  json.EndObject();
  CHECK(json.Finish().ok());
  return line;
}

void WriteEventJob(JsonWriter& json, const Job& job) {
  json.Key("job").BeginObject();
  json.Key("job_id").Unsigned(Number(job.id));
  json.Key("display_id").String(DisplayId(job));
  json.Key("array_job_id").Unsigned(Number(job.array.id));
  json.Key("het_job_id").Unsigned(Number(job.het.leader));
  json.Key("name").String(job.request->name);
  json.Key("user").String(job.owner.user);
  json.Key("account").String(job.request->account);
  json.Key("partition").String(PartitionText(job));
  json.Key("state").String(StateName(IsFinished(job) ? job.state : ShownState(job)));
  json.Key("held").Bool(job.hold != Hold::kNone);
  json.Key("restarts").Unsigned(job.attempt);
  json.Key("nodes").String(NodeList(job));
  if (HasEnded(job.state)) {
    json.Key("exit_code").Unsigned(job.exit.code);
    json.Key("signal").Unsigned(job.exit.signal);
  }
  json.EndObject();
}

}  // namespace

std::string PositionText(FeedPosition position) {
  return fmt::format("{}-{}", position.batch, position.item);
}

Result<FeedPosition> ParsePosition(std::string_view text) {
  const std::vector<std::string> parts = Split(text, '-');
  if (parts.size() == 2) {
    const Result<uint64_t> batch = ParseUnsigned(parts[0]);
    const Result<uint32_t> item = ParseUint32(parts[1]);
    if (batch.ok() && item.ok()) return FeedPosition{*batch, *item};
  }
  return Fail("{} is not the id of an event", Quoted(text));
}

std::string_view EventType(FeedEvent::Kind kind) {
  const auto place = static_cast<size_t>(kind);
  return place < kEventTypes.size() ? kEventTypes[place] : "unknown";
}

std::string EventJson(const FeedEvent& event) {
  return EventLine(EventType(event.kind), event.position, [&](JsonWriter& json) {
    json.Key("time").Integer(UnixSeconds(event.time));
    if (event.job) return WriteEventJob(json, **event.job);
    json.Key("name").String(event.name);
    if (!event.state.empty()) json.Key("state").String(event.state);
    if (!event.reason.empty()) json.Key("reason").String(event.reason);
  });
}

std::string StreamNoteJson(std::string_view type, FeedPosition position, std::string_view reason) {
  return EventLine(type, position, [&](JsonWriter& json) {
    if (!reason.empty()) json.Key("reason").String(reason);
  });
}

FollowFeed FollowOnly(JobFilter filter) {
  const bool everything = filter.jobs.empty() && filter.users.empty() && filter.states.empty() &&
                          filter.partitions.empty() && filter.names.empty() &&
                          filter.accounts.empty();
  return {.filter = std::move(filter), .others = everything};
}

}  // namespace drover
