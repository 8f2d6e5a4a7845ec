// The webhook that hears of evictions, since one that a disruption budget refuses leaves no trace.
// It allows them all, and marks the worker pods among them to be drained.
#pragma once

#include <memory>
#include <string>

#include "http/server.h"
#include "operator/world.h"

namespace drover::kube {

// When the pod was asked to go. Removing it calls the drain off.
inline constexpr std::string_view kEvictedAnnotation = "drover/evicted";

// The folder has tls.crt, tls.key and token. The API server does not say who it is, so the
// path that it calls is the token, which jobs can't read.
struct WebhookOptions {
  std::string folder;
  std::string address;
  uint16_t port = 0;
};

// `world` must have its mirrors, and outlast the server.
Result<std::unique_ptr<HttpServer>> ServeEvictions(const World& world,
                                                   const WebhookOptions& options);
void AnswerEviction(const World& world, std::string_view token, HttpExchange& exchange);

}  // namespace drover::kube
