// slurmdbd's connections to the database, each with the thread that uses it.
#pragma once

#include <array>
#include <memory>

#include "accounting/directory_store.h"
#include "accounting/history.h"
#include "model/server_config.h"
#include "wire/loop.h"

namespace drover::dbd {

class Storage {
 public:
  struct Lane {
    std::shared_ptr<Database> database;
    std::unique_ptr<Worker> worker;
  };

  // Fails if the database refuses, but not if it is only away.
  static Result<std::unique_ptr<Storage>> Open(const StorageConfig& config);

  DirectoryStore& directory() { return *directory_; }
  // For changes to the directory, which so never wait behind the history's.
  // Its connection is for reading the history meanwhile.
  Lane& changer() { return changer_; }
  // All that writes the history.
  Lane& writer() { return writer_; }
  // The next in turn.
  Lane& NextReader() { return readers_[++reads_ % readers_.size()]; }
  // Lets the threads finish their tasks.
  void Stop();

 private:
  std::unique_ptr<DirectoryStore> directory_;
  Lane changer_;
  Lane writer_;
  std::array<Lane, 2> readers_;
  size_t reads_ = 0;
};

}  // namespace drover::dbd
