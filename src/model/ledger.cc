#include "model/ledger.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "model/tres.h"

namespace drover {
namespace {

// What the passing of some time does to usage.
struct Aging {
  Aging(Duration length, Duration half_life) {
    const double seconds = std::chrono::duration<double>(std::max(length, Duration())).count();
    gained = seconds;
    if (half_life <= Duration()) return;
    const double lifetime = std::chrono::duration<double>(half_life).count() / std::numbers::ln2;
    kept = std::exp(-seconds / lifetime);
    gained = -std::expm1(-seconds / lifetime) * lifetime;
  }

  double Of(const Gauge& gauge) const { return gauge.seconds * kept + gauge.rate * gained; }

  double kept = 1;  // Of the earlier usage.
  double gained;    // For a rate of one.
};

Aging AgingOf(const UsageLedger& ledger, const Meter& meter, Time from, Time to) {
  return {to - from, meter.permanent ? Duration() : ledger.half_life};
}

void Advance(const UsageLedger& ledger, Meter& meter, Time now) {
  const Aging aging = AgingOf(ledger, meter, meter.as_of, now);
  for (Gauge& gauge : meter.gauges) gauge.seconds = aging.Of(gauge);
  meter.as_of = std::max(meter.as_of, now);
}

// Requires that it has been advanced.
void Zero(Meter& meter) {
  for (Gauge& gauge : meter.gauges) gauge.seconds = 0;
  meter.zeroed = meter.as_of;
}

auto* Find(auto& meters, uint32_t id) {
  const auto place = std::ranges::lower_bound(meters, id, {}, &Meter::id);
  return place != meters.end() && place->id == id ? &*place : nullptr;
}

Meter& Open(const UsageLedger& ledger, std::vector<Meter>& meters, uint32_t id, Time now) {
  auto place = std::ranges::lower_bound(meters, id, {}, &Meter::id);
  if (place == meters.end() || place->id != id) place = meters.insert(place, Meter{id, now, now});
  Advance(ledger, *place, now);
  return *place;
}

Gauge& GaugeOf(Meter& meter, const std::string& resource) {
  const auto found = std::ranges::find(meter.gauges, resource, &Gauge::resource);
  return found != meter.gauges.end() ? *found : meter.gauges.emplace_back(Gauge{resource});
}

std::vector<TresFigure> RatesOf(const Job& job) {
  const Charging& charging = job.started.charging;
  std::vector<TresFigure> rates = {{std::string(kRawUsage), charging.billing},
                                   {std::string(kWallUsage), 1}};
  for (TresAmount& amount : ListAllTres(Allocated(job)))
    rates.push_back({std::move(amount.name), static_cast<double>(amount.count)});
  for (TresFigure& rate : rates) rate.value *= charging.usage_factor;
  return rates;
}

void Start(Meter& meter, const std::vector<TresFigure>& rates) {
  ++meter.running;
  for (const auto& [resource, rate] : rates) GaugeOf(meter, resource).rate += rate;
}

// The controller may hear of an end long after it, and then gives back what it has charged since.
void Stop(const UsageLedger& ledger, Meter& meter, const std::vector<TresFigure>& rates, Time end) {
  const double excess = AgingOf(ledger, meter, std::max(end, meter.zeroed), meter.as_of).gained;
  for (const auto& [resource, rate] : rates) {
    Gauge& gauge = GaugeOf(meter, resource);
    gauge.rate = std::max(0.0, gauge.rate - rate);
    gauge.seconds = std::max(0.0, gauge.seconds - rate * excess);
  }
  if (--meter.running != 0) return;
  for (Gauge& gauge : meter.gauges) gauge.rate = 0;  // Without what rounding has left.
}

template <class Row>
const Row* FindById(const std::vector<Shared<Row>>& table, uint32_t id) {
  const auto place =
      std::ranges::lower_bound(table, id, {}, [](const Shared<Row>& row) { return KeyOf(*row); });
  return place != table.end() && KeyOf(**place) == id ? place->get() : nullptr;
}

void AdoptAssociations(UsageLedger& ledger, const Directory& before, const Directory& after,
                       Time now) {
  std::vector<std::pair<uint32_t, std::vector<Gauge>>> bequests;
  for (Meter& meter : ledger.associations) {
    const Association* was = FindById(before.associations, meter.id);
    const Association* is = FindById(after.associations, meter.id);
    if (was == nullptr || (is != nullptr && is->usage_resets == was->usage_resets)) continue;
    Advance(ledger, meter, now);
    if (is != nullptr) {
      Zero(meter);
      continue;
    }
    while (was != nullptr && FindById(after.associations, KeyOf(*was)) == nullptr)
      was = FindById(before.associations, Number(was->parent));
    if (was != nullptr) bequests.emplace_back(KeyOf(*was), meter.gauges);
  }
  std::erase_if(ledger.associations, [&](const Meter& meter) {
    return FindById(after.associations, meter.id) == nullptr;
  });
  for (const auto& [heir, gauges] : bequests) {
    Meter& meter = Open(ledger, ledger.associations, heir, now);
    for (const Gauge& gauge : gauges) GaugeOf(meter, gauge.resource).seconds += gauge.seconds;
  }
}

}  // namespace

void TrackUsage(UsageLedger& ledger, const Job& before, const Job& after, Time now) {
  const bool runs = after.state == JobState::kRunning;
  if (runs == (before.state == JobState::kRunning)) return;
  const Job& job = runs ? after : before;
  const std::vector<TresFigure> rates = RatesOf(job);
  const auto charge = [&](std::vector<Meter>& meters, uint32_t id) {
    if (id == 0) return;
    if (runs) return Start(Open(ledger, meters, id, now), rates);
    Meter* meter = Find(meters, id);
    if (meter == nullptr || meter->running == 0) return;
    Advance(ledger, *meter, now);
    Stop(ledger, *meter, rates,
         HasEnded(after.state) ? std::max(after.end_time, before.suspend_time) : now);
  };
  const Charging& charging = job.started.charging;
  charge(ledger.associations, Number(charging.association));
  charge(ledger.qos, charging.qos);
  charge(ledger.qos, charging.partition_qos);
}

void AdoptDirectory(UsageLedger& ledger, const Directory& before, const Directory& after,
                    Time now) {
  AdoptAssociations(ledger, before, after, now);
  std::erase_if(ledger.qos,
                [&](const Meter& meter) { return FindById(after.qos, meter.id) == nullptr; });
  for (const Shared<Qos>& qos : after.qos) {
    const Qos* was = FindById(before.qos, KeyOf(*qos));
    if (was == qos.get()) continue;
    Meter& meter = Open(ledger, ledger.qos, KeyOf(*qos), now);
    meter.permanent = qos->Has(QosFlag::kNoDecay);
    if (was != nullptr && was->usage_resets != qos->usage_resets) Zero(meter);
  }
}

void Charge(UsageLedger& ledger, const UsageCharged& event) {
  for (std::vector<Meter>* meters : {&ledger.associations, &ledger.qos}) {
    for (Meter& meter : *meters) {
      Advance(ledger, meter, event.until);
      if (event.reset && !meter.permanent) Zero(meter);
    }
  }
  ledger.half_life = event.half_life;
  if (event.reset || !IsSet(ledger.period_start)) ledger.period_start = event.until;
}

double SecondsUsed(const UsageLedger& ledger, const std::vector<Meter>& meters, uint32_t id,
                   std::string_view resource, Time now) {
  const Meter* meter = Find(meters, id);
  if (meter == nullptr) return 0;
  const auto gauge = std::ranges::find(meter->gauges, resource, &Gauge::resource);
  return gauge == meter->gauges.end() ? 0 : AgingOf(ledger, *meter, meter->as_of, now).Of(*gauge);
}

}  // namespace drover
