// What the PAM module and the supervisor of a job's extern step say to each other, in lines.
//
//   supervisor: job ID START_MILLISECONDS NODE
//   module:     adopt
//   supervisor: any of "variable NAME=VALUE" and "namespace PATH", and then "ok" or "failed WHY"
//
// A supervisor hangs up when its job is ending.
#pragma once

#include <string_view>

namespace drover::login {

// Only root can enter it. It has a socket UID.PID for each job, of the job's user and supervisor.
inline constexpr std::string_view kFolder = "/run/drover-logins";

inline constexpr std::string_view kJob = "job ";
inline constexpr std::string_view kAdopt = "adopt\n";
inline constexpr std::string_view kVariable = "variable ";
inline constexpr std::string_view kNamespace = "namespace ";
inline constexpr std::string_view kOk = "ok";
inline constexpr std::string_view kFailed = "failed ";

}  // namespace drover::login
