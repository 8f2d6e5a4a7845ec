// What reading the directory and changing it have in common.
#pragma once

#include <vector>

#include "gateway/endpoint.h"
#include "shapes/directory.h"

namespace drover {

// As much of it as the caller may see.
Result<Directory> FetchDirectory(WebVisit& visit);

std::vector<QueryParameter> AssociationParameters();
// Those that the parameters choose. With `single`, it fails unless there is exactly one.
Result<shapes::Wanted<Association>> ChooseAssociations(const WebVisit& visit,
                                                       const Directory& directory, bool single);

Error NothingNamed(std::string_view name);

}  // namespace drover
