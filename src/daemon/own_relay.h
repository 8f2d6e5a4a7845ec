// The relay behind a command's own link. See wire/own_link.h.
#pragma once

#include "base/files.h"
#include "wire/own_link.h"

namespace drover {

// An OwnLink::RelayMain.
void RelayForOwnCommand(const OwnLink::Settings& settings, Fd command, Fd daemon);

// The same, as the whole of a program.
int LinkProgramMain(int argc, char** argv);

}  // namespace drover
