#include "dbd/storage.h"

#include "accounting/schema.h"
#include "base/log.h"
#include "wire/io_loop.h"

namespace drover::dbd {

Result<std::unique_ptr<Storage>> Storage::Open(const StorageConfig& config) {
  auto storage = std::make_unique<Storage>();
  for (Lane* lane :
       {&storage->changer_, &storage->writer_, &storage->readers_[0], &storage->readers_[1]}) {
    ASSIGN_OR_RETURN(lane->database, OpenStore(config));
    lane->worker = StartWorkerThread();
  }
  ASSIGN_OR_RETURN(std::shared_ptr<Database> database, OpenStore(config));
  storage->directory_ = std::make_unique<DirectoryStore>(std::move(database));
  if (const Result<Shared<Directory>> loaded = storage->directory_->Load(); !loaded.ok()) {
    if (loaded.error().code != ErrorCode::kTimedOut) return loaded.error();
    LogError("going on without the database until it answers: {}", loaded.error().message);
  }
  return storage;
}

void Storage::Stop() {
  for (Lane* lane : {&changer_, &writer_, &readers_[0], &readers_[1]}) lane->worker.reset();
}

}  // namespace drover::dbd
