#include "accounting/usage_changes.h"

#include <algorithm>
#include <protozero/buffer_string.hpp>
#include <utility>

#include "base/codec.h"
#include "base/text.h"
#include "model/federated_job.h"
#include "model/tres.h"

namespace drover {
namespace {

constexpr size_t kUsualResources = 4;

struct StoredUsage {
  struct Part {
    Series series;
    // Three zigzag varints for each change: the seconds since the one before, the resource's place
    // in `resources`, and the amount.
    std::string changes;
    FIELDS(series, changes)
  };
  std::vector<std::string> resources;
  std::vector<Part> parts;
  FIELDS(resources, parts)
};

// Stores only the changes that are left, and the names that those need.
class UsagePacker {
 public:
  using Iterator = UsageChanges::BySecond::const_iterator;

  explicit UsagePacker(const std::vector<std::string>& resources)
      : resources_(resources), places_(resources.size(), -1) {}

  void Add(const Series& series, Iterator next, Iterator last) {
    std::string changes;
    for (int64_t reached = 0; next != last; ++next) {
      const auto& [second, counts] = *next;
      for (size_t i = 0; i < counts.size(); ++i) {
        if (counts[i] == 0) continue;
        for (const int64_t number : {second - std::exchange(reached, second), StoredPlace(i),
                                     static_cast<int64_t>(counts[i])})
          protozero::add_varint_to_buffer(&changes, protozero::encode_zigzag64(number));
      }
    }
    if (!changes.empty()) stored_.parts.push_back({series, std::move(changes)});
  }

  std::string Encode() const { return EncodeMessage(stored_); }

 private:
  int64_t StoredPlace(size_t place) {
    if (places_[place] < 0) {
      places_[place] = std::ssize(stored_.resources);
      stored_.resources.push_back(resources_[place]);
    }
    return places_[place];
  }

