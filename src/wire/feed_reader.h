// Follows the controller's events, through its restarts and failovers.
#pragma once

#include <functional>

#include "wire/client.h"

namespace drover {

// Whether the error is only that the controller is away.
bool IsOutage(const Error& error);

// Calls `on_page` at least every few seconds, with an empty page if nothing has happened or the
// controller is away, until it fails; that error is returned. Without `request.after` it starts
// from now, and the first page is empty and comes at once: list after that, and nothing is missed.
// Also fails if the controller refuses, or can't be reached the first time.
Status FollowEvents(Client& client, FollowFeed request,
                    const std::function<Status(const FeedPage& page)>& on_page);

}  // namespace drover
