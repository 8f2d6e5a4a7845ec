// scontrol token [username=NAME] [lifespan=SECONDS]
#pragma once

#include "cli/control/session.h"

namespace drover {

Status PrintToken(Session& session, Words words);

}  // namespace drover
