// A command's channel, whose requests and replies count against its user's quota.
#pragma once

#include <memory>
#include <string>

#include "base/files.h"
#include "daemon/quota.h"
#include "wire/channel.h"
#include "wire/io_loop.h"
#include "wire/socket_channel.h"

namespace drover {

// A request counts from its length until a reply, and a reply until the next. The channel closes
// at one that does not fit, before any of it is kept.
std::unique_ptr<Channel> MakeMeteredChannel(IoLoop& loop, Fd socket,
                                            std::unique_ptr<Quota::Ticket> ticket);

// The metering alone, as a cipher that changes no byte.
std::unique_ptr<Cipher> MakeMeter(std::unique_ptr<Quota::Ticket> ticket);

// What one user's commands may take of a daemon.
Quota::Limits LimitsOfUser();

// The bytes that tell a command why its connection is being closed.
std::string RefusalBytes(const Error& why);

}  // namespace drover
