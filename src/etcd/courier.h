// Carries a file of any size from the leader to a standby, through one key of that standby's. So it
// needs no connection between the two, and etcd never holds more than a piece.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/files.h"
#include "etcd/election.h"

namespace drover {

// The leader's end. For one thread at a time.
class FileSender {
 public:
  // Is called for each standby that begins to ask.
  using Open = std::function<Result<Fd>()>;

  FileSender(EtcdClient& client, Open open) : client_(client), open_(std::move(open)) {}
  // Answers those who wait. Returns whether there were any.
  Result<bool> Serve();

 private:
  struct Copy {
    std::string source;
    Fd file;
    uint64_t total_bytes = 0;
  };

  Status Answer(const EtcdItem& item, EtcdSlip slip);

  EtcdClient& client_;
  const Open open_;
  std::map<std::string, Copy> copies_;  // By key.
};

// A standby's end. For one thread at a time.
class FileReceiver {
 public:
  FileReceiver(EtcdClient& client, const std::string& name, std::string path);
  // Takes the piece that has come, if any, and asks for the next. Returns true once the whole file
  // is at the path, and synced. A new leader begins again.
  Result<bool> Fetch();

 private:
  Status Take(const EtcdSlip& slip);

  EtcdClient& client_;
  const std::string key_;
  const std::string path_;
  Fd file_;
  std::string source_;
  uint64_t received_bytes_ = 0;
  uint64_t total_bytes_ = 0;
  bool asked_ = false;
};

}  // namespace drover
