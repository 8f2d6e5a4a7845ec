// Running as SlurmUser, for a daemon that root may have started.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "base/result.h"

namespace drover {

// Makes the folder, if it is missing, for `owner`. One that exists is left as it is: it may be
// something like /tmp.
Status MakeOwnFolder(const std::string& path, mode_t mode, uint32_t owner);

// As MakeOwnFolder(), but an empty folder of root's that no one else can write is given away too.
Status MakeStateFolder(const std::string& path, uint32_t owner);

// For good, with that user's groups. Does nothing if the process is that user already.
Status BecomeUser(uint32_t uid);

}  // namespace drover
