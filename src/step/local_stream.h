// srun's connection to a supervisor on its own host. No network carries it and the kernel says who
// listens, so srun shows the step's secret as it is, and TLS is left out.
#pragma once

#include <memory>
#include <string_view>

#include "base/files.h"
#include "wire/channel.h"
#include "wire/io_loop.h"

namespace drover {

bool IsLocalStream(const Fd& socket);

// srun's end. Requires: the listener is trusted.
std::unique_ptr<Channel> OpenLocalStream(IoLoop& loop, Fd socket, std::string_view secret);
// The supervisor's. It delivers no frame, and soon closes, unless the secret is shown first.
std::unique_ptr<Channel> AcceptLocalStream(IoLoop& loop, Fd socket, std::string_view secret);

}  // namespace drover
