// How controllers that share no file system reach the etcd which holds their log.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"

namespace drover {

struct EtcdConfig {
  std::vector<std::string> endpoints;  // http://HOST:PORT or https://HOST:PORT.
  std::string prefix;                  // Of every key. It ends with a slash.
  std::string authority_file;
  std::string certificate_file;
  std::string key_file;
  // For how long a standby must see no sign of the leader before it takes over.
  Duration lease{1500};
  uint64_t quota_mib = 2048;  // etcd's --quota-backend-bytes.
  bool operator==(const EtcdConfig&) const = default;
};

}  // namespace drover
