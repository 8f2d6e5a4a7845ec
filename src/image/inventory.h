// What `drover images` has done on a node.
#pragma once

#include <string>
#include <vector>

#include "image/cache.h"

namespace drover {

// `arguments` are "list", "prune", or "remove" and the names, references or ids of what is to go.
// Returns lines of fields with tabs between them:
//
//   image      NAME ID BYTES LAST_USED STATE
//   container  NAME ID BYTES LAST_USED STATE      ID is its image's. The time is in Unix seconds.
//   removed    WORD image|container NAME
//   kept       WORD WHY
//
// WORD is the argument that it answers. One that matches nothing has no line.
Result<std::string> TakeInventory(const ImageCache& cache,
                                  const std::vector<std::string>& arguments);

// Prints that, and returns an exit status.
int RunInventory(const ImageCache& cache, const std::vector<std::string>& arguments);

}  // namespace drover
