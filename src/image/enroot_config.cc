#include "image/enroot_config.h"

#include "base/text.h"
#include "base/variables.h"

namespace drover {

ImageConfig ParseEnrootConfig(std::string_view environment, std::string_view script) {
  ImageConfig config;
  for (const std::string& untrimmed : Split(environment, '\n')) {
    std::string_view line = Trim(untrimmed);
    if (line.starts_with("export ")) line = Trim(line.substr(line.find(' ')));
    const size_t equals = line.find('=');
    if (line.starts_with('#') || equals == 0 || equals == std::string_view::npos) continue;
    config.environment.push_back(
        fmt::format("{}={}", line.substr(0, equals), Unquoted(line.substr(equals + 1))));
  }
  if (!script.empty()) config.entrypoint = {"/bin/sh", "/etc/rc"};
  for (const std::string& line : Split(script, '\n')) {
    if (!line.starts_with("cd ")) continue;
    const std::string_view rest = std::string_view(line).substr(line.find(' '));
    const std::string_view folder = Unquoted(Trim(rest.substr(0, rest.find(" && "))));
    if (folder.starts_with('/')) config.workdir = folder;
    break;
  }
  return config;
}

}  // namespace drover
