// scontrol show assoc_mgr: users, associations and QOS, each limit with what is taken of it.
#pragma once

#include "cli/control/session.h"

namespace drover {

// [users=LIST] [accounts=LIST] [qos=LIST] [flags=users,assoc,qos]
Status ShowLoads(Session& session, Words words);

}  // namespace drover
