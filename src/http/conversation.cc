#include "http/conversation.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <charconv>

#include "base/text.h"
#include "wire/sockets.h"

namespace drover {
namespace {

namespace beast_http = boost::beast::http;

std::string StatusLine(int status) {
  const auto reason = beast_http::obsolete_reason(static_cast<beast_http::status>(status));
  return fmt::format("HTTP/1.1 {} {}\r\n", status, std::string_view(reason.data(), reason.size()));
}

// Nothing for a bad escape, or for one of a zero byte.
std::optional<std::string> PercentDecoded(std::string_view text, bool plus_is_space) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      decoded += plus_is_space && text[i] == '+' ? ' ' : text[i];
      continue;
    }
    if (text.size() - i < 3) return std::nullopt;
    uint8_t byte = 0;
    const char* end = text.data() + i + 3;
    if (std::from_chars(end - 2, end, byte, 16).ptr != end || byte == 0) return std::nullopt;
    decoded += static_cast<char>(byte);
    i += 2;
  }
  return decoded;
}

bool ReadTarget(std::string_view target, HttpHead& head) {
  const size_t mark = std::min(target.find('?'), target.size());
  std::optional<std::string> path = PercentDecoded(target.substr(0, mark), false);
  if (!path || !path->starts_with('/')) return false;
  head.path = *std::move(path);
  for (const std::string& item : Split(target.substr(std::min(mark + 1, target.size())), '&')) {
    if (item.empty()) continue;
    const size_t equals = item.find('=');
    std::optional<std::string> name = PercentDecoded(item.substr(0, equals), true);
    std::optional<std::string> value =
        PercentDecoded(equals == std::string::npos ? "" : item.substr(equals + 1), true);
    if (!name || !value) return false;
    head.query.emplace_back(*std::move(name), *std::move(value));
  }
  return true;
}

class ServedExchange final : public HttpExchange {
 public:
  // `input` has what was read beyond the last request.
  ServedExchange(const HttpConversation& conversation, std::string& input)
      : conversation_(conversation),
        socket_(conversation.socket),
        limits_(conversation.limits),
        input_(input) {
    parser_.header_limit(static_cast<uint32_t>(limits_.head_bytes));
    parser_.body_limit(limits_.body_bytes);
  }

  // Returns whether another request may follow.
  bool Run(bool first) {
    if (!first && input_.empty() && !socket_.ReadMore(input_, After(limits_.idle_time)).ok())
      return false;
    if (ReadHead().ok()) {
      conversation_.set_busy(true);
      conversation_.handler(*this);
      if (!begun_) static_cast<void>(Refuse(500, "the request got no answer"));
      if (chunked_) static_cast<void>(Send("0\r\n\r\n"));
      conversation_.set_busy(false);
    }
    if (begun_ && !broken_ && !keep_alive_) socket_.SayGoodbye();
    return keep_alive_ && !broken_;
  }

  const HttpHead& head() const override { return head_; }
  bool begun() const override { return begun_; }
  int abort_fd() const override { return conversation_.abort_fd; }

  Result<std::string> ReadBody() override {
    if (!parser_.is_done() && EqualsIgnoreCase(head_.Header("expect").value_or(""), "100-continue"))
      RETURN_IF_ERROR(Send("HTTP/1.1 100 Continue\r\n\r\n"));
    const ServerSocket::Clock::time_point deadline = After(limits_.body_time);
    while (!parser_.is_done()) RETURN_IF_ERROR(Parse(deadline));
    return std::move(parser_.get().body());
  }

  void Respond(int status, std::string_view content_type, std::string_view body,
               const HttpPairs& headers) override {
    if (begun_) return Abort();
    std::string text = HeadText(status, content_type, headers);
    const bool bodiless = status == 204 || status == 304;
    if (!bodiless) text += fmt::format("Content-Length: {}\r\n", body.size());
    text.append("\r\n");
    if (!bodiless && !head_only_) text.append(body);
    static_cast<void>(Send(text));
  }

  void Begin(int status, std::string_view content_type, const HttpPairs& headers) override {
    if (begun_) return Abort();
    chunked_ = parser_.get().version() >= 11 && !head_only_;
    wants_more_ = wants_more_ && chunked_;
    static_cast<void>(Send(HeadText(status, content_type, headers) +
                           (chunked_ ? "Transfer-Encoding: chunked\r\n\r\n" : "\r\n")));
    if (head_only_) Abort();
  }

