// The operator's process: its mirrors, its lease, a thread for each cluster, and its endpoints.
#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"

namespace drover::kube {

struct OperatorOptions {
  std::string image;
  std::string dns_domain = "cluster.local";
  std::string watched_space;  // Empty: all namespaces.
  std::string server;         // Empty: the one that a pod is told of.
  // It has the files token, ca.crt and namespace.
  std::string account_folder = "/var/run/secrets/kubernetes.io/serviceaccount";
  std::string lease_name = "drover-operator";
  std::string listen_address;  // Empty: all of this host's.
  uint16_t port = 8080;
  std::string webhook_folder;  // Empty: it does not hear of evictions.
};

// Until SIGTERM, or until it has lost the lease.
Status RunOperator(const OperatorOptions& options);

}  // namespace drover::kube
