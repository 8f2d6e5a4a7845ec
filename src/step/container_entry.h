// Moving a process, which runs as the job's user, into a container.
#pragma once

#include <string>

#include "base/files.h"
#include "step/container_messages.h"

namespace drover {

// Needs no privilege: a user has every capability in a user namespace of their own making.
// Requires a process with one thread. Where the user is root inside, calls that change an owner or
// take another user's id succeed and do nothing, since the container has only one id to give.
Status EnterNamespaces(const HeldNamespaces& namespaces);

// For a batch script, which lies in the spool. Returns its path in the container.
Result<std::string> CopyScriptInside(const Fd& script, const std::string& run_name);

}  // namespace drover
