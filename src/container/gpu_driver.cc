#include "container/gpu_driver.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/text.h"
#include "container/cdi.h"
#include "container/inside_paths.h"
#include "model/container_mounts.h"

namespace drover {
namespace {

// A value of NVIDIA_DRIVER_CAPABILITIES. A library's name that ends in a dot takes the driver's
// version. No release of the driver has them all.
struct Capability {
  std::string_view name;
  std::string_view libraries;
  std::string_view programs;
  std::string_view files;
};

constexpr std::string_view kGraphicsLibraries =
    "libEGL_nvidia.so.0,libGLESv1_CM_nvidia.so.1,libGLESv2_nvidia.so.2,libGLX_nvidia.so.0,"
    "libnvidia-eglcore.so.,libnvidia-fbc.so.1,libnvidia-glcore.so.,libnvidia-glsi.so.,"
    "libnvidia-glvkspirv.so.,libnvidia-gpucomp.so.,libnvidia-rtcore.so.,libnvidia-tls.so.,"
    "libnvoptix.so.1";

constexpr auto kCapabilities = std::to_array<Capability>({
    {"utility", "libnvidia-ml.so.1,libnvidia-cfg.so.1,libnvidia-nscq.so.2",
     "nvidia-smi,nvidia-debugdump"},
    {"compute",
     "libcuda.so,libcuda.so.1,libcudadebugger.so.1,libnvidia-allocator.so.1,libnvidia-compiler.so.,"
     "libnvidia-fatbinaryloader.so.,libnvidia-gpucomp.so.,libnvidia-nvvm.so.4,"
     "libnvidia-nvvm70.so.4,libnvidia-opencl.so.1,libnvidia-pkcs11.so.,"
     "libnvidia-pkcs11-openssl3.so.,libnvidia-ptxjitcompiler.so.1",
     "nvidia-cuda-mps-control,nvidia-cuda-mps-server"},
    {"video",
     "libnvcuvid.so.1,libnvidia-encode.so.1,libnvidia-opticalflow.so.1,libvdpau_nvidia.so."},
    {"graphics", kGraphicsLibraries, "",
     "/etc/vulkan/icd.d/nvidia_icd.json,/usr/share/vulkan/icd.d/nvidia_icd.json,"
     "/usr/share/glvnd/egl_vendor.d/10_nvidia.json,/usr/share/nvidia/nvoptix.bin"},
    {"display", kGraphicsLibraries},
    {"ngx", "libnvidia-ngx.so.1"},
    {"compat32"},
});

std::string MultiarchFolder() {
  utsname system = {};
  uname(&system);
  return fmt::format("/usr/lib/{}-linux-gnu", system.machine);
}

std::string FindIn(const std::vector<std::string>& folders, std::string_view name) {
  for (const std::string& folder : folders) {
    if (std::string path = JoinPath(folder, name); access(path.c_str(), R_OK) == 0) return path;
  }
  return "";
}

// Each file gets a link in kDriverInside, which is on LD_LIBRARY_PATH, and a link to that where
// programs look for it by themselves. So no ldconfig has to run, and a named container goes on
// working when the driver changes.
class Installer {
 public:
  Installer(const RootTree& tree, Furnishings& furnishings) : furnishings_(furnishings) {
    library_folder_ = MultiarchFolder();
    if (!tree.HasFolder(library_folder_))
      library_folder_ = tree.HasFolder("/usr/lib64") ? "/usr/lib64" : "/usr/lib";
  }

  // Returns false if the node lacks it.
  bool AddFile(const std::string& source, const std::string& path) {
    const std::string exposed = source.empty() ? "" : furnishings_.ExposeFile(source);
    if (exposed.empty()) return false;
    const auto [link, added] =
        furnishings_.links.try_emplace(JoinPath(kDriverInside, BaseName(path)), exposed);
    furnishings_.lasting_links[path] = link->second == exposed ? link->first : exposed;
    return true;
  }

  void AddLibrary(const std::string& source) {
    AddFile(source, JoinPath(library_folder_, BaseName(source)));
  }

  Status AddEdits(const CdiEdits& edits, Environment& variables) {
    for (const auto& [name, value] : ParseEnvironment(edits.environment)) variables[name] = value;
    for (const ContainerMount& mount : edits.mounts) RETURN_IF_ERROR(AddCdiMount(mount));
    for (const ContainerMount& device : edits.devices) {
      const bool is_there = device.source == device.target && device.target.starts_with("/dev/");
      if (!is_there && access(device.source.c_str(), F_OK) == 0)
        furnishings_.mounts.push_back(device);
    }
    for (const auto& [target, path] : edits.links) {
      const auto file = furnishings_.links.find(JoinPath(kDriverInside, BaseName(target)));
      if (file == furnishings_.links.end() || path.starts_with("/dev/")) continue;
      const std::string own = JoinPath(kDriverInside, BaseName(path));
      furnishings_.links.try_emplace(own, file->second);
      furnishings_.lasting_links[path] = own;
    }
    return {};
  }

