// What a squashfs file that enroot has made says of how to run it.
#pragma once

#include <string_view>

#include "image/documents.h"

namespace drover {

// From its /etc/environment, and its /etc/rc, which enters the working folder and then runs the
// entrypoint. Either may be empty.
ImageConfig ParseEnrootConfig(std::string_view environment, std::string_view script);

}  // namespace drover
