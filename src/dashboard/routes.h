// The dashboard, for a gateway to serve: its files, signing in, and the data of its pages.
#pragma once

#include <vector>

#include "gateway/visit.h"

namespace drover {

// The routes of one call share their sign-ins, and what they have heard from the controller.
std::vector<WebRoute> DashboardRoutes();

}  // namespace drover
