// All the controller's jobs, by id. Copy-on-write, so that other threads can read a fixed view.
//
// A record takes over 2 KiB, and is mostly like others of its user's. So one that waits or has
// finished is kept as its delta from such a *model*, in a tenth of that, and is opened on demand.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/id_table.h"
#include "core/job_record.h"
#include "scheduler/kept_job.h"

namespace drover {

struct KeptRecord final : KeptJob {
  KeptRecord(JobId job, Shared<JobRecord> like, std::string difference)
      : id(job), uid(like->job.owner.uid), model(std::move(like)), delta(std::move(difference)) {}

  Shared<JobRecord> Open() const;
  Shared<Job> OpenJob() const override { return JobOf(Open()); }
  void Prefetch() const {
    constexpr size_t kCacheLineBytes = 64;
    for (size_t at = 0; at < delta.size(); at += kCacheLineBytes) __builtin_prefetch(&delta[at]);
  }

  JobId id;
  uint32_t uid;
  Shared<JobRecord> model;  // Of the same user.
  std::string delta;        // Empty if the model is the record itself.
};

// Opens many records in a row, in a quarter of the time: it changes one that it gave out before
// into the next, if nobody holds that any more. For one thread.
class RecordOpener {
 public:
  // `kept` must outlive the opener.
  Shared<JobRecord> Open(const KeptRecord& kept);

 private:
  struct Copy {
    std::shared_ptr<JobRecord> record;
    const KeptRecord* of = nullptr;
  };

  // By model. Two, so that the caller may hold on to one.
  std::unordered_map<const JobRecord*, std::array<Copy, 2>> copies_;
};

// One thread may use it at a time, even to read.
class JobTable {
 public:
  // So many that each user has several, and so few that what is kept by their ids stays cached.
  static constexpr uint64_t kSlice = 65'536;

  // Null if there is none. It may be a new copy, which lasts only while it is held, and whose
  // Shared<> members have new addresses.
  Shared<JobRecord> Find(JobId id) const;
  const Shared<KeptRecord>& FindKept(JobId id) const { return kept_.Find(id); }
  // The one with the lowest id that is `from` or more.
  const Shared<KeptRecord>& FindKeptFrom(JobId from) const { return kept_.FindFrom(from); }
  bool Contains(JobId id) const { return kept_.Find(id) != nullptr; }

  const Shared<KeptRecord>& Put(Shared<JobRecord> record);
  void PutKept(Shared<KeptRecord> kept);
  void Erase(JobId id);

  // A copy that later changes do not reach, for any other thread.
  JobTable Freeze();

  // By ascending id. `visit` must not change the table, and a record lasts only while it is held.
  void ForEach(const auto& visit) const {
    RecordOpener opener;
    kept_.ForEach([&](const Shared<KeptRecord>& kept) { visit(opener.Open(*kept)); });
  }
  // Faster, since it keeps a model in the cache, but only each user's jobs come by ascending id.
  void ForEachByUser(const auto& visit) const {
    for (std::optional<JobId> from = JobId::kNone; from;)
      from = ForSomeByUser(*from, kSlice, visit);
  }
  // The next `count` or so. Returns where to go on, or nothing at the end.
  std::optional<JobId> ForSomeByUser(JobId from, uint64_t count, const auto& visit) const {
    const Slice slice = SliceFrom(from, count);
    for (const auto& [uid, records] : slice.by_user) {
      RecordOpener opener;
      for (size_t i = 0; i < records.size(); ++i) {
        if (i + 4 < records.size()) __builtin_prefetch(records[i + 4]);
        if (i + 2 < records.size()) records[i + 2]->Prefetch();
        visit(opener.Open(*records[i]));
      }
    }
    return slice.next;
  }
  // Those that have started and not finished. It opens no other.
  void ForEachUnderWay(const auto& visit) const {
    kept_.ForEach([&](const Shared<KeptRecord>& kept) {
      if (kept->delta.empty() && HasStarted(kept->model->job) && !IsFinished(kept->model->job))
        visit(kept->model);
    });
  }
  void ForEachOfUser(uint32_t uid, const auto& visit) const {
    RecordOpener opener;
    kept_.ForEach([&](const Shared<KeptRecord>& kept) {
      if (kept->uid == uid) visit(opener.Open(*kept));
    });
  }
  void ForEachKept(const auto& visit) const { kept_.ForEach(visit); }

 private:
  struct Model {
    Shared<JobRecord> record;
    uint32_t uses = 0;
  };

  struct Slice {
    std::map<uint32_t, std::vector<const KeptRecord*>> by_user;
    std::optional<JobId> next;
  };

  Slice SliceFrom(JobId from, uint64_t count) const;
  Shared<KeptRecord> Pack(const Shared<JobRecord>& record);

  IdTable<JobId, const KeptRecord> kept_;
  std::map<std::pair<uint32_t, bool>, Model> models_;  // By user, and by whether it has started.
  // The last that was put or found. With more, small tests would never see a job opened twice.
  mutable Shared<JobRecord> latest_;
};

}  // namespace drover
