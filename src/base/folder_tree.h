// Listing folders, and removing trees that others may have shaped.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace drover {

// Without . and .., in no order.
Result<std::vector<std::string>> ListFolder(int folder);
// None if the folder can't be read.
std::vector<std::string> NamesIn(const std::string& folder);

// As rm -rf, however deep the tree and whatever its modes. Below `path` it follows no link and
// enters no mount, even while someone rearranges the tree. It removes all that it can.
Status RemoveTree(const std::string& path);

}  // namespace drover
