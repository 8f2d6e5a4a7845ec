// Issues tokens, and says whom one stands for.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "controller/jwt.h"
#include "core/cluster.h"

namespace drover {

class TokenDesk {
 public:
  struct Holder {
    Caller caller;  // Without a host.
    Time expires;
  };

  explicit TokenDesk(Cluster& cluster) : cluster_(cluster) {}

  // Fails with kDenied if the token is no good.
  Result<Holder> Identify(const Bearer& bearer);
  // Only within a turn, since it may log a new key. `latest`, if set, cuts the lifespan short.
  Result<IssuedToken> Issue(const Caller& caller, const IssueToken& request, Time latest,
                            const std::function<std::string(size_t count)>& random_bytes);

 private:
  // Reads the site's files and users again, if it has not just done so.
  void Refresh();
  Result<TokenKeys> ReadSiteKeys() const;
  Result<TokenKeys> Keys();
  std::optional<Caller> FindCaller(const std::string& user);

  Cluster& cluster_;
  Time refreshed_;
  Result<TokenKeys> site_keys_ = TokenKeys();
  std::map<std::string, std::optional<Caller>> users_;
};

}  // namespace drover
