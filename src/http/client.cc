#include "http/client.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>

#include "base/shared_library.h"
#include "base/text.h"

namespace drover {
namespace {

constexpr const char* kCurlLibrary = "libcurl.so.4";
constexpr Duration kLongestCurlPoll = std::chrono::seconds(1);
constexpr long kKeepAliveSeconds = 15;

// clang-format off
#define CURL_FUNCTIONS(X) \
  X(curl_global_init) X(curl_easy_init) X(curl_easy_cleanup) X(curl_easy_reset) \
  X(curl_easy_setopt) X(curl_easy_getinfo) X(curl_easy_strerror) X(curl_slist_append) \
  X(curl_slist_free_all) X(curl_multi_init) X(curl_multi_cleanup) X(curl_multi_add_handle) \
  X(curl_multi_remove_handle) X(curl_multi_perform) X(curl_multi_poll) X(curl_multi_wakeup) \
  X(curl_multi_info_read)
// clang-format on

// curl.h wraps these in macros.
#undef curl_easy_setopt
#undef curl_easy_getinfo

struct CurlApi {
  LIBRARY_TABLE(CURL_FUNCTIONS)
};

Result<CurlApi> LoadCurl() {
  ASSIGN_OR_RETURN(const CurlApi api, LoadTable<CurlApi>(kCurlLibrary, "libcurl4"));
  if (api.curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
    return Fail("cannot start {}", kCurlLibrary);
  return api;
}

ErrorCode KindOfCurlError(CURLcode code) {
  switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
      return ErrorCode::kUnreachable;
    case CURLE_OPERATION_TIMEDOUT:
      return ErrorCode::kTimedOut;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
      return ErrorCode::kUnauthenticated;
    default:
      return ErrorCode::kFailed;
  }
}

class CurlClient final : public HttpClient {
 public:
  CurlClient(const CurlApi& api, Tls tls)
      : api_(api),
        tls_(std::move(tls)),
        multi_(api.curl_multi_init()),
        easy_(api.curl_easy_init()) {
    CHECK(multi_ != nullptr && easy_ != nullptr);
  }

  ~CurlClient() override {
    api_.curl_easy_cleanup(easy_);
    api_.curl_multi_cleanup(multi_);
  }

  Result<Answer> Send(const Call& call) override { return Stream(call, nullptr); }

  Result<Answer> Stream(const Call& call, const Receiver& receive) override {
    ASSIGN_OR_RETURN(const HeaderList headers, ListHeaders(call));
    Transfer transfer{*this, call, receive};
    api_.curl_easy_reset(easy_);
    SetRequest(call, headers.get());
    SetTls();
    Set(CURLOPT_ERRORBUFFER, problem_.data());
    Set(CURLOPT_HEADERFUNCTION, &OnHeader);
    Set(CURLOPT_HEADERDATA, &transfer);
    Set(CURLOPT_WRITEFUNCTION, &OnBody);
    Set(CURLOPT_WRITEDATA, &transfer);
    problem_[0] = '\0';
    api_.curl_multi_add_handle(multi_, easy_);
    const Status finished = Drive(transfer);
    transfer.answer.status = AnswerStatus();
    api_.curl_multi_remove_handle(multi_, easy_);
    RETURN_IF_ERROR(finished);
    return std::move(transfer.answer);
  }

  void Cancel() override {
    cancelled_ = true;
    api_.curl_multi_wakeup(multi_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  using HeaderList = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

  struct Transfer {
    CurlClient& client;
    const Call& call;
    const Receiver& receive;
    Answer answer;
    Clock::time_point last_heard = Clock::now();
    std::optional<Status> cut_short;
  };

  template <class T>
  void Set(CURLoption option, T value) {
    api_.curl_easy_setopt(easy_, option, value);
  }

  int AnswerStatus() {
    long status = 0;
    api_.curl_easy_getinfo(easy_, CURLINFO_RESPONSE_CODE, &status);
    return static_cast<int>(status);
  }

  Result<HeaderList> ListHeaders(const Call& call) const {
    // Or a large body would wait a round trip for leave to go.
    HeaderList list(api_.curl_slist_append(nullptr, "Expect:"), api_.curl_slist_free_all);
    for (const auto& [name, value] : call.headers) {
      const std::string line = fmt::format("{}: {}", name, value);
      if (line.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos)
        return Fail("the header {} has a line break or a null byte", Quoted(name));
      api_.curl_slist_append(list.get(), line.c_str());
    }
    return list;
  }

  void SetRequest(const Call& call, curl_slist* headers) {
    Set(CURLOPT_URL, call.url.c_str());
    Set(CURLOPT_PROTOCOLS_STR, "http,https");
    Set(CURLOPT_PROXY, "");
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_TCP_KEEPALIVE, 1L);
    Set(CURLOPT_TCP_KEEPIDLE, kKeepAliveSeconds);
    Set(CURLOPT_TCP_KEEPINTVL, kKeepAliveSeconds);
    // With it, a call that times out closes its connection, and the next one dials again.
    Set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    Set(CURLOPT_CONNECTTIMEOUT_MS, std::max<long>(call.connect_timeout.count(), 1));
    if (call.timeout < kUnlimited) Set(CURLOPT_TIMEOUT_MS, std::max<long>(call.timeout.count(), 1));
    Set(CURLOPT_HTTPHEADER, headers);
    Set(CURLOPT_CUSTOMREQUEST, call.method.c_str());
    if (call.method == "HEAD") Set(CURLOPT_NOBODY, 1L);
    if (!call.body.empty() || call.method.starts_with('P')) {  // POST, PUT and PATCH.
      Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(call.body.size()));
      Set(CURLOPT_POSTFIELDS, call.body.data());
    }
  }

