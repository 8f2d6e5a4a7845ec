// Who has signed in. A browser sends a host's cookies to each of its ports, where other users may
// listen. So the token stays here, and a request needs both a cookie, which scripts can't read, and
// a proof that only the dashboard's own origin has.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "model/requests.h"

namespace drover::dashboard {

struct SignIn {
  std::string id;
  std::string proof;
  Bearer bearer;
  CallerFacts caller;
  // What PrivateData hides from the caller, as of `checked`.
  ClusterInfo cluster;
  Time checked;
};

// Safe on any thread.
class SignIns {
 public:
  // Beyond this, a user's new one replaces the one that has gone unused for longest.
  static constexpr size_t kMaxOfOneUser = 32;

  SignIn Add(Bearer bearer, CallerFacts caller, Time now);
  std::optional<SignIn> Find(std::string_view id, std::string_view proof, Time now);
  // Unless it has been removed meanwhile.
  void Update(const SignIn& sign_in);
  void Remove(const std::string& id);

 private:
  std::mutex mutex_;
  std::map<std::string, SignIn, std::less<>> by_id_;
};

}  // namespace drover::dashboard
