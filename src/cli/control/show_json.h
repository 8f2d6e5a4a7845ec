// scontrol --json.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cli/control/session.h"
#include "shapes/controller.h"

namespace drover {

// `entity` is a whole word of `scontrol show`. An empty `name` means all of the kind.
Status ShowAsJson(Session& session, std::string_view entity, const std::string& name);
// Requires a client.
Status PrintPingsAsJson(Session& session, std::span<const shapes::Ping> pings);

}  // namespace drover
