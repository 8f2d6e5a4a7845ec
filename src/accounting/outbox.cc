#include "accounting/outbox.h"

#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <utility>

#include "accounting/moving.h"
#include "base/log.h"
#include "base/paths.h"
#include "base/random.h"

namespace drover {
namespace {

using Access = Database::Access;

constexpr size_t kMaxRecordsInPart = 2000;
constexpr size_t kMaxPartsSent = 256;
constexpr size_t kMaxBytesSent = size_t{1} << 20;  // One more part may end a delivery.

// Positive, since 0 stands for none.
int64_t MakeToken() {
  uint64_t token = 0;
  std::memcpy(&token, RandomBytes(sizeof token).data(), sizeof token);
  return static_cast<int64_t>(token >> 1 | 1);
}

}  // namespace

Result<std::unique_ptr<Outbox>> Outbox::Open(const std::string& path) {
  ASSIGN_OR_RETURN(std::shared_ptr<Database> database, OpenStore(path, SchemaPart::kOutbox));
  auto outbox = std::make_unique<Outbox>(std::move(database));
  RETURN_IF_ERROR(outbox->Count());
  return outbox;
}

Status Outbox::Count() {
  ASSIGN_OR_RETURN(const int64_t records,
                   database_->ReadInteger("SELECT SUM(records) FROM drover_outbox"));
  waiting_ = static_cast<uint64_t>(records);
  return {};
}

Status Outbox::TakeOver(const std::string& history_path, const std::string& directory_path,
                        Time now) {
  if (!Exists(history_path)) return {};
  ASSIGN_OR_RETURN(std::unique_ptr<History> history, History::Open(history_path));
  ASSIGN_OR_RETURN(const uint64_t position, history->Position());
  ASSIGN_OR_RETURN(const uint64_t own_position, Position());
  // If they are level, only the renaming is left to do.
  if (position != own_position) {
    LogInfo("moving the history in {} to slurmdbd", history_path);
    const TakeChanges take = [this](const HistoryChanges& part) { return Insert(part); };
    const auto queue = [&]() -> Status {
      RETURN_IF_ERROR(ExportHistory(*history, now, take));
      if (Exists(directory_path)) {
        ASSIGN_OR_RETURN(const auto directory, OpenStore(directory_path, SchemaPart::kDirectory));
        RETURN_IF_ERROR(ExportTransactions(*directory, take));
      }
      return database_->Run("UPDATE drover_outbox_head SET log_index = ?",
                            {static_cast<int64_t>(position)});
    };
    RETURN_IF_ERROR(database_->InTransaction(Access::kWrite, queue));
  }
  history.reset();  // Which empties its -wal file into it.
  std::string kept = history_path + ".moved";
  for (int number = 2; Exists(kept); ++number)
    kept = fmt::format("{}.moved{}", history_path, number);
  if (std::rename(history_path.c_str(), kept.c_str()) != 0)
    return SystemError("cannot rename {}", history_path);
  return Count();
}

Result<uint64_t> Outbox::Position() {
  ASSIGN_OR_RETURN(const int64_t index,
                   database_->ReadInteger("SELECT log_index FROM drover_outbox_head"));
  return static_cast<uint64_t>(index);
}

Status Outbox::Insert(const HistoryChanges& part) {
  return database_->Run(
      "INSERT INTO drover_outbox (token, records, image) VALUES (?, ?, ?)",
      {MakeToken(), static_cast<int64_t>(part.size()), SqlBlob{EncodeImage(part)}});
}

Status Outbox::Record(const HistoryChanges& changes) {
  uint64_t records = 0;
  const auto write = [&]() -> Status {
    for (const HistoryChanges& part : Divide(changes, kMaxRecordsInPart)) {
      RETURN_IF_ERROR(Insert(part));
      records += part.size();
    }
    return database_->Run("UPDATE drover_outbox_head SET log_index = ?",
                          {static_cast<int64_t>(changes.log_index)});
  };
  RETURN_IF_ERROR(database_->InTransaction(Access::kWrite, write));
  waiting_ += records;
  if (records > 0) positions_[database_->last_key()] = changes.log_index;
  return {};
}

Result<bool> Outbox::Acknowledge(uint64_t token) {
  const auto key = static_cast<int64_t>(token);
  ASSIGN_OR_RETURN(const int64_t delivered,
                   database_->ReadInteger("SELECT delivered FROM drover_outbox_head"));
  if (delivered == key) return true;
  ASSIGN_OR_RETURN(const int64_t number,
                   database_->ReadInteger("SELECT id FROM drover_outbox WHERE token = ?", {key}));
  if (number == 0) return false;
  ASSIGN_OR_RETURN(
      const int64_t records,
      database_->ReadInteger("SELECT SUM(records) FROM drover_outbox WHERE id <= ?", {number}));
  const auto drop = [&]() -> Status {
    RETURN_IF_ERROR(database_->Run("DELETE FROM drover_outbox WHERE id <= ?", {number}));
    return database_->Run("UPDATE drover_outbox_head SET delivered = ?", {key});
  };
  // If this is lost, slurmdbd's token leads here again.
  RETURN_IF_ERROR(database_->SyncCommits(false));
  const Status dropped = database_->InTransaction(Access::kWrite, drop);
  RETURN_IF_ERROR(database_->SyncCommits(true));
  RETURN_IF_ERROR(dropped);
  waiting_ -= static_cast<uint64_t>(records);
  while (!positions_.empty() && positions_.begin()->first <= number)
    delivered_through_ = positions_.extract(positions_.begin()).mapped();
  return true;
}

Status Outbox::DropBatches(uint64_t first, uint64_t last) {
  std::vector<int64_t> numbers;
  const auto choose = [&](const SqlRow& row) -> Result<bool> {
    HistoryChanges part;
    RETURN_IF_ERROR(DecodeImage(row.Bytes(1), part));
    if (part.log_index >= first && part.log_index <= last) numbers.push_back(row.Integer(0));
    return part.log_index <= last;
  };
  RETURN_IF_ERROR(database_->Run("SELECT id, image FROM drover_outbox ORDER BY id", {}, choose));
  const auto drop = [&]() -> Status {
    for (const int64_t number : numbers)
      RETURN_IF_ERROR(database_->Run("DELETE FROM drover_outbox WHERE id = ?", {number}));
    return {};
  };
  RETURN_IF_ERROR(database_->InTransaction(Access::kWrite, drop));
  return Count();
}

Result<Outbox::Oldest> Outbox::ReadOldest() {
  Oldest oldest;
  size_t bytes = 0;
  RETURN_IF_ERROR(database_->Run(
      "SELECT id, token, image FROM drover_outbox ORDER BY id", {}, [&](const SqlRow& row) {
        oldest.number = row.Integer(0);
        oldest.token = static_cast<uint64_t>(row.Integer(1));
        bytes += oldest.images.emplace_back(row.Bytes(2)).size();
        return bytes < kMaxBytesSent && oldest.images.size() < kMaxPartsSent;
      }));
  return oldest;
}

Result<int64_t> Outbox::Newest() {
  return database_->ReadInteger("SELECT MAX(id) FROM drover_outbox");
}

}  // namespace drover
