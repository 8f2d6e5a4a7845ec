// A node's record of its runs, which outlasts the agent. docs/spool-format.md describes it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "model/node_orders.h"

namespace drover {

struct RunRecord {
  uint32_t version = 0;
  int32_t session = 0;  // The supervisor's, which its tasks start in.
  std::optional<Exited> exited;
  FIELDS(version, session, exited)
};

// JOB.ATTEMPT.STEP
std::string RunName(const RunKey& run);

class Spool {
 public:
  // Nodes that share a host may share `spool_folder`.
  Spool(std::string_view spool_folder, std::string_view node);

  // For the agent.

  // Makes the folders and returns the incarnation. Refuses folders that others could change.
  Result<std::string> Prepare();
  // Every run that has a record or a socket.
  Result<std::vector<RunKey>> List() const;
  std::string SocketPath(const RunKey& run) const;
  // kNotFound: nothing of the run has executed. kBusy: its supervisor is alive.
  Result<RunRecord> ReadAbandoned(const RunKey& run) const;
  // Keeps a script's folder as a spare: making and removing one takes a block of the disk each
  // time.
  void Remove(const RunKey& run);
  // Gives a run that has its socket a spare folder, if it needs one and there is one.
  void LendFolder(const RunKey& run);

  // For both. Waits until no other process of the node holds the lock, and holds it for as long as
  // the result is open.
  Result<Fd> Lock() const;

  // For a supervisor.

  // Makes the record and locks it for as long as the result is open. Succeeds once for a run.
  Result<Fd> Claim(const RunKey& run) const;
  static Status RecordExit(const Fd& record, const Exited& exited);
  // Makes the record outlast a loss of power.
  Status Sync(const Fd& record) const;
  // Returns the path of a program that only `owner` can read.
  Result<std::string> StoreScript(const RunKey& run, std::string_view script,
                                  const Owner& owner) const;
  // Returns the path of a file that only `owner` can read.
  Result<std::string> StoreX11Authority(const RunKey& run, std::string_view bytes,
                                        const Owner& owner) const;

 private:
  std::string RecordPath(const RunKey& run) const;
  std::string ScriptFolder(const RunKey& run) const;
  std::string SpareFolder(size_t number) const;
  std::string X11AuthorityPath(const RunKey& run) const;

  std::string folder_;
  std::string runs_folder_;
  size_t spare_folders_ = 0;
};

}  // namespace drover
