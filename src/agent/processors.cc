#include "agent/processors.h"

#include <dlfcn.h>
#include <hwloc.h>

#include <cstdlib>
#include <memory>

namespace drover {
namespace {

constexpr const char* kLibrary = "libhwloc.so.15";

// Every release of this library has the functions that are named here.
#define HWLOC_FUNCTION(name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))

const hwloc_obj* Ancestor(const hwloc_obj* object, hwloc_obj_type_t type) {
  while (object != nullptr && object->type != type) object = object->parent;
  return object;
}

// The nearest object that has memory of its own.
const hwloc_obj* MemoryHolder(const hwloc_obj* object) {
  while (object != nullptr && object->memory_first_child == nullptr) object = object->parent;
  return object;
}

// A unit that the host lacks, or that is larger than a package, gives way to the package.
const hwloc_obj* SocketOf(const hwloc_obj* thread, SocketUnit unit) {
  const hwloc_obj* const package = Ancestor(thread, HWLOC_OBJ_PACKAGE);
  if (unit == SocketUnit::kPackage) return package;
  const hwloc_obj* const part =
      unit == SocketUnit::kL3Cache ? Ancestor(thread, HWLOC_OBJ_L3CACHE) : MemoryHolder(thread);
  return part == nullptr || (package != nullptr && part->depth < package->depth) ? package : part;
}

uint32_t DomainOf(const hwloc_obj* thread) {
  const hwloc_obj* object = MemoryHolder(thread);
  while (object != nullptr && object->type != HWLOC_OBJ_NUMANODE) {
    object = object->memory_first_child;
  }
  return object == nullptr ? 0 : object->os_index;
}

std::vector<Processor> ListThreads(void* library, hwloc_topology_t topology,
                                   hwloc_const_bitmap_t allowed, SocketUnit unit) {
  std::vector<Processor> processors;
  const hwloc_obj* last_socket = nullptr;
  const hwloc_obj* last_core = nullptr;
  Processor next;
  const int depth = HWLOC_FUNCTION(hwloc_get_type_depth)(topology, HWLOC_OBJ_PU);
  const auto is_set = HWLOC_FUNCTION(hwloc_bitmap_isset);
  for (const hwloc_obj* thread = HWLOC_FUNCTION(hwloc_get_obj_by_depth)(topology, depth, 0);
       thread != nullptr; thread = thread->next_cousin) {
    if (is_set(allowed, thread->os_index) == 0) continue;
    const hwloc_obj* socket = SocketOf(thread, unit);
    const hwloc_obj* core = Ancestor(thread, HWLOC_OBJ_CORE);
    if (!processors.empty() && socket != last_socket) ++next.socket;
    if (!processors.empty() && (core == nullptr || core != last_core)) ++next.core;
    last_socket = socket;
    last_core = core;
    next.number = thread->os_index;
    next.domain = DomainOf(thread);
    processors.push_back(next);
  }
  return processors;
}

Result<std::vector<Processor>> Load(const std::string& description, SocketUnit unit) {
  // Its plugins find only devices, and would load their vendors' libraries into the agent.
  setenv("HWLOC_PLUGINS_PATH", "", 0);
  void* const library = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return Fail("cannot load hwloc ({}); install libhwloc15", dlerror());
  hwloc_topology_t topology = nullptr;
  if (HWLOC_FUNCTION(hwloc_topology_init)(&topology) != 0) return SystemError("cannot start hwloc");
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(
      topology, HWLOC_FUNCTION(hwloc_topology_destroy));
  if ((!description.empty() &&
       HWLOC_FUNCTION(hwloc_topology_set_synthetic)(topology, description.c_str()) != 0) ||
      HWLOC_FUNCTION(hwloc_topology_load)(topology) != 0) {
    return SystemError("hwloc cannot read the processors");
  }
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> allowed(
      HWLOC_FUNCTION(hwloc_bitmap_alloc)(), HWLOC_FUNCTION(hwloc_bitmap_free));
  // For an imagined host, this gives all that it has.
  if (!allowed ||
      HWLOC_FUNCTION(hwloc_get_cpubind)(topology, allowed.get(), HWLOC_CPUBIND_THREAD) != 0) {
    return SystemError("hwloc cannot tell which CPUs the agent may use");
  }
  std::vector<Processor> processors = ListThreads(library, topology, allowed.get(), unit);
  if (processors.empty()) return Fail("hwloc finds no CPU that the agent may use");
  return processors;
}

}  // namespace

Result<std::vector<Processor>> LoadProcessors(SocketUnit unit) { return Load("", unit); }

Result<std::vector<Processor>> ImagineProcessors(const std::string& description, SocketUnit unit) {
  return Load(description, unit);
}

}  // namespace drover
