// Mounting a container's files: an overlay on its image, in a user and a mount namespace of the
// calling process. One set of files must not be under two overlays at once, so all who use a named
// container at one time share these namespaces, and find each other by records in its folder.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "image/containers.h"
#include "step/container_messages.h"

namespace drover {

// What a step needs to join a container that runs.
struct RunningContainer {
  uint32_t version = 0;
  HeldNamespaces namespaces;  // With no descriptors, the keeper only has the files mounted.
  bool joinable = false;
  ContainerOptions options;                  // With the switches settled.
  std::vector<std::string> added_variables;  // By the driver and the entrypoint.
  bool has_driver = false;
  FIELDS(version, namespaces, joinable, options, added_variables, has_driver)
};

class MountedRoot {
 public:
  // Keeps other users of a named container waiting until Announce. With `scratch`, the files need
  // not outlast this mount, so nothing is ever synced.
  static Result<MountedRoot> Attach(StoredContainer& container, bool scratch);

  const std::string& path() const { return path_; }
  // Some other process's container that may be joined, whose namespaces this process now holds too.
  const std::optional<RunningContainer>& running() const { return running_; }
  // Lets others find this process, for as long as this object lives.
  Status Announce(RunningContainer own);

 private:
  Result<bool> JoinOthers(const std::string& records);

  std::string path_;
  std::string record_path_;  // Empty for an unnamed container.
  Fd turn_;
  Fd record_;
  std::optional<RunningContainer> running_;
  std::vector<Fd> held_;
};

// Fails, naming the setting to blame, unless users may make user namespaces here. It makes none, so
// it can be asked before a pull.
Status CheckUserNamespaces();

}  // namespace drover
