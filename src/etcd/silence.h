// The error of a try that timed out, which says less about a member than any other.
#pragma once

#include "base/result.h"

namespace drover {

inline Error EtcdSilence() { return Fail(ErrorCode::kUnreachable, "no answer in time"); }
inline bool IsEtcdSilence(const Error& error) { return error.message == EtcdSilence().message; }

}  // namespace drover