  Status Write(std::string_view bytes) override {
    if (!chunked_ || bytes.empty()) return Send(bytes);
    return Send(fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes));
  }

  void Abort() override {
    begun_ = true;
    broken_ = true;
    eventfd_write(conversation_.abort_fd, 1);
  }

  bool Pause(Duration length) override {
    std::array<pollfd, 2> fds = {{{socket_.fd(), POLLRDHUP, 0}, {abort_fd(), POLLIN, 0}}};
    const auto wait = static_cast<int>(std::clamp<int64_t>(length.count(), 0, INT32_MAX));
    return poll(fds.data(), fds.size(), wait) <= 0;
  }

 private:
  static ServerSocket::Clock::time_point After(Duration length) {
    return ServerSocket::Clock::now() + length;
  }

  Status Send(std::string_view bytes) {
    if (!broken_ && socket_.WriteAll(bytes, limits_.stall_time).ok()) return {};
    Abort();
    return Fail(ErrorCode::kInterrupted, "the reader has gone or has stalled");
  }

  Error Refuse(int status, const std::string& why) {
    if (!std::exchange(begun_, true)) static_cast<void>(Send(HttpRefusal(status, why)));
    keep_alive_ = false;
    return Fail(ErrorCode::kInterrupted, "{}", why);
  }

  Error RefuseLongHead() {
    return Refuse(431, fmt::format("a request's head may have {} bytes", limits_.head_bytes));
  }

  // Gives the parser what has come, and reads if it can use none of that.
  Status Parse(ServerSocket::Clock::time_point deadline) {
    boost::system::error_code error;
    size_t used = 0;
    if (!input_.empty())
      used = parser_.put(boost::asio::buffer(input_.data(), input_.size()), error);
    input_.erase(0, used);
    parsed_bytes_ += used;
    if (error == beast_http::error::header_limit) return RefuseLongHead();
    if (error == beast_http::error::body_limit)
      return Refuse(413, fmt::format("a request's body may have {} bytes", limits_.body_bytes));
    if (error && error != beast_http::error::need_more)
      return Refuse(400, "the request is malformed: " + error.message());
    if (!error && (used > 0 || parser_.is_done())) return {};
    // In a body, it is a chunk's size line or the trailer that does not end.
    if (input_.size() + (parser_.is_header_done() ? 0 : parsed_bytes_) > limits_.head_bytes)
      return RefuseLongHead();
    Status read = socket_.ReadMore(input_, deadline);
    if (read.ok()) return {};
    // A connection that a browser has opened ahead of need is closed without a word.
    if (read.error().code == ErrorCode::kTimedOut && (parser_.got_some() || !input_.empty()))
      return Refuse(408, "the request came too slowly");
    Abort();
    return read;
  }

  Status ReadHead() {
    const ServerSocket::Clock::time_point deadline = After(limits_.head_time);
    while (!parser_.is_header_done()) RETURN_IF_ERROR(Parse(deadline));
    if (parsed_bytes_ > limits_.head_bytes) return RefuseLongHead();
    const auto text = [](auto view) { return std::string(view.data(), view.size()); };
    const auto& request = parser_.get();
    head_only_ = request.method() == beast_http::verb::head;
    head_.method = head_only_ ? std::string("GET") : text(request.method_string());
    head_.peer = PeerAddress(socket_.fd());
    head_.secure = socket_.secure();
    for (const auto& field : request)
      head_.headers.emplace_back(ToLower(text(field.name_string())), text(field.value()));
    if (!ReadTarget(text(request.target()), head_))
      return Refuse(400, "the request is malformed: its target is no path");
    // A proxy in front might see the end of such a body elsewhere.
    const std::optional<std::string_view> coding = head_.Header("transfer-encoding");
    if (coding && (!EqualsIgnoreCase(*coding, "chunked") || head_.Header("content-length")))
      return Refuse(400, "the request is malformed: its length is in doubt");
    wants_more_ = request.version() >= 11 && parser_.keep_alive();
    return {};
  }

  // All but the length and the empty line.
  std::string HeadText(int status, std::string_view content_type, const HttpPairs& headers) {
    begun_ = true;
    keep_alive_ = wants_more_ && parser_.is_done();
    std::string text = StatusLine(status);
    const auto add = [&](std::string_view name, std::string_view value) {
      text += fmt::format("{}: {}\r\n", name, Printable(value));
    };
    if (!content_type.empty()) add("Content-Type", content_type);
    add("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : headers) add(name, value);
    if (!keep_alive_) add("Connection", "close");
    return text;
  }

  const HttpConversation& conversation_;
  ServerSocket& socket_;
  const HttpLimits& limits_;
  std::string& input_;
  beast_http::request_parser<beast_http::string_body> parser_;
  size_t parsed_bytes_ = 0;
  HttpHead head_;
  bool head_only_ = false;
  bool wants_more_ = false;  // The peer would send another request.
  bool keep_alive_ = false;  // And has been told that it may.
  bool begun_ = false;
  bool chunked_ = false;
  bool broken_ = false;
};

}  // namespace

std::string HttpRefusal(int status, std::string_view why) {
  return fmt::format(
      "{}Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}\n",
      StatusLine(status), why.size() + 1, why);
}

void Converse(const HttpConversation& conversation) {
  std::string input;
  for (bool first = true; ServedExchange(conversation, input).Run(first);) first = false;
}

}  // namespace drover
