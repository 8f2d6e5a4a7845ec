// What `drover up` notes down of a cluster, so that it and `drover down` can find the daemons again
// however slurm.conf has changed since.
#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "wire/client.h"

namespace drover {

// Holds a lock on the folder, so that only one `drover up` or `drover down` works there at a time.
class LocalCluster {
 public:
  struct Record {
    std::string socket_folder;
    std::string slurm_user;
    std::string controller_pid_file;
    std::set<std::string> pid_files;  // Of all daemons.
  };

  // Waits for the lock. Makes the folder if `create`; without that, kNotFound means that no cluster
  // was ever started there.
  static Result<LocalCluster> Open(const std::string& folder, bool create);

  const Record& record() const { return record_; }
  // Earlier pid files stay noted for as long as they are held.
  Status Note(Record record);
  // That the controller has ended every job. It holds until the next Note.
  Status NoteCleanStop() const;
  bool StoppedCleanly() const;

  // Those of another host, which shares the folder, are given as 0.
  std::vector<pid_t> RunningDaemons() const;
  Client MakeClient() const;

 private:
  LocalCluster(std::string record_path, Fd lock)
      : record_path_(std::move(record_path)), lock_(std::move(lock)) {}

  std::string CleanStopPath() const { return record_path_ + ".stopped"; }

  std::string record_path_;
  Fd lock_;
  Record record_;
};

// Asks them to stop, and kills those that do not. Returns once all have gone.
Status StopDaemons(const std::vector<pid_t>& pids);

}  // namespace drover
