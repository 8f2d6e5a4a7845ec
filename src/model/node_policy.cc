#include "model/node_policy.h"

namespace drover {

Shared<NodePolicy> DefaultNodePolicy() { return Share(NodePolicy()); }

}  // namespace drover
