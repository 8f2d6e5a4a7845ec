#include "core/renumbering.h"

#include <algorithm>
#include <tuple>

namespace drover {
namespace {

auto NameOf(const Association& row) {
  return std::tie(row.cluster, row.account, row.user, row.partition);
}
auto NameOf(const Qos& row) { return std::tie(row.name); }

template <class Row>
std::map<uint32_t, uint32_t> Match(const std::vector<Shared<Row>>& before,
                                   const std::vector<Shared<Row>>& after) {
  std::map<decltype(NameOf(*after[0])), uint32_t> by_name;
  for (const Shared<Row>& row : after) by_name.emplace(NameOf(*row), KeyOf(*row));
  std::map<uint32_t, uint32_t> ids;
  for (const Shared<Row>& row : before) {
    const auto found = by_name.find(NameOf(*row));
    if (found != by_name.end()) ids.emplace(KeyOf(*row), found->second);
  }
  return ids;
}

template <class Id>
Id NewId(const std::map<uint32_t, uint32_t>& ids, Id id) {
  const auto found = ids.find(static_cast<uint32_t>(id));
  return static_cast<Id>(found == ids.end() ? 0 : found->second);
}

void Renumber(const std::map<uint32_t, uint32_t>& ids, std::vector<Meter>& meters) {
  for (Meter& meter : meters) meter.id = NewId(ids, meter.id);
  std::erase_if(meters, [](const Meter& meter) { return meter.id == 0; });
  std::ranges::sort(meters, {}, &Meter::id);
}

}  // namespace

Renumbering::Renumbering(const Directory& before, const Directory& after)
    : associations_(Match(before.associations, after.associations)),
      qos_(Match(before.qos, after.qos)) {}

bool Renumbering::Changes(const Job& job) const {
  const Charging& charging = job.started.charging;
  return NewId(associations_, job.association) != job.association ||
         NewId(associations_, charging.association) != charging.association ||
         NewId(qos_, charging.qos) != charging.qos ||
         NewId(qos_, charging.partition_qos) != charging.partition_qos;
}

void Renumbering::ApplyTo(Job& job) const {
  Charging& charging = job.started.charging;
  job.association = NewId(associations_, job.association);
  charging.association = NewId(associations_, charging.association);
  charging.qos = NewId(qos_, charging.qos);
  charging.partition_qos = NewId(qos_, charging.partition_qos);
}

void Renumbering::ApplyTo(UsageLedger& ledger) const {
  Renumber(associations_, ledger.associations);
  Renumber(qos_, ledger.qos);
}

}  // namespace drover
