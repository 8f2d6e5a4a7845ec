// scontrol's commands that make, remove, reboot and power nodes, and make and remove partitions.
#pragma once

#include <string>
#include <vector>

#include "cli/control/session.h"

namespace drover {

// A host list, or ALL.
Result<std::vector<std::string>> ChooseNodes(Session& session, std::string_view call_name,
                                             const std::string& list);

// These two pass reservations on.
Status CreateEntity(Session& session, Words words);
Status DeleteEntity(Session& session, Words words);

Status RebootNodes(Session& session, Words words);
Status CancelReboot(Session& session, Words words);
Status PowerNodes(Session& session, Words words);

}  // namespace drover