  const std::vector<std::string>& resources_;
  std::vector<int64_t> places_;
  StoredUsage stored_;
};

// Throws if `changes` is damaged.
void UnpackChanges(std::string_view changes, const std::vector<size_t>& places, size_t resources,
                   UsageChanges::BySecond& by_second) {
  const char* next = changes.data();
  const char* const end = next + changes.size();
  const auto take = [&] {
    return static_cast<uint64_t>(protozero::decode_zigzag64(protozero::decode_varint(&next, end)));
  };
  UsageChanges::Counts* counts = nullptr;
  for (uint64_t second = 0; next != end;) {
    if (const uint64_t later = take(); later != 0 || counts == nullptr) {
      second += later;
      counts = &by_second[static_cast<int64_t>(second)];
      counts->resize(resources);
    }
    const uint64_t place = take();
    if (place >= places.size()) throw codec::Malformed();
    (*counts)[places[place]] += take();
  }
}

// As sacct rounds it, so that the two agree.
int64_t SuspendedSeconds(const Job& job) {
  return std::chrono::round<std::chrono::seconds>(job.suspended_for).count();
}

// When it gave its resources up, if it has. Requires a job that has started.
std::optional<int64_t> StopOf(const Job& job) {
  if (job.state == JobState::kRunning) return std::nullopt;
  return UnixSeconds(
      std::max(HasEnded(job.state) ? job.end_time : job.suspend_time, job.start_time));
}

}  // namespace

Series SeriesOfReservation(uint32_t id) {
  return {.kind = Series::Kind::kReservation, .name = std::to_string(id)};
}

void UsageChanges::Replace(const Job* before, const Job& after) {
  if (before != nullptr) AddJob(*before, -1);
  AddJob(after, 1);
  // An image has only the total of its suspensions, so each is taken off as it ends.
  const int64_t pause = SuspendedSeconds(after) - (before ? SuspendedSeconds(*before) : 0);
  if (pause == 0) return;
  const int64_t from = before != nullptr && before->state == JobState::kSuspended
                           ? UnixSeconds(before->suspend_time)
                           : UnixSeconds(after.suspend_time) - pause;
  AddHolding(after, from, from + pause, -1);
}

Status UsageChanges::Merge(std::string_view encoded) {
  try {
    StoredUsage stored;
    if (!DecodeMessage(encoded, stored, SIZE_MAX).ok()) throw codec::Malformed();
    std::vector<size_t> places;
    places.reserve(stored.resources.size());
    for (const std::string& resource : stored.resources) places.push_back(PlaceOf(resource));
    for (const StoredUsage::Part& part : stored.parts)
      UnpackChanges(part.changes, places, resources_.size(), series_[part.series]);
    return {};
  } catch (const protozero::exception&) {
    return Fail("the job history holds a damaged record of usage");
  }
}

std::string UsageChanges::Encode() const {
  UsagePacker packer(resources_);
  for (const auto& [series, by_second] : series_)
    packer.Add(series, by_second.begin(), by_second.end());
  return packer.Encode();
}

std::string UsageChanges::EncodePart(BySecond::const_iterator first,
                                     BySecond::const_iterator last) const {
  UsagePacker packer(resources_);
  packer.Add({}, first, last);
  return packer.Encode();
}

size_t UsageChanges::PlaceOf(std::string_view resource) {
  const auto place =
      static_cast<size_t>(std::ranges::find(resources_, resource) - resources_.begin());
  if (place == resources_.size()) resources_.emplace_back(resource);
  return place;
}

// All that it has, tracked or not, so that AccountingStorageTRES can be changed in hindsight.
UsageChanges::Counts UsageChanges::CountsOf(const Tres& tres) {
  Counts counts(resources_.size());
  if (tres.gres.empty() && tres.licenses.empty()) {
    for (size_t i = 0; i < kUsualResources; ++i) counts[i] = AmountOf(tres, resources_[i]);
    return counts;
  }
  for (const TresAmount& amount : ListAllTres(tres)) {
    const size_t place = PlaceOf(amount.name);
    counts.resize(resources_.size());
    counts[place] = amount.count;
  }
  return counts;
}

void UsageChanges::AddJob(const Job& job, int sign) {
  if (HasStarted(job)) AddHolding(job, UnixSeconds(job.start_time), StopOf(job), sign);
  if (!IsSet(job.eligible_time)) return;
  std::optional<int64_t> until;
  if (job.state != JobState::kPending) {
    until = UnixSeconds(std::max(HasStarted(job) || IsAway(job) ? job.start_time : job.end_time,
                                 job.eligible_time));
  }
  const uint64_t tasks = IsArray(job) ? job.array.tasks.size() : 1;
  // The first resource is the CPUs.
  Add({.kind = Series::Kind::kWaiting}, {job.requested.cpus * tasks},
      UnixSeconds(job.eligible_time), until, sign);
}

void UsageChanges::AddHolding(const Job& job, int64_t from, std::optional<int64_t> to, int sign) {
  if (from == to) return;
  const Counts counts = CountsOf(Allocated(job));
  const JobRequest& request = *job.request;
  Add({.kind = Series::Kind::kAllocated}, counts, from, to, sign);
  Add({Series::Kind::kAccount, job.owner.user, ToLower(request.account)}, counts, from, to, sign);
  if (!request.wckey.empty()) {
    const std::string_view wckey = request.wckey;
    Add({Series::Kind::kWckey, job.owner.user, ToLower(wckey.substr(wckey.starts_with('*')))},
        counts, from, to, sign);
  }
  if (job.started.reservation_id != 0)
    Add(SeriesOfReservation(job.started.reservation_id), counts, from, to, sign);
}

void UsageChanges::Add(const Series& series, const Counts& counts, int64_t from,
                       std::optional<int64_t> to, int sign) {
  if (from == to) return;
  BySecond& by_second = series_[series];
  const auto add = [&](int64_t second, int times) {
    Counts& sums = by_second[second];
    sums.resize(std::max(sums.size(), counts.size()));
    for (size_t i = 0; i < counts.size(); ++i) sums[i] += counts[i] * static_cast<uint64_t>(times);
  };
  add(from, sign);
  if (to) add(*to, -sign);
}

}  // namespace drover
