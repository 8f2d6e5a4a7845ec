// For processes that inherit a daemon's log and are not told when it is rotated.
#pragma once

namespace drover {

// From now on, lines go to whichever file then has the name that standard error has now.
// Requires: the process has one thread.
void FollowRotatedLog();

}  // namespace drover
