// Inputs name files, as in Include and --nodefile, and a random name may be a device's. So the
// linker sends this program's open() and glob() to own_files.cc, which has a few files in memory:
// more.conf, topology.conf and hosts, in any folder.
#pragma once

#include <cstddef>

namespace drover::fuzz {

// How often this thread has tried to open a file.
size_t OpenAttempts();

}  // namespace drover::fuzz
