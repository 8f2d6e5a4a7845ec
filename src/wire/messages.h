// The frames that cross connections.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/node_orders.h"
#include "model/requests.h"

namespace drover {

// Messages only gain fields, so this changes only if the meaning of one does.
inline constexpr uint32_t kProtocolVersion = 1;
inline constexpr uint32_t kOldestProtocolVersion = 1;
inline constexpr size_t kRequestIdBytes = 16;

// The first frame on a TLS connection to the controller. An agent then sends Reports and gets
// Orders. A relay then passes on the frames of one command. kController is said to slurmdbd, and
// kSibling by another controller of the federation: see core/sibling_messages.h.
// A kWatcher says no more, and gets a ControllerState with each change and each beat.
struct Hello {
  enum class Role : uint8_t { kAgent, kRelay, kController, kSibling, kWatcher };
  uint32_t protocol = 0;
  Role role = Role::kAgent;
  Caller caller;  // Whom a relay speaks for.
  FIELDS(protocol, role, caller)
};

// A command has one request under way on a connection at a time.
struct RequestFrame {
  uint32_t protocol = 0;
  std::string id;  // Random, and the same in every retry, so that a change is made once.
  Request request;
  std::optional<Bearer> bearer;  // It is then made as the token's user.
  FIELDS(protocol, id, request, bearer)
};

struct ReplyFrame {
  Reply reply;
  bool more = false;                 // Another part follows.
  std::vector<std::string> notices;  // Lines for the user: job_submit.lua's, or warnings.
  FIELDS(reply, more, notices)
};

std::string Encode(const Hello& message);
std::string Encode(const RequestFrame& message);
std::string Encode(const ReplyFrame& message);
std::string Encode(const Report& message);
std::string Encode(const Order& message);
std::string Encode(const ControllerState& message);
Status Decode(std::string_view bytes, Hello& message);
Status Decode(std::string_view bytes, RequestFrame& message);
Status Decode(std::string_view bytes, ReplyFrame& message);
Status Decode(std::string_view bytes, Report& message);
Status Decode(std::string_view bytes, Order& message);
Status Decode(std::string_view bytes, ControllerState& message);

}  // namespace drover
