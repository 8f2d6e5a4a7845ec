// Puts users' names into an explanation, since the controller must not wait for the user database.
#pragma once

#include "model/explanation.h"

namespace drover {

// It may block.
void NameUsers(Explanation& answer);

}  // namespace drover
