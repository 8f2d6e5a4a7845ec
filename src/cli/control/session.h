// One run of scontrol: its options, which its commands can change, and its connection.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"
#include "cli/common/members.h"
#include "wire/client.h"

namespace drover {

// What follows a command's keyword.
using Words = std::span<const std::string>;

struct Session {
  std::string clusters;
  ViewOptions view;
  Arguments arguments;  // As typed, for --json.
  bool all_partitions = false;
  bool details = false;
  bool future_nodes = false;
  bool json = false;
  bool one_line = false;
  bool quiet = false;
  bool ended = false;
  std::optional<Client> client;  // Not opened for commands that need no cluster.
};

// Fills in `session.client`.
Status Connect(Session& session);

// As Slurm words it: "CALL_NAME: PHRASE".
Error CallError(std::string_view call_name, const Error& error);

template <class T>
Result<typename T::Reply> Ask(Session& session, std::string_view call_name, T request) {
  RETURN_IF_ERROR(Connect(session));
  Result<typename T::Reply> reply = session.client->Call(std::move(request));
  if (reply.ok()) return reply;
  return CallError(call_name, reply.error());
}

// Whether `word` is `name`, or at least `least` letters of it, in any letter case.
bool Abbreviates(std::string_view word, std::string_view name, size_t least);

// A failure with nothing more to print.
Error AlreadyReported();
// Says "WHAT not found" on standard output, as Slurm does.
Error NotFound(const Session& session, std::string_view what);

}  // namespace drover
