#include "core/stored_forms.h"

#include <unordered_map>

#include "base/codec.h"

namespace drover {
namespace {

constexpr size_t kItemsInRecord = 256;
// The store has checked the bytes, and this process wrote them from its memory.
constexpr size_t kNoBudget = SIZE_MAX;

// In the order of their first members.
std::vector<std::vector<const KeptRecord*>> ByModel(const JobTable& jobs) {
  std::vector<std::vector<const KeptRecord*>> families;
  std::unordered_map<const JobRecord*, size_t> places;
  jobs.ForEachKept([&](const Shared<KeptRecord>& kept) {
    const size_t place = places.try_emplace(kept->model.get(), families.size()).first->second;
    if (place == families.size()) families.emplace_back();
    families[place].push_back(kept.get());
  });
  return families;
}

}  // namespace

std::string EncodeBatch(const Batch& batch) { return EncodeMessage(batch); }

Result<Batch> DecodeBatch(std::string_view bytes) {
  Batch batch;
  RETURN_IF_ERROR(DecodeMessage(bytes, batch, kNoBudget));
  return batch;
}

Status WriteSnapshot(const State& state,
                     const std::function<Status(std::string_view)>& add_record) {
  SnapshotRecord record{.last_job_id = state.last_job_id};
  Status status;
  size_t items = 0;
  const auto flush = [&] {
    if (status.ok()) status = add_record(EncodeMessage(record));
    record = {.last_job_id = state.last_job_id};
    items = 0;
  };
  const auto add = [&](auto& list, auto item) {
    list.push_back(std::move(item));
    if (++items >= kItemsInRecord) flush();
  };
  for (const std::vector<const KeptRecord*>& members : ByModel(state.jobs)) {
    JobFamily family{members.front()->model};
    family.members.reserve(members.size());
    for (const KeptRecord* kept : members) family.members.push_back({kept->id, kept->delta});
    items += members.size() - 1;
    add(record.jobs, std::move(family));
  }
  for (const auto& [name, node] : state.nodes) add(record.nodes, node);
  for (const auto& [name, partition] : state.changed_partitions)
    add(record.changed_partitions, partition);
  for (size_t place = 0; place < state.answers.size(); ++place)
    add(record.answers, state.answers.At(place));
  for (const auto& [name, reservation] : state.reservations) add(record.reservations, reservation);
  for (const auto& [uid, crontab] : state.crontabs) add(record.crontabs, crontab);
  for (const auto& [id, errand] : state.errands.waiting) add(record.errands, errand);
  for (const std::string& name : state.errands.begun_reservations)
    add(record.begun_reservations, name);
  for (const auto& [key, container] : state.containers)
    add(record.containers, ContainerRemembered{key.first, container});
  record.usage = state.usage;
  record.federation = state.federation;
  record.token_key = state.token_key;
  record.directory = state.directory;
  record.last_reservation_id = state.last_reservation_id;
  flush();
  return status;
}

Status ReadSnapshotRecord(std::string_view bytes, State& state) {
  SnapshotRecord record;
  RETURN_IF_ERROR(DecodeMessage(bytes, record, kNoBudget));
  state.last_job_id = record.last_job_id;
  for (JobFamily& family : record.jobs) {
    for (auto& [id, delta] : family.members)
      state.jobs.PutKept(std::make_shared<const KeptRecord>(id, family.model, std::move(delta)));
  }
  for (const Shared<NodeRecord>& node : record.nodes) state.nodes[node->name] = node;
  for (const Partition& partition : record.changed_partitions)
    state.changed_partitions[partition.name] = partition;
  for (const Reservation& reservation : record.reservations)
    state.reservations[reservation.name] = reservation;
  for (const auto& [uid, container] : record.containers)
    state.containers[{uid, container.name}] = container;
  state.last_reservation_id = record.last_reservation_id;
  for (const Shared<Crontab>& crontab : record.crontabs) state.crontabs[crontab->uid] = crontab;
  for (const Shared<Errand>& errand : record.errands) {
    state.errands.waiting[errand->id] = errand;
    state.errands.last_id = errand->id;
  }
  state.errands.begun_reservations.insert(record.begun_reservations.begin(),
                                          record.begun_reservations.end());
  state.token_key = record.token_key;
  state.federation = record.federation;
  if (record.directory) state.directory = *record.directory;
  if (record.usage) state.usage = *std::move(record.usage);
  for (const KeptAnswer& kept : record.answers) state.answers.Add(kept.time, kept.answer);
  return {};
}

std::string EncodeContext(const BatchContext& context) { return EncodeMessage(context); }

Result<BatchContext> DecodeContext(std::string_view bytes) {
  BatchContext context;
  RETURN_IF_ERROR(DecodeMessage(bytes, context, kNoBudget));
  return context;
}

}  // namespace drover
