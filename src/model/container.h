// Running in a container image: what a user asks for, what a site sets, and what the controller
// remembers of named containers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"

namespace drover {

struct ContainerMount {
  std::string source;  // An absolute path on the node, or "tmpfs".
  std::string target;
  bool read_only = false;
  bool operator==(const ContainerMount&) const = default;
  FIELDS(source, target, read_only)
};

// What a site may give a default for. What is not set is left to the site, and then to Drover.
struct ContainerSwitches {
  std::optional<bool> mount_home;
  std::optional<bool> remap_root;
  std::optional<bool> entrypoint;
  std::optional<bool> writable;
  FIELDS(mount_home, remap_root, entrypoint, writable)
};

// The --container-* options.
struct ContainerOptions {
  enum class Mode : uint8_t {
    kAuto,
    kCreate,  // The name must be new on the node.
    kExec,    // The container must be running.
    kNoExec,  // Its files, but namespaces and mounts of the step's own.
  };
  std::string image;  // As FormatImageReference spells it.
  std::string name;
  Mode mode = Mode::kAuto;
  std::vector<ContainerMount> mounts;
  std::string workdir;
  std::string save_path;  // Absolute.
  ContainerSwitches switches;
  bool entrypoint_log = false;
  std::vector<std::string> kept_variables;  // --container-env
  bool own_network = false;
  bool own_ipc = false;
  bool own_host_name = false;
  bool shows_progress = false;  // The tasks' standard error ends at a terminal.
  // No container: the command is a request of `drover images`, for the node's cache.
  bool inventory = false;
  FIELDS(image, name, mode, mounts, workdir, save_path, switches, entrypoint_log, kept_variables,
         own_network, own_ipc, own_host_name, shows_progress, inventory)
};

// containers.conf, and pyxis's line in plugstack.conf. What is not set has Drover's default.
struct ContainerSettings {
  std::string cache_folder;           // May hold %n and %h. Each user gets a folder in it.
  std::optional<uint64_t> cache_mib;  // For each user. Zero: no limit.
  std::optional<Duration> tag_lifetime;
  std::vector<std::string> plain_http_registries;
  ContainerSwitches defaults;
  std::vector<ContainerMount> mounts;
  std::vector<std::string> cdi_folders;
  std::vector<std::string> driver_folders;  // Searched for the GPU driver's files.
  FIELDS(cache_folder, cache_mib, tag_lifetime, plain_http_registries, defaults, mounts,
         cdi_folders, driver_folders)
};

// What the controller is told of a job's or step's container, if that has a name.
struct ContainerName {
  std::string name;
  std::string image;  // Empty if only the name was given.
  FIELDS(name, image)
};

// One of a user's named containers.
struct NamedContainer {
  std::string name;
  std::string image;                // What a fresh copy is made from.
  std::vector<std::string> nodes;   // Those on which it was first made, and that jobs prefer.
  std::vector<std::string> copies;  // Other nodes, which have made copies since.
  Time last_used;
  bool confirmed = false;  // A node has reported having it, and `image` is pinned.
  FIELDS(name, image, nodes, copies, last_used, confirmed)
};

// An event. With no nodes, the name is forgotten.
struct ContainerRemembered {
  uint32_t uid = 0;
  NamedContainer container;
  FIELDS(uid, container)
};

struct ContainerRows {
  std::vector<NamedContainer> containers;  // By name.
  FIELDS(containers)
};

// Answered with the caller's own, after forgetting what is asked for.
struct ListContainers {
  using Reply = ContainerRows;
  std::string forget_name;
  std::string forget_node;  // Empty: on every node.
  FIELDS(forget_name, forget_node)
};

}  // namespace drover
