// A request that reaches the sessions from inside the controller, in the name of a sibling's user.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "wire/channel.h"
#include "wire/loop.h"

namespace drover {

// The channel delivers `frame`, hands the first frame that it is sent to `on_reply`, and closes.
std::unique_ptr<Channel> MakeInnerCall(Loop& loop, std::string frame,
                                       std::function<void(std::string reply)> on_reply);

}  // namespace drover
