// From the text of a crontab to the request that installs it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/users.h"
#include "model/requests.h"

namespace drover::scrontab {

struct Table {
  SetCrontab request;
  std::vector<std::string> notes;  // About what the author probably did not mean.
};

// For `user`'s jobs on that cluster. Errors name the line.
Result<Table> ReadTable(std::string_view text, const UserEntry& user, std::string_view cluster);

}  // namespace drover::scrontab
