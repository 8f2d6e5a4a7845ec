// The secret that all daemons of a cluster share.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"

namespace drover {

// Does nothing if the file exists.
Status MakeKeyFile(const std::string& path);

// Refuses a file that anyone but its owner may use, or whose owner is not root, `slurm_uid` or the
// caller.
Result<std::string> ReadKeyFile(const std::string& path, uint32_t slurm_uid);

struct HeldKey {
  std::string bytes;
  std::string stamp;  // Changes when the file does.
};

// The key at `path`, and then that at PATH.old if there is one: while the key is being changed,
// both are accepted. A daemon that has given up root may be unable to read a file again, so one
// that has not changed is taken from `held`.
Result<std::vector<HeldKey>> ReadKeyRing(const std::string& path, uint32_t slurm_uid,
                                         const std::vector<HeldKey>& held);

}  // namespace drover
