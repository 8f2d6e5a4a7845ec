// Having bubblewrap build a container's namespaces, and keeping hold of them when it has gone.
#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "container/furnishings.h"
#include "container/root_tree.h"
#include "model/environment.h"

namespace drover {

struct SandboxPlan {
  std::string bubblewrap;  // The program's path.
  int inside_program = -1;
  ContainerOptions options;  // With the switches settled.
  Furnishings furnishings;
  // If there is one, it is run once, and must go on to run its arguments.
  std::vector<std::string> entrypoint;
  Environment environment;  // For the entrypoint, as is the next.
  std::string work_dir;
};

struct Sandbox {
  std::vector<Fd> namespaces;   // The user namespace comes first.
  Environment added_variables;  // What the entrypoint set.
};

Result<Sandbox> BuildSandbox(const RootTree& tree, const SandboxPlan& plan);

}  // namespace drover
