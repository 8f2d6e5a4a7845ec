// The OpenAPI 3.0 document.
#pragma once

#include <span>
#include <string>

#include "gateway/endpoint.h"

namespace drover {

std::string OpenApiDocument(std::span<const ApiEndpoint> endpoints);

}  // namespace drover
