// An HTTP/1.1 server, with or without TLS. Each connection has a thread, so a handler may block,
// and a response goes no faster than its reader takes it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace drover {

using HttpPairs = std::vector<std::pair<std::string, std::string>>;

// A request without its body.
struct HttpHead {
  std::string method;
  std::string path;     // Percent-decoded, and without the query.
  HttpPairs query;      // Decoded, in order.
  HttpPairs headers;    // With names in lower case.
  std::string peer;     // Its numeric address.
  bool secure = false;  // It came over TLS.

  // The first of that name. A header's must be given in lower case.
  std::optional<std::string_view> Header(std::string_view name) const;
  std::optional<std::string_view> Parameter(std::string_view name) const;
  std::optional<std::string_view> Cookie(std::string_view name) const;
};

// One request and its response. A handler calls either Respond, or Begin and then Write any number
// of times; the response ends when the handler returns. HEAD comes as GET, and its body is dropped.
class HttpExchange {
 public:
  virtual ~HttpExchange() = default;

  virtual const HttpHead& head() const = 0;
  // No memory goes to a body until this is called, so check who asks first. If it fails, the
  // request has been refused already, and the handler has only to return.
  virtual Result<std::string> ReadBody() = 0;

  virtual void Respond(int status, std::string_view content_type, std::string_view body,
                       const HttpPairs& headers = {}) = 0;
  virtual void Begin(int status, std::string_view content_type, const HttpPairs& headers = {}) = 0;
  // Returns once the kernel has the bytes. Fails, with kInterrupted, if the reader has gone or has
  // stalled, or the server is stopping.
  virtual Status Write(std::string_view bytes) = 0;
  // Cuts a response off, so that its reader can't take it for whole.
  virtual void Abort() = 0;
  virtual bool begun() const = 0;

  // Sleeps. Returns false, at once, when the reader has gone or the server is stopping.
  virtual bool Pause(Duration length) = 0;
  // Becomes readable when a Write has failed or the server is stopping. For Client::InterruptOn.
  virtual int abort_fd() const = 0;
};

struct HttpLimits {
  // Beyond this, a newcomer displaces the connection that has waited longest for a request, and
  // gets 503 if there is none.
  size_t connections = 1024;
  size_t head_bytes = size_t{16} << 10;            // Else 431.
  size_t body_bytes = size_t{8} << 20;             // Else 413.
  Duration head_time = std::chrono::seconds(5);    // For a TLS handshake and a head. Else 408.
  Duration body_time = std::chrono::seconds(30);   // Else 408.
  Duration idle_time = std::chrono::seconds(60);   // Between requests.
  Duration stall_time = std::chrono::seconds(30);  // For a reader to take anything at all.
};

// Destroying it closes every connection, and waits for the handlers to return.
class HttpServer {
 public:
  struct Options {
    std::string address = "127.0.0.1";  // Empty: all of this host's.
    uint16_t port = 0;                  // 0: any that is free.
    std::string unix_path;              // In place of those two.
    // PEM files. With them it speaks only TLS, 1.2 or later.
    std::string certificate_file;
    std::string key_file;
    HttpLimits limits;
  };
  // Runs on many threads at once. They have every signal blocked.
  using Handler = std::function<void(HttpExchange& exchange)>;

  // Binds and reads the files. Callers wait from now until Serve().
  static Result<std::unique_ptr<HttpServer>> Listen(Options options);
  virtual ~HttpServer() = default;

  // Starts its threads, and returns.
  virtual void Serve(Handler handler) = 0;
  virtual uint16_t port() const = 0;
  // Reads the certificate and its key again, for later connections. A failure changes nothing.
  virtual Status ReloadCertificate() = 0;
};

}  // namespace drover
