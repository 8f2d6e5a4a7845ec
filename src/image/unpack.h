// Turning OCI layouts, archives and squashfs files into root file systems.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "image/documents.h"
#include "image/layout.h"
#include "image/reference.h"
#include "image/tool.h"

namespace drover {

// Where one image is being made. The tools write nowhere else.
struct Workshop {
  const Scratch& scratch;
  std::vector<std::string> environment;  // The job's, with HOME.
  Progress say;
};

// What is of no use once the image is made lies beneath this.
std::string BenchFolder(const Workshop& workshop);
std::string LayoutFolder(const Workshop& workshop);
std::string LayoutUrl(const Workshop& workshop);
std::string RootFolder(const Workshop& workshop);

inline const Tool& Umoci() {
  static const Tool tool{"umoci", "umoci"};
  return tool;
}
ToolCall SkopeoCall(const Workshop& workshop, std::vector<std::string> arguments);

// For ToolCall::on_wait: calls `report` after two seconds, and then less and less often.
std::function<void()> Occasionally(std::function<void()> report);

// These fill RootFolder().
Result<ImageDescription> UnpackLayout(const Workshop& workshop);
Result<ImageDescription> UnpackFile(const Workshop& workshop, ImageReference::Kind kind,
                                    const Fd& file);
Result<ImageDescription> UnpackSquashfs(const Workshop& workshop, const Fd& file);

}  // namespace drover
