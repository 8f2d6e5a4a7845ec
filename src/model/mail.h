// What --mail-type and --mail-user say.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace drover {

// Bits of JobRequest::mail_types. job_submit.lua knows them by these values, which are Slurm's.
inline constexpr uint32_t kMailBegin = 1;
inline constexpr uint32_t kMailEnd = 2;
inline constexpr uint32_t kMailFail = 4;
inline constexpr uint32_t kMailRequeue = 8;
inline constexpr uint32_t kMailTimeLimit = 16;
inline constexpr uint32_t kMailTimeLimit90 = 32;
inline constexpr uint32_t kMailTimeLimit80 = 64;
inline constexpr uint32_t kMailTimeLimit50 = 128;
inline constexpr uint32_t kMailStageOut = 256;
inline constexpr uint32_t kMailArrayTasks = 512;
inline constexpr uint32_t kMailInvalidDependency = 1024;

// BEGIN,END,... in any letter case. NONE outweighs the rest.
Result<uint32_t> ParseMailTypes(std::string_view text);
std::string FormatMailTypes(uint32_t types);

// Fails unless `text` is addresses with commas between. A mail program takes some other words for
// options, files or commands.
Status CheckMailAddresses(std::string_view text);

}  // namespace drover
