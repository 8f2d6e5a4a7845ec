// The REST API, events and metrics over HTTP. The gateway holds no key: it passes each caller's
// token on, and the controller decides.
#pragma once

#include <memory>
#include <vector>

#include "gateway/visit.h"

namespace drover {

// Destroying it ends every connection and waits for their threads.
class Gateway {
 public:
  struct Options {
    ClientConfig cluster;
    std::vector<HttpServer::Options> listeners;
    bool serves_slurm = true;    // /slurm/
    bool serves_slurmdb = true;  // /slurmdb/
    bool open_metrics = false;
    bool indents_json = false;
    std::vector<WebRoute> routes;  // Beside the API's own.
  };

  // Listens. Callers wait from now until Serve(), which starts the threads and returns.
  static Result<std::unique_ptr<Gateway>> Open(Options options);
  virtual ~Gateway() = default;

  virtual void Serve() = 0;
  virtual uint16_t port(size_t listener) const = 0;
  virtual Status ReloadCertificates() = 0;
};

}  // namespace drover
