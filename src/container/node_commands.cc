#include "container/node_commands.h"

#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <array>

#include "base/files.h"
#include "base/text.h"
#include "config/client_config.h"
#include "container/inside_paths.h"
#include "step/container_messages.h"
#include "wire/locate.h"

namespace drover {
namespace {

constexpr auto kCommands =
    std::to_array<std::string_view>({"sacct", "sacctmgr", "salloc", "sattach", "sbatch", "sbcast",
                                     "scancel", "scontrol", "scrontab", "sdiag", "seff", "sinfo",
                                     "sprio", "squeue", "sreport", "srun", "sshare", "sstat"});

struct Runtime {
  std::string loader;
  std::string c_library;
};

// The commands use the same as this program.
Runtime FindRuntime() {
  Runtime runtime;
  const auto look = [](dl_phdr_info* object, size_t /*size*/, void* data) {
    Runtime& found = *static_cast<Runtime*>(data);
    if (object->dlpi_addr == getauxval(AT_BASE)) found.loader = object->dlpi_name;
    if (BaseName(object->dlpi_name).starts_with("libc.so")) found.c_library = object->dlpi_name;
    return 0;
  };
  dl_iterate_phdr(look, &runtime);
  return runtime;
}

// Inside, every id but the user's reads as one number, so that is who the daemons appear to be. The
// folder of their sockets is theirs alone to write.
std::string ConfigInside(const ClientConfig& config) {
  const Result<std::string> others = ReadFile("/proc/sys/kernel/overflowuid", 64);
  std::string text = fmt::format(
      "ClusterName={}\nSlurmctldHost={}\nSlurmUser={}\nDroverSocketDir={}\nMessageTimeout={}\n",
      config.cluster_name, config.controller_host, others.ok() ? Trim(*others) : "65534",
      kSocketsInside, config.message_timeout / std::chrono::seconds(1));
  if (!config.uses_accounting_server) return text;
  return text + fmt::format(
                    "AccountingStorageType=accounting_storage/slurmdbd\n"
                    "AccountingStorageHost={}\nAccountingStoragePort={}\n",
                    config.accounting_host, config.accounting_port);
}

}  // namespace

void AddNodeCommands(const std::string& programs_folder, const std::string& config_path,
                     Furnishings& furnishings) {
  const Result<ClientConfig> config = LoadClientConfig(config_path);
  if (!config.ok() || access(programs_folder.c_str(), X_OK) != 0) return;
  const Runtime runtime = FindRuntime();
  const std::string loader = furnishings.ExposeFile(runtime.loader);
  const std::string c_library = furnishings.ExposeFile(runtime.c_library);
  if (loader.empty() || c_library.empty()) return;
  furnishings.links[kLoaderInside] = loader;
  furnishings.links[kLibrariesInside] = ParentFolder(c_library);
  furnishings.links[kProgramsInside] = furnishings.Expose(programs_folder);
  for (const std::string_view command : kCommands)
    furnishings.links[JoinPath(kCommandsInside, command)] =
        JoinPath(kProgramsInside, kInsideProgram);
  furnishings.files[kConfigInside] = ConfigInside(*config);
  if (const std::string sockets = FindSocketFolder(*config); access(sockets.c_str(), X_OK) == 0)
    furnishings.mounts.push_back({sockets, kSocketsInside, true});
}

}  // namespace drover
