// Adds what a cluster had in a store of its own to a directory that several share.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "model/directory.h"

namespace drover::directory {

// Takes the accounts, users and QOS that `shared` lacks, and the associations and wckeys that it
// lacks of `cluster` and of clusters that it does not know. A row that both have stays as it is,
// unless no one has ever changed it; those that differ are named in `conflicts`. Rows keep their
// ids where `shared` has never used them.
Result<Directory> Merge(const Shared<Directory>& shared, const Directory& copy,
                        std::string_view cluster, std::vector<std::string>& conflicts);

}  // namespace drover::directory
