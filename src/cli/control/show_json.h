// scontrol --json.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cli/control/controllers.h"
#include "cli/control/session.h"

namespace drover {

// `entity` is a whole word of `scontrol show`. An empty `name` means all of the kind.
Status ShowAsJson(Session& session, std::string_view entity, const std::string& name);
// Requires a client.
Status PrintPingsAsJson(Session& session, std::span<const PingOutcome> outcomes);

}  // namespace drover
