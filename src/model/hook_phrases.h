// Words about hooks that one of Drover's programs says and another looks for.
#pragma once

#include <string_view>

namespace drover {

// Why a step can't be made yet. AwaitJob::Until::kPrepared waits for this to pass.
inline constexpr std::string_view kNotYetPrepared = "Prolog is still running";

}  // namespace drover
