// One request to the gateway: who makes it, and its way to the controller as that user.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "http/server.h"
#include "wire/client.h"

namespace drover {

// Belongs to the connection's thread.
struct WebVisit {
  HttpExchange& http;
  // What the route's {names} matched.
  std::map<std::string, std::string, std::less<>> captures;
  // On an open route these two are empty, and `controller` speaks as the gateway's own user.
  Bearer bearer;
  CallerFacts caller;
  // Carries the token, so the controller applies its permissions and PrivateData. Gives up when
  // the exchange is aborted.
  Client& controller;
  // Asks the controller whose a token is. Fails with kDenied if it is no good.
  std::function<Result<CallerFacts>(const Bearer& bearer)> identify;
  bool indents_json = false;
  std::vector<std::string> warnings;  // For the answer, if that is one of Slurm's documents.
};

struct WebRoute {
  enum class Access : uint8_t {
    kOpen,
    kToken,  // In Slurm's headers, or as a bearer token.
  };

  std::string method;
  std::string pattern;  // "/ui/jobs/{id}". A last "{name*}" takes the rest of the path.
  Access access = Access::kToken;
  // An error is sent as Slurm's JSON with a fitting status, or cuts off a response that has begun:
  // kUsage 400, kDenied 403, kNotFound and kNoSuchJob 404, kUnreachable 503 and so on.
  std::function<Status(WebVisit& visit)> serve;
};

}  // namespace drover
