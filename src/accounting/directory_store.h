// The directory's home: SQL tables, with a record of each change. docs/accounts.md has the format.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "accounting/sql.h"
#include "directory/change.h"
#include "directory/listing.h"

namespace drover {

// Safe on any thread. Calls may wait for the database. Each version that they return is durable.
class DirectoryStore {
 public:
  struct Applied {
    DirectoryOutcome outcome;
    Shared<Directory> directory;  // The latest version.
  };

  // A controller's own.
  static Result<std::unique_ptr<DirectoryStore>> Open(const std::string& path);
  explicit DirectoryStore(std::shared_ptr<Database> database) : database_(std::move(database)) {}

  // These two enter a controller's cluster if need be, and return the latest version. `copy` is the
  // last that the controller saw, whose ids are never used again. If it came from another store, it
  // replaces all of the controller's own, and is added to what slurmdbd has.
  Result<Shared<Directory>> Register(const std::string& cluster, const Directory& copy);
  Result<Shared<Directory>> Enrol(const ClusterEntry& cluster, const Directory& copy,
                                  const std::string& default_qos);

  // For a cluster that had no federated job left under that version. Does nothing under another.
  Result<Shared<Directory>> EndDrain(const std::string& cluster, uint64_t version);

  // Reads the database again, and sets it up if it is empty.
  Result<Shared<Directory>> Load();
  // Without waiting. Null until a call has succeeded.
  Shared<Directory> latest() const;

  // An actor's request that is repeated with the same id is answered as it was before.
  Result<Applied> Apply(const directory::Site& site, const directory::Actor& actor,
                        const std::string& request_id, const ChangeDirectory& request, Time now);

  // Requires latest(). The listing must not outlive the store.
  Result<std::unique_ptr<directory::Listing>> List(directory::Viewpoint viewpoint,
                                                   ListDirectory request, Time now);

 private:
  // In one transaction. `change` replaces its argument with the next version, or leaves it.
  Result<Shared<Directory>> Transact(const std::function<Status(Shared<Directory>&)>& change);
  Result<Shared<Directory>> ReadStored();

  std::mutex database_mutex_;
  std::shared_ptr<Database> database_;
  // Writing `latest_` takes both mutexes, so that a listing never waits for the disk.
  mutable std::mutex latest_mutex_;
  Shared<Directory> latest_;
};

}  // namespace drover
