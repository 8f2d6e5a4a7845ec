// A standby's copy of the state in etcd, which it keeps up to date together with its books. It also
// moves a state from StateSaveLocation into etcd, and back.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "controller/recovery.h"
#include "controller/standby_books.h"
#include "etcd/courier.h"
#include "etcd/etcd_store.h"

namespace drover {

// For one thread at a time. Its calls block.
class Replica {
 public:
  struct Place {
    Disk& disk;
    std::string folder;  // StateSaveLocation
    BookFiles books;
    std::vector<std::string> names;  // Of the controllers. Only the first may put a state in etcd.
    uint32_t index = 0;              // Of this one.
  };
  // What a Journal goes on from.
  struct Handover {
    State state;
    EventFeed feed;
    std::unique_ptr<Store> store;
  };

  Replica(EtcdClient& client, Place place);
  ~Replica();
  // Before anything else.
  Status LockFolder();

  const Place& place() const { return place_; }
  const std::string& name() const { return place_.names.at(place_.index); }
  // Safe on any thread.
  StoredRecords& stored_records() { return stored_; }

  // Applies what is new. If this succeeds, the controller is able to lead.
  Status Follow();
  // Whether the last Follow() has succeeded, and nothing has been dropped since.
  bool is_current() const { return is_current_ && copy_ != nullptr; }
  // Whether the books lack a part of the past, because the log did not reach back to them.
  bool lacks_history() const { return lacks_history_; }
  // Takes a step towards getting the leader's.
  Status FetchHistory();

  // Closes the books. Nothing more may be called until the term's Controller has closed them too.
  Result<Handover> TakeOver(const std::shared_ptr<EtcdTerm>& term);
  // Moves the state from etcd to the folder, for a controller without etcd.
  Status Leave(const std::shared_ptr<EtcdTerm>& term);

 private:
  struct Copy;

  EtcdSeat SeatFor(const std::shared_ptr<EtcdTerm>& term) const;
  Status BeginCopy();
  Status Advance();
  Status LoadFolder();
  Status JoinState();
  Status LoadSnapshot();
  Status ReadOn();
  Result<std::unique_ptr<Store>> Found(const std::shared_ptr<EtcdTerm>& term);

  EtcdClient& client_;
  const Place place_;
  StoredRecords stored_;
  std::unique_ptr<DiskFile> lock_;
  EtcdView view_;
  std::unique_ptr<Copy> copy_;
  bool is_current_ = false;
  bool lacks_history_ = false;
  std::optional<FileReceiver> receiver_;
};

}  // namespace drover