  void SetPem(CURLoption file_option, const std::string& file, CURLoption text_option,
              std::string& text) {
    if (!file.empty()) Set(file_option, file.c_str());
    curl_blob blob = {text.data(), text.size(), CURL_BLOB_COPY};
    if (!text.empty()) Set(text_option, &blob);
  }

  void SetTls() {
    SetPem(CURLOPT_CAINFO, tls_.authority_file, CURLOPT_CAINFO_BLOB, tls_.authority_text);
    SetPem(CURLOPT_SSLCERT, tls_.certificate_file, CURLOPT_SSLCERT_BLOB, tls_.certificate_text);
    SetPem(CURLOPT_SSLKEY, tls_.key_file, CURLOPT_SSLKEY_BLOB, tls_.key_text);
    if (!tls_.authority_file.empty() || !tls_.authority_text.empty())
      Set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    Set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
    Set(CURLOPT_SSL_VERIFYPEER, tls_.verify_server ? 1L : 0L);
    Set(CURLOPT_SSL_VERIFYHOST, tls_.verify_server ? 2L : 0L);
  }

  Status Drive(const Transfer& transfer) {
    while (!cancelled_) {
      int count = 0;
      if (api_.curl_multi_perform(multi_, &count) != CURLM_OK) return Fail("libcurl has failed");
      if (transfer.cut_short) return *transfer.cut_short;
      if (const CURLMsg* done = api_.curl_multi_info_read(multi_, &count)) {
        const CURLcode code = done->data.result;
        if (code == CURLE_OK) return {};
        return Fail(KindOfCurlError(code), "{}",
                    problem_[0] != '\0' ? problem_.data() : api_.curl_easy_strerror(code));
      }
      const Duration left = transfer.call.silence_timeout - std::chrono::duration_cast<Duration>(
                                                                Clock::now() - transfer.last_heard);
      if (left <= Duration()) {
        return Fail(ErrorCode::kTimedOut, "the server has been silent for {} ms",
                    transfer.call.silence_timeout.count());
      }
      const int wait_ms = static_cast<int>(std::min(left, kLongestCurlPoll).count());
      api_.curl_multi_poll(multi_, nullptr, 0, wait_ms, nullptr);
    }
    return Fail(ErrorCode::kInterrupted, "the request was cancelled");
  }

  static size_t OnHeader(char* bytes, size_t /*one*/, size_t count, void* data) {
    Transfer& transfer = *static_cast<Transfer*>(data);
    transfer.last_heard = Clock::now();
    const std::string_view line(bytes, count);
    if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      const std::string_view value = line.substr(colon + 1);
      transfer.answer.headers.emplace_back(ToLower(line.substr(0, colon)),
                                           Trim(value.substr(0, value.find_first_of("\r\n"))));
    }
    return count;
  }

  static size_t OnBody(char* bytes, size_t /*one*/, size_t count, void* data) {
    Transfer& transfer = *static_cast<Transfer*>(data);
    if (transfer.receive && transfer.client.AnswerStatus() / 100 == 2) {
      if (!transfer.receive({bytes, count})) transfer.cut_short.emplace();
    } else if (transfer.answer.body.size() + count > transfer.call.max_body_bytes) {
      transfer.cut_short = Fail("the answer has over {} bytes", transfer.call.max_body_bytes);
    } else {
      transfer.answer.body.append(bytes, count);
    }
    transfer.last_heard = Clock::now();
    return transfer.cut_short ? 0 : count;
  }

  const CurlApi& api_;
  Tls tls_;
  CURLM* const multi_;  // Holds the connections.
  CURL* const easy_;
  std::array<char, CURL_ERROR_SIZE> problem_ = {};
  std::atomic<bool> cancelled_ = false;
};

}  // namespace

Result<std::unique_ptr<HttpClient>> HttpClient::Make(Tls tls) {
  static const Result<CurlApi> api = LoadCurl();
  RETURN_IF_ERROR(api);
  return std::unique_ptr<HttpClient>(std::make_unique<CurlClient>(*api, std::move(tls)));
}

std::string PercentEncoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const bool plain = (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
                       c == '-' || c == '.' || c == '_' || c == '~';
    if (plain) {
      encoded.push_back(c);
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

}  // namespace drover
