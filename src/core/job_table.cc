#include "core/job_table.h"

#include <iterator>

#include "base/delta.h"

namespace drover {
namespace {

// A model that is further off than this is replaced at once. Any is in time, as its user's jobs
// drift.
constexpr size_t kMaxDeltaBytes = 768;
constexpr uint32_t kMaxUsesOfModel = 512;
constexpr size_t kMaxModelsInOpener = 4096;

// The others change often, and the scheduler holds them open anyway.
bool IsAtRest(const Job& job) {
  return (job.state == JobState::kPending || IsFinished(job)) &&
         (!IsArray(job) || job.array.single);
}

}  // namespace

Shared<JobRecord> KeptRecord::Open() const {
  if (delta.empty()) return model;
  auto record = std::make_shared<JobRecord>(*model);
  CHECK(ApplyDelta(delta, *record).ok());
  return record;
}

Shared<JobRecord> RecordOpener::Open(const KeptRecord& kept) {
  if (kept.delta.empty()) return kept.model;
  if (copies_.size() >= kMaxModelsInOpener) copies_.clear();
  std::array<Copy, 2>& pair = copies_[kept.model.get()];
  Copy& copy = pair.at(pair[0].record.use_count() > 1 ? 1 : 0);
  if (copy.record.use_count() == 1) {
    UndoDelta(copy.of->delta, *kept.model, *copy.record);
  } else {
    copy.record = std::make_shared<JobRecord>(*kept.model);
  }
  CHECK(ApplyDelta(kept.delta, *copy.record).ok());
  copy.of = &kept;
  return copy.record;
}

Shared<JobRecord> JobTable::Find(JobId id) const {
  if (latest_ && latest_->job.id == id) return latest_;
  const Shared<KeptRecord>& kept = kept_.Find(id);
  if (!kept) return nullptr;
  if (kept->delta.empty()) return kept->model;
  latest_ = kept->Open();
  return latest_;
}

JobTable::Slice JobTable::SliceFrom(JobId from, uint64_t count) const {
  std::unordered_map<uint32_t, std::vector<const KeptRecord*>> users;
  const std::optional<JobId> next = kept_.ForSome(
      from, count, [&](const Shared<KeptRecord>& kept) { users[kept->uid].push_back(kept.get()); });
  return {{std::make_move_iterator(users.begin()), std::make_move_iterator(users.end())}, next};
}

Shared<KeptRecord> JobTable::Pack(const Shared<JobRecord>& record) {
  const Job& job = record->job;
  if (IsAtRest(job)) {
    Model& model = models_[{job.owner.uid, HasStarted(job)}];
    if (model.record && ++model.uses < kMaxUsesOfModel) {
      std::string delta;
      delta.reserve(kMaxDeltaBytes);
      AppendDelta(*model.record, *record, delta);
      if (delta.size() <= kMaxDeltaBytes) {
        delta.shrink_to_fit();
        return std::make_shared<const KeptRecord>(job.id, model.record, std::move(delta));
      }
    }
    model = {record};
  }
  return std::make_shared<const KeptRecord>(job.id, record, std::string());
}

const Shared<KeptRecord>& JobTable::Put(Shared<JobRecord> record) {
  const JobId id = record->job.id;
  kept_.Put(id, Pack(record));
  latest_ = std::move(record);
  return kept_.Find(id);
}

void JobTable::PutKept(Shared<KeptRecord> kept) {
  latest_ = nullptr;
  const JobId id = kept->id;
  kept_.Put(id, std::move(kept));
}

void JobTable::Erase(JobId id) {
  latest_ = nullptr;
  kept_.Erase(id);
}

JobTable JobTable::Freeze() {
  JobTable view;
  view.kept_ = kept_.Freeze();
  return view;
}

}  // namespace drover
