// The files of site/, which embed.cmake puts into the program.
#pragma once

#include <span>
#include <string_view>

namespace drover::dashboard {

struct SiteFile {
  std::string_view name;  // Its path in site/.
  std::string_view digest;
  std::string_view text;
};

std::span<const SiteFile> SiteFiles();

}  // namespace drover::dashboard
