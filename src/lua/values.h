// Between Lua's values and Drover's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lua/fields.h"

namespace drover::lua {

using Given = const Value&;

// Empty text is nil.
Value FromText(std::string text);
Value FromNumber(auto number) { return static_cast<double>(number); }
Value FromCount(uint64_t count, double none);
Value FromGres(const std::vector<Gres>& list);

std::string ToText(Given value);
// Nothing for nil and for Slurm's marks. A fraction is dropped, as in Slurm.
Result<std::optional<uint64_t>> ToNumber(Given value, double none, double most = kInfinite);
Result<std::vector<Gres>> ToGres(Given value);
Result<Gres> ToGpus(Given value);

}  // namespace drover::lua
