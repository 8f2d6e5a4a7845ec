// The cluster's figures in Prometheus's text format.
#pragma once

#include <string>

#include "model/requests.h"

namespace drover {

// `cluster` lacks what PrivateData hides, and so does the text.
std::string MetricsText(const Metrics& metrics, const ClusterRows& cluster);

}  // namespace drover
