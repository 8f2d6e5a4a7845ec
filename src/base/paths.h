// What is at a path, and where it lies.
#pragma once

#include <string>
#include <string_view>

namespace drover {

bool Exists(const std::string& path);
bool IsFolder(const std::string& path);
// Whether `path` is `folder` or lies in it, going by their spelling.
bool IsWithin(std::string_view path, std::string_view folder);

}  // namespace drover
