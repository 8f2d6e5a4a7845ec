// The requests and responses of one connection to the server.
#pragma once

#include <functional>

#include "http/server.h"
#include "http/server_socket.h"

namespace drover {

struct HttpConversation {
  ServerSocket& socket;
  int abort_fd = -1;  // An eventfd.
  const HttpLimits& limits;
  const HttpServer::Handler& handler;
  // Is told when a handler begins and ends. At other times the connection may be displaced.
  std::function<void(bool busy)> set_busy;
};

// Returns when the connection is of no more use.
void Converse(const HttpConversation& conversation);

// A whole response that says why, and that the connection will close.
std::string HttpRefusal(int status, std::string_view why);

}  // namespace drover