 private:
  Status AddCdiMount(const ContainerMount& mount) {
    struct stat file = {};
    if (mount.source != kTmpfsSource && stat(mount.source.c_str(), &file) != 0) {
      // A daemon's socket is there only while the daemon runs.
      if (mount.source.starts_with("/run/") || mount.source.starts_with("/var/run/")) return {};
      return SystemError("{}", mount.source);
    }
    if (!S_ISREG(file.st_mode)) {
      furnishings_.mounts.push_back(mount);
      return {};
    }
    if (mount.source.find("/i386") != std::string::npos) return {};
    AddFile(mount.source, mount.target);
    // The names by which programs ask for a library, which ldconfig has made on the node.
    const size_t stem = mount.source.rfind(".so.");
    for (const char* ending : {".so.0", ".so.1", ".so.2", ".so.4"}) {
      if (stem == std::string::npos) break;
      const std::string name = mount.source.substr(0, stem) + ending;
      struct stat same = {};
      if (stat(name.c_str(), &same) == 0 && same.st_ino == file.st_ino) AddLibrary(name);
    }
    return {};
  }

  Furnishings& furnishings_;
  std::string library_folder_;
};

Result<Environment> AddFromCdi(const std::vector<CdiSpec>& specs,
                               const std::vector<Device>& devices, Installer& installer) {
  Environment variables;
  for (const CdiSpec& spec : specs) {
    Status added = installer.AddEdits(spec.common, variables);
    for (const Device& device : devices) {
      if (device.name != kGpu || !added.ok()) continue;
      auto own = spec.devices.find(device.uuid);
      if (own == spec.devices.end())
        own = spec.devices.find(std::to_string(device.ordinal.value_or(device.number)));
      if (own != spec.devices.end()) added = installer.AddEdits(own->second, variables);
    }
    if (!added.ok()) {
      return Fail("the CDI file {} does not match the node's driver, and should be made again: {}",
                  spec.path, added.error().message);
    }
  }
  // It is there to keep NVIDIA's runtime from acting twice, and would rob a nested step of the
  // driver.
  variables.erase("NVIDIA_VISIBLE_DEVICES");
  return variables;
}

std::vector<std::string> DriverFolders(const ContainerOrder& order) {
  if (!order.settings.driver_folders.empty()) return order.settings.driver_folders;
  std::vector<std::string> folders = order.agent_folders;
  const std::string multiarch = MultiarchFolder();
  folders.insert(folders.end(), {multiarch, multiarch + "/nvidia/current", "/usr/lib64", "/usr/lib",
                                 "/usr/local/nvidia/lib64", "/usr/lib/wsl/lib", "/usr/bin",
                                 "/usr/local/nvidia/bin"});
  return folders;
}

Status AddFromDriver(const std::vector<std::string>& folders, const std::string& capabilities,
                     Installer& installer) {
  std::string anchor = FindIn(folders, "libnvidia-ml.so.1");
  if (anchor.empty()) anchor = FindIn(folders, "libcuda.so.1");
  if (anchor.empty()) return {};
  const std::string real = RealPath(anchor);
  const std::string version = real.substr(std::min(real.rfind(".so."), real.size() - 4) + 4);
  const std::vector<std::string> library_folders = {ParentFolder(anchor), ParentFolder(real)};
  const std::vector<std::string> wanted = SplitList(capabilities);
  for (const std::string& name : wanted) {
    if (name != "all" && std::ranges::count(kCapabilities, name, &Capability::name) == 0)
      return Fail("NVIDIA_DRIVER_CAPABILITIES has {}, which is no capability", Quoted(name));
  }
  for (const Capability& capability : kCapabilities) {
    if (std::ranges::count(wanted, capability.name) + std::ranges::count(wanted, "all") == 0)
      continue;
    for (const std::string& name : SplitList(capability.libraries))
      installer.AddLibrary(FindIn(library_folders, name.ends_with('.') ? name + version : name));
    for (const std::string& name : SplitList(capability.programs))
      installer.AddFile(FindIn(folders, name), JoinPath("/usr/bin", name));
    for (const std::string& path : SplitList(capability.files)) installer.AddFile(path, path);
  }
  return {};
}

// A step with GPUs may later join a named container.
bool WantsDriver(const ContainerOrder& order, const Environment& environment) {
  if (const auto asked = environment.find("NVIDIA_VISIBLE_DEVICES"); asked != environment.end())
    return !asked->second.empty() && asked->second != "void";
  return !order.options.name.empty() ||
         std::ranges::count(order.devices, kGpu, &Device::name) != 0 ||
         environment.contains("SLURM_GPUS_ON_NODE");
}

}  // namespace

Result<Environment> AddGpuDriver(const ContainerOrder& order, const Environment& environment,
                                 const RootTree& tree, Furnishings& furnishings) {
  if (!WantsDriver(order, environment)) return Environment();
  std::vector<std::string> cdi_folders = order.settings.cdi_folders;
  if (cdi_folders.empty()) cdi_folders = {"/etc/cdi", "/var/run/cdi"};
  ASSIGN_OR_RETURN(const std::vector<CdiSpec> specs, LoadGpuCdi(cdi_folders));
  Installer installer(tree, furnishings);
  if (!specs.empty()) return AddFromCdi(specs, order.devices, installer);
  const auto asked = environment.find("NVIDIA_DRIVER_CAPABILITIES");
  const bool chosen = asked != environment.end() && !asked->second.empty();
  RETURN_IF_ERROR(
      AddFromDriver(DriverFolders(order), chosen ? asked->second : "compute,utility", installer));
  return Environment();
}

}  // namespace drover
