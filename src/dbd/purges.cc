#include "dbd/purges.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <deque>
#include <optional>
#include <string>

#include "accounting/purge.h"
#include "base/files.h"
#include "base/log.h"

namespace drover::dbd {
namespace {

constexpr Duration kInterval = std::chrono::hours(1);
// By RecordKind.
constexpr std::array<std::string_view, kRecordKinds> kNames = {"step", "job",   "event",
                                                               "resv", "usage", "txn"};

// A new file that no one else could have laid in wait for, since the folder may be /tmp.
Result<Fd> CreateArchive(const std::string& folder, std::string name) {
  std::ranges::replace(name, '/', '_');
  std::string path = JoinPath(folder, name + "_XXXXXX.sql");
  Fd file(mkostemps(path.data(), 4, O_APPEND | O_CLOEXEC));
  if (!file.valid()) return SystemError("cannot make an archive in ArchiveDir {}", folder);
  ASSIGN_OR_RETURN(const Fd parent, OpenFile(folder, O_RDONLY | O_DIRECTORY));
  if (fsync(parent.get()) != 0) return SystemError("cannot sync {}", folder);
  LogInfo("archiving to {}", path);
  return file;
}

}  // namespace

// Belongs to the writer's thread.
class Purges::Round {
 public:
  Round(ServerConfig config, Time now, std::shared_ptr<Database> database)
      : config_(std::move(config)), now_(now), database_(std::move(database)) {}

  // Returns whether there is more to do.
  bool Step() {
    if (!tasks_ && !Plan()) return false;
    if (tasks_->empty()) return false;
    const auto& [cluster, kind] = tasks_->front();
    const bool archives = RetentionOf(kind).archived ||
                          (kind == RecordKind::kJob && RetentionOf(RecordKind::kStep).archived);
    const Archiver archive = [this](RecordKind of, const std::string& text) {
      return Archive(of, text);
    };
    const Time limit = PurgeLimit(RetentionOf(kind), now_);
    const Result<size_t> removed =
        PurgeBatch(History(database_, cluster), kind, limit, archives ? archive : nullptr);
    if (removed.ok() && *removed != 0) {
      removed_ += *removed;
      return true;
    }
    const std::string what =
        fmt::format("{} records{}", kNames.at(static_cast<size_t>(kind)),
                    kind == RecordKind::kTransaction ? "" : " of cluster " + cluster);
    if (!removed.ok()) LogError("the purge of {} has stopped: {}", what, removed.error().message);
    if (removed_ != 0)
      LogInfo("purged {} from before {}: {} rows", what, FormatTime(limit), removed_);
    removed_ = 0;
    files_ = {};
    tasks_->pop_front();
    return true;
  }

 private:
  struct Task {
    std::string cluster;
    RecordKind kind{};
  };

  const Retention& RetentionOf(RecordKind kind) const {
    return config_.retention.at(static_cast<size_t>(kind));
  }

  bool Plan() {
    const Result<std::vector<std::string>> clusters = ClustersWithHistory(*database_);
    if (!clusters.ok()) {
      LogError("nothing is purged this hour: {}", clusters.error().message);
      return false;
    }
    tasks_.emplace();
    for (size_t i = 0; i < kRecordKinds; ++i) {
      const auto kind = static_cast<RecordKind>(i);
      if (RetentionOf(kind).count == 0) continue;
      if (kind == RecordKind::kTransaction) {
        tasks_->push_back({clusters->empty() ? "" : clusters->front(), kind});
        continue;
      }
      for (const std::string& cluster : *clusters) tasks_->push_back({cluster, kind});
    }
    return true;
  }

  Status Archive(RecordKind kind, const std::string& statements) {
    if (!RetentionOf(kind).archived) return {};
    Fd& file = files_.at(static_cast<size_t>(kind));
    if (!file.valid()) {
      ASSIGN_OR_RETURN(
          file, CreateArchive(
                    config_.archive_folder,
                    fmt::format("{}_{}_archive_{}",
                                kind == RecordKind::kTransaction ? "all" : tasks_->front().cluster,
                                kNames.at(static_cast<size_t>(kind)), FormatTime(now_))));
    }
    RETURN_IF_ERROR(WriteAll(file.get(), statements));
    return fdatasync(file.get()) == 0 ? Status() : SystemError("cannot sync an archive");
  }

  const ServerConfig config_;
  const Time now_;
  const std::shared_ptr<Database> database_;
  std::optional<std::deque<Task>> tasks_;
  std::array<Fd, kRecordKinds> files_;
  size_t removed_ = 0;
};

void Purges::Begin() {
  loop_.Cancel(timer_);
  round_ = nullptr;
  if (std::ranges::all_of(config_.retention, [](const Retention& one) { return one.count == 0; }))
    return;
  if (!config_.archive_script.empty()) {
    LogError("nothing is purged while ArchiveScript is set, since that can't archive these tables");
    return;
  }
  round_ = std::make_shared<Round>(config_, loop_.Now(), storage_.writer().database);
  Continue(round_);
}

void Purges::Continue(const std::shared_ptr<Round>& round) {
  storage_.writer().worker->Run([this, round] {
    loop_.Post([this, round, more = round->Step()] {
      if (round != round_) return;
      if (more) return Continue(round);
      timer_ = loop_.After(kInterval, [this] { Begin(); });
    });
  });
}

}  // namespace drover::dbd
