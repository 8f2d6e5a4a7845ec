#include "controller/standby_books.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "accounting/moving.h"
#include "base/log.h"
#include "base/paths.h"

namespace drover {
namespace {

constexpr std::string_view kWereEmpty = "were empty\n";

std::string IncompleteMark(const BookFiles& files) { return files.main() + "-incomplete"; }

void RemoveBook(const std::string& path) {
  for (const char* suffix : {"-wal", "-shm", "-journal", ""}) unlink((path + suffix).c_str());
}

Status PutBookAway(const std::string& path) {
  if (!Exists(path)) return {};
  std::string kept = path + ".replaced";
  for (int number = 2; Exists(kept); ++number) kept = fmt::format("{}.replaced{}", path, number);
  for (const char* suffix : {"-wal", "-shm", ""}) {
    if (std::rename((path + suffix).c_str(), (kept + suffix).c_str()) != 0 && errno != ENOENT)
      return SystemError("cannot rename {}{}", path, suffix);
  }
  LogInfo("{} is no longer used, and is kept as {}", path, kept);
  return {};
}

Status WriteTransactionRows(Database& directory, const HistoryChanges& changes) {
  return directory.InTransaction(Database::Access::kWrite,
                                 [&] { return WritePlainRows({directory}, changes.plain_rows); });
}

// The directory itself is in the state, and a stale store of the same origin would win over that.
// So only the record of its changes is copied, in a table of the history's copy.
Status PackTransactions(const BookFiles& files, Database& copy) {
  ASSIGN_OR_RETURN(const auto directory, OpenStore(files.directory, SchemaPart::kDirectory));
  RETURN_IF_ERROR(copy.Alter("CREATE TABLE drover_parcel (image BLOB)"));
  return ExportTransactions(*directory, [&](const HistoryChanges& part) {
    return copy.Run("INSERT INTO drover_parcel VALUES (?)", {SqlBlob{EncodeImage(part)}});
  });
}

Status UnpackTransactions(const BookFiles& files) {
  ASSIGN_OR_RETURN(const auto copy, OpenStore(files.incoming(), SchemaPart::kHistory));
  ASSIGN_OR_RETURN(const auto directory, OpenStore(files.directory, SchemaPart::kDirectory));
  const auto unpack = [&](const SqlRow& row) -> Result<bool> {
    HistoryChanges part;
    RETURN_IF_ERROR(DecodeImage(row.Bytes(0), part));
    RETURN_IF_ERROR(WriteTransactionRows(*directory, part));
    return true;
  };
  RETURN_IF_ERROR(copy->Run("SELECT image FROM drover_parcel ORDER BY rowid", {}, unpack));
  return copy->Alter("DROP TABLE drover_parcel");
}

// A history that the leader is handing in is the leader's to deliver.
Status DropHandedIn(const BookFiles& files) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Outbox> outbox, Outbox::Open(files.incoming()));
  return outbox->DropBatches(0, 0);
}

}  // namespace

Result<std::unique_ptr<StandbyBooks>> StandbyBooks::Open(const BookFiles& files,
                                                         const StoredRecords& stored, bool hands_in,
                                                         Time now) {
  auto books = std::make_unique<StandbyBooks>(stored);
  if (files.uses_outbox) {
    ASSIGN_OR_RETURN(books->outbox_, Outbox::Open(files.outbox));
    RETURN_IF_ERROR(hands_in ? books->outbox_->TakeOver(files.history, files.directory, now)
                             : PutBookAway(files.history));
  } else {
    ASSIGN_OR_RETURN(books->history_, History::Open(files.history));
    ASSIGN_OR_RETURN(books->directory_, OpenStore(files.directory, SchemaPart::kDirectory));
  }
  return books;
}

HistorySink& StandbyBooks::sink() {
  if (outbox_) return *outbox_;
  return *history_;
}

Status StandbyBooks::Record(const HistoryChanges& changes) {
  RETURN_IF_ERROR(stored_.RecordIn(sink(), changes));
  if (!outbox_ || delivered_ == 0) return {};
  return outbox_->DropBatches(1, std::exchange(delivered_, 0));
}

Status StandbyBooks::Take(const Aside& aside) {
  if (aside.kind == Aside::Kind::kDelivery) delivered_ = aside.changes.log_index;
  if (!history_) return {};
  if (aside.kind == Aside::Kind::kTransaction)
    return WriteTransactionRows(*directory_, aside.changes);
  if (aside.kind != Aside::Kind::kImport) return {};
  std::vector<Shared<Job>> jobs;
  jobs.reserve(aside.changes.whole_jobs.size());
  for (const HistoryChanges::WholeJob& whole : aside.changes.whole_jobs) jobs.push_back(whole.job);
  RETURN_IF_ERROR(history_->Import(jobs));
  return {};
}

Status PutBooksAway(const BookFiles& files) {
  unlink(IncompleteMark(files).c_str());
  for (const std::string& path : {files.history, files.directory, files.outbox})
    RETURN_IF_ERROR(PutBookAway(path));
  return {};
}

Status MarkIncomplete(const BookFiles& files, bool are_empty) {
  if (AreIncomplete(files)) return {};
  return ReplaceFile(IncompleteMark(files), are_empty ? kWereEmpty : "", 0600);
}

bool AreIncomplete(const BookFiles& files) { return Exists(IncompleteMark(files)); }

Result<Fd> CopyBooks(const BookFiles& files) {
  const std::string path = files.main() + "-outgoing";
  const auto make = [&]() -> Result<Fd> {
    RETURN_IF_ERROR(OpenFile(path, O_WRONLY | O_CREAT | O_EXCL));
    ASSIGN_OR_RETURN(std::shared_ptr<Database> database, OpenSqlite(files.main()));
    RETURN_IF_ERROR(database->Run("VACUUM INTO ?", {path}));
    if (!files.uses_outbox) {
      ASSIGN_OR_RETURN(database, OpenSqlite(path));
      RETURN_IF_ERROR(PackTransactions(files, *database));
    }
    database.reset();  // Which empties its -wal file into it.
    return OpenFile(path, O_RDONLY);
  };
  RemoveBook(path);
  Result<Fd> copy = make();
  RemoveBook(path);
  return copy;
}

Status AdoptCopy(const BookFiles& files) {
  RETURN_IF_ERROR(files.uses_outbox ? DropHandedIn(files) : UnpackTransactions(files));
  const Result<std::string> mark = ReadFile(IncompleteMark(files), kWereEmpty.size());
  // Otherwise it may have a part of the past that the leader's lacks.
  if (mark.ok() && *mark == kWereEmpty) RemoveBook(files.main());
  RETURN_IF_ERROR(PutBookAway(files.main()));
  if (std::rename(files.incoming().c_str(), files.main().c_str()) != 0)
    return SystemError("cannot rename {}", files.incoming());
  unlink(IncompleteMark(files).c_str());
  return {};
}

}  // namespace drover
