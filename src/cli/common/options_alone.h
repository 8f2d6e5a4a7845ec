// For the commands that take no operands.
#pragma once

#include "base/text.h"
#include "cli/common/command.h"

namespace drover {

// As ReadOptions, but an operand is an error.
template <class Settings>
Status ReadOptionsAlone(const Command& command, std::span<const Option<Settings>> table,
                        const Arguments& arguments, Settings& settings) {
  ASSIGN_OR_RETURN(const Arguments operands,
                   ReadOptions(command, table, arguments, Operands::kMixWithOptions, settings));
  if (operands.empty()) return {};
  return Fail(ErrorCode::kUsage, "unexpected argument {}", Quoted(operands.front()));
}

}  // namespace drover
