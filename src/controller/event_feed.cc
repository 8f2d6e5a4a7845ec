#include "controller/event_feed.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "model/federated_job.h"

namespace drover {
namespace {

using FeedKind = FeedEvent::Kind;

uint32_t FeedBytesOf(const Job& job) {
  const JobRequest& request = *job.request;
  size_t bytes = 1024 + 160 * job.allocation.size() + 32 * job.dependencies.items.size();
  for (const std::string* text :
       {&request.name, &request.comment, &request.command, &request.submit_line, &request.work_dir,
        &request.input, &request.output, &request.error, &request.resources.required_nodes,
        &request.resources.excluded_nodes, &request.submit_dir, &request.wckey, &request.mail_user,
        &request.gpu_binding, &request.resources.constraint,
        &request.resources.preferred_constraint, &job.admin_comment}) {
    bytes += text->size();
  }
  if (!job.array.single) bytes += 12 * job.array.tasks.ranges().size();
  for (const Shared<Step>& step : job.steps) {
    bytes += 256 + 64 * step->nodes.size() + 4 * size_t{TaskCount(*step)} + step->name.size() +
             step->submit_line.size();
  }
  return static_cast<uint32_t>(std::min<size_t>(bytes, UINT32_MAX));
}

// Steps that come and go are no news.
std::optional<FeedKind> FeedKindOf(const Changes::OfJob& change) {
  if (!change.after) return FeedKind::kJobRemoved;
  if (!change.before) return FeedKind::kJobChanged;
  const Job& before = change.before->job;
  const Job& job = change.after->job;
  if (job.attempt != before.attempt) return FeedKind::kJobRequeued;
  if (IsFinished(job) && !IsFinished(before)) return FeedKind::kJobEnded;
  if ((HasStarted(job) && !HasStarted(before)) ||
      (IsAway(job) && before.state == JobState::kPending && job.state == JobState::kRunning))
    return FeedKind::kJobStarted;
  if (ShownState(job) != ShownState(before) || job.hold != before.hold ||
      job.request != before.request || job.time_limit != before.time_limit ||
      job.eligible_time != before.eligible_time || job.admin_comment != before.admin_comment ||
      job.array.throttle != before.array.throttle || job.array.single != before.array.single ||
      job.array.tasks.size() != before.array.tasks.size()) {
    return FeedKind::kJobChanged;
  }
  return std::nullopt;
}

const char* FeedStateOf(const NodeRecord& node) {
  if (node.condition.down) return "DOWN";
  if (node.condition.drain) return node.condition.fail ? "FAIL" : "DRAIN";
  constexpr const char* kPhases[] = {"UP", "POWERING_DOWN", "POWERED_DOWN", "POWERING_UP",
                                     "REBOOT_ISSUED"};
  const auto phase = static_cast<size_t>(node.power.phase);
  return phase < std::size(kPhases) ? kPhases[phase] : "UNKNOWN";
}

const char* FeedStateOf(const Partition& partition) {
  constexpr const char* kStates[] = {"UP", "DOWN", "DRAIN", "INACTIVE"};
  const auto state = static_cast<size_t>(partition.state);
  return state < std::size(kStates) ? kStates[state] : "UNKNOWN";
}

void AddOtherEvents(const Event& event, std::vector<FeedEvent>& events) {
  if (const auto* changed = std::get_if<NodeChanged>(&event)) {
    events.push_back({.kind = FeedKind::kNodeChanged,
                      .name = changed->node.name,
                      .state = FeedStateOf(changed->node),
                      .reason = changed->node.condition.reason});
  } else if (const auto* deleted = std::get_if<NodesDeleted>(&event)) {
    for (const std::string& name : deleted->names)
      events.push_back({.kind = FeedKind::kNodeRemoved, .name = name});
  } else if (const auto* altered = std::get_if<PartitionChanged>(&event)) {
    const bool gone = altered->partition.origin == Partition::Origin::kDeleted;
    events.push_back({.kind = gone ? FeedKind::kPartitionRemoved : FeedKind::kPartitionChanged,
                      .name = altered->partition.name,
                      .state = gone ? "" : FeedStateOf(altered->partition)});
  } else if (const auto* booked = std::get_if<ReservationChanged>(&event)) {
    events.push_back(
        {.kind = booked->deleted ? FeedKind::kReservationRemoved : FeedKind::kReservationChanged,
         .name = booked->reservation.name});
  }
}

}  // namespace

std::vector<EventFeed::Item> EventFeed::JobItems(const Batch& batch, const Changes& changes) {
  std::vector<JobId> submitted;
  for (const Entry& entry : batch.entries) {
    if (const auto* event = std::get_if<JobSubmitted>(&entry.event))
      submitted.push_back(event->record->job.id);
  }
  std::ranges::sort(submitted);
  std::vector<Item> items;
  std::map<JobId, size_t> ends;
  for (const Changes::OfJob& change : changes.jobs) {
    const Shared<Job> job = JobOf(change.after ? change.after : change.before);
    if (IsOffered(*job)) continue;
    // On its way to a requeue or an epilog, a job looks finished for a moment.
    if (const auto end = ends.find(job->id); end != ends.end() && !IsFinished(*job)) {
      items[end->second].job = nullptr;
      ends.erase(end);
    }
    std::optional<FeedKind> kind = FeedKindOf(change);
    if (!kind) continue;
    if (!change.before && std::ranges::binary_search(submitted, job->id))
      kind = FeedKind::kJobSubmitted;
    // This one tells all that a mere change just before it would.
    if (!items.empty() && items.back().kind == FeedKind::kJobChanged &&
        items.back().job->id == job->id) {
      items.pop_back();
    }
    if (kind == FeedKind::kJobEnded) ends[job->id] = items.size();
    items.push_back({.kind = *kind, .bytes = FeedBytesOf(*job), .job = change.kept});
  }
  std::erase_if(items, [](const Item& item) { return !item.job; });
  return items;
}

void EventFeed::Append(uint64_t index, const Batch& batch, const Changes& changes) {
  EndReplay(index - 1);
  last_batch_ = index;
  std::vector<Item> fresh = JobItems(batch, changes);
  std::vector<FeedEvent> others;
  for (const Entry& entry : batch.entries) AddOtherEvents(entry.event, others);
  for (FeedEvent& event : others) {
    const auto bytes = static_cast<uint32_t>(256 + event.name.size() + event.reason.size());
    fresh.push_back({.kind = event.kind, .bytes = bytes, .other = Share(std::move(event))});
  }
  uint32_t number = 0;
  for (Item& item : fresh) {
    item.position = {index, ++number};
    item.time = batch.entries.back().time;
    bytes_ += item.bytes;
    items_.push_back(std::move(item));
  }
  for (; bytes_ > kMaxBytes; items_.pop_front()) {
    floor_ = items_.front().position;
    bytes_ -= items_.front().bytes;
  }
}

void EventFeed::EndReplay(uint64_t last_index) {
  if (last_index == last_batch_) return;
  items_.clear();
  bytes_ = 0;
  last_batch_ = last_index;
  floor_ = head();
}

size_t EventFeed::CountAfter(FeedPosition position) const {
  if (position < floor_ || position > head()) return SIZE_MAX;
  return items_.end() - std::ranges::upper_bound(items_, position, {}, &Item::position);
}

FeedPage EventFeed::Read(FeedPosition after) const {
  const size_t count = CountAfter(after);
  FeedPage page{.next = head(), .gap = count == SIZE_MAX};
  if (page.gap) return page;
  size_t bytes = 0;
  for (size_t i = items_.size() - count; i < items_.size(); ++i) {
    const Item& item = items_[i];
    bytes += item.bytes;
    if (bytes > kPageBytes && !page.events.empty()) {
      page.next = page.events.back().position;
      break;
    }
    FeedEvent& event = page.events.emplace_back(item.other ? *item.other : FeedEvent());
    event.position = item.position;
    event.time = item.time;
    event.kind = item.kind;
    if (item.job) event.job = item.job->OpenJob();
  }
  return page;
}

}  // namespace drover
