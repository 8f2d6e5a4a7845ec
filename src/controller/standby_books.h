// The files in which a standby keeps the books, so that they are up to date when it comes to lead:
// the history and the record of changes to the directory, or else the outbox for slurmdbd.
#pragma once

#include <memory>
#include <string>

#include "accounting/history.h"
#include "accounting/outbox.h"
#include "base/files.h"
#include "controller/asides.h"
#include "controller/stored_records.h"

namespace drover {

struct BookFiles {
  const std::string& main() const { return uses_outbox ? outbox : history; }
  // Where a copy of the leader's main file is put together.
  std::string incoming() const { return main() + "-incoming"; }

  std::string history;
  std::string directory;
  std::string outbox;
  bool uses_outbox = false;
};

// For one thread at a time. It must be closed before a Controller opens the files.
class StandbyBooks final : public HistorySink {
 public:
  // When a cluster turns to slurmdbd, one controller `hands_in` its own history, and the rest put
  // theirs away.
  static Result<std::unique_ptr<StandbyBooks>> Open(const BookFiles& files,
                                                    const StoredRecords& stored, bool hands_in,
                                                    Time now);
  explicit StandbyBooks(const StoredRecords& stored) : stored_(stored) {}

  Result<uint64_t> Position() override { return sink().Position(); }
  Status Record(const HistoryChanges& changes) override;
  Status Sync() override { return sink().Sync(); }
  Status Take(const Aside& aside);

 private:
  HistorySink& sink();

  const StoredRecords& stored_;
  std::unique_ptr<History> history_;
  std::shared_ptr<Database> directory_;
  std::unique_ptr<Outbox> outbox_;
  uint64_t delivered_ = 0;  // As the leader has said, if that is still to be acted on.
};

// The rest, but for CopyBooks(), require that the files are closed.

// Renames the files, which belong to another state.
Status PutBooksAway(const BookFiles& files);
// Notes that they lack a part of the past, until AdoptCopy().
Status MarkIncomplete(const BookFiles& files, bool are_empty);
bool AreIncomplete(const BookFiles& files);
// One nameless file with all that a standby needs.
Result<Fd> CopyBooks(const BookFiles& files);
// Puts such a file, from incoming(), in the place of the main one.
Status AdoptCopy(const BookFiles& files);

}  // namespace drover
