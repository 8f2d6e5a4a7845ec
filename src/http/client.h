// A blocking HTTP client over libcurl, which is loaded when the first client is made. It keeps its
// connections, follows no redirect, and takes no proxy from the environment.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace drover {

// For one thread at a time, except for Cancel().
class HttpClient {
 public:
  // Each is PEM, as a path or as text. Files are read for each new connection, so they can be
  // renewed in place. Without an authority, the system's are trusted.
  struct Tls {
    std::string authority_file;
    std::string certificate_file;
    std::string key_file;
    std::string authority_text;
    std::string certificate_text;
    std::string key_text;
    bool verify_server = true;
  };

  using Headers = std::vector<std::pair<std::string, std::string>>;

  struct Call {
    std::string method = "GET";
    std::string url;  // http or https.
    Headers headers;
    std::string body;
    Duration connect_timeout = std::chrono::seconds(5);
    Duration timeout = std::chrono::seconds(30);  // For all of it. May be kUnlimited.
    Duration silence_timeout = kUnlimited;        // For each wait for more of the answer.
    size_t max_body_bytes = size_t{256} << 20;    // Of what is held, not of what is streamed.
  };

  struct Answer {
    int status = 0;
    Headers headers;  // With names in lower case.
    std::string body;
  };

  // Is given the body in pieces that end anywhere. Returns whether it wants more.
  using Receiver = std::function<bool(std::string_view bytes)>;

  static Result<std::unique_ptr<HttpClient>> Make(Tls tls);
  virtual ~HttpClient() = default;

  // Any status is an answer. The errors are kUnreachable (no connection), kUnauthenticated (TLS
  // was refused), kTimedOut, kInterrupted (Cancel) and kFailed. After any of them the server may
  // have acted, since a kept connection can break after it has carried the request.
  virtual Result<Answer> Send(const Call& call) = 0;
  // As Send(), but the body of a 2xx answer goes to `receive` as it comes. It is no error for that
  // to want no more.
  virtual Result<Answer> Stream(const Call& call, const Receiver& receive) = 0;
  // From any thread. Ends the call in progress, and every later one, with kInterrupted.
  virtual void Cancel() = 0;
};

// For a path segment or a query's value.
std::string PercentEncoded(std::string_view text);

}  // namespace drover
