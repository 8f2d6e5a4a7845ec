// What a supervisor and its starter say to drover-container, which runs as the job's user.
//
// `drover-container --start` reads a ContainerOrder on its standard input and writes a
// ContainerEntry to its standard output. It then stays, as the container's keeper, until the
// supervisor shuts the control socket. On that socket it leaves two packets: the image of a named
// container, which is all that root reads, and, if there is work to do after the last task, a
// packet for `drover-container --finish` or `--discard`, which gets the socket as its standard
// input.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "model/container.h"
#include "model/device.h"
#include "model/job.h"

namespace drover {

inline constexpr const char* kContainerProgram = "drover-container";
inline constexpr const char* kInsideProgram = "drover-inside";
inline constexpr const char* kStartContainerOption = "--start";
inline constexpr const char* kFinishContainerOption = "--finish";
inline constexpr const char* kDiscardContainerOption = "--discard";  // The tasks never started.
inline constexpr const char* kInventoryOption = "--inventory";       // FOLDER LIMIT_MIB ARGUMENT...

// In each container, a folder in memory for what Drover adds.
inline constexpr const char* kOwnFolderInside = "/.drover";
// The first packet of a container that has no name.
inline constexpr std::string_view kNoImage = "-";
inline constexpr uint64_t kDefaultImageCacheMib = uint64_t{100} << 10;

struct ContainerOrder {
  ContainerOptions options;
  ContainerSettings settings;
  std::optional<Shared<NamedContainer>> known;
  std::string node;
  Owner owner;
  std::string cache_folder;  // The user's own.
  std::string config_path;
  std::string programs_folder;
  std::vector<std::string> agent_folders;  // Where the agent looks for programs and libraries.
  std::vector<Device> devices;             // The step's.
  std::vector<std::string> environment;
  int32_t control_socket = 0;
  int32_t inside_program = 0;  // A descriptor too.
  FIELDS(options, settings, known, node, owner, cache_folder, config_path, programs_folder,
         agent_folders, devices, environment, control_socket, inside_program)
};

// A container's namespaces, as descriptors of its keeper. The user namespace comes first.
struct HeldNamespaces {
  int32_t keeper = 0;
  std::vector<int32_t> descriptors;
  FIELDS(keeper, descriptors)
};

struct ContainerEntry {
  std::string failure;
  HeldNamespaces namespaces;
  std::vector<std::string> environment;
  std::string work_dir;
  FIELDS(failure, namespaces, environment, work_dir)
};

std::string Encode(const ContainerOrder& order);
std::string Encode(const ContainerEntry& entry);
Status Decode(std::string_view bytes, ContainerOrder& order);
Status Decode(std::string_view bytes, ContainerEntry& entry);

}  // namespace drover
