#include "cli/launch/x11_forwarder.h"

#include <chrono>
#include <utility>

#include "base/random.h"

#include "base/secrets.h"

namespace drover {
namespace {

constexpr Duration kSetupLimit = std::chrono::seconds(30);

// A setup message has the byte order, the protocol's version, two sizes and padding, and then the
// name and the data of those sizes, each padded to four bytes.
constexpr size_t kNameSizeAt = 6;
constexpr size_t kDataSizeAt = 8;
constexpr size_t kHeaderBytes = 12;

size_t Padded(size_t size) { return (size + 3) / 4 * 4; }
size_t HighByteAt(std::string_view header, size_t at) { return header[0] == 'B' ? at : at + 1; }
size_t LowByteAt(std::string_view header, size_t at) { return header[0] == 'B' ? at + 1 : at; }

size_t SizeAt(std::string_view header, size_t at) {
  return static_cast<uint8_t>(header[HighByteAt(header, at)]) * size_t{256} +
         static_cast<uint8_t>(header[LowByteAt(header, at)]);
}

std::string SetupWith(std::string_view header, std::string_view cookie) {
  std::string setup(header);
  const std::string_view name = cookie.empty() ? "" : kX11Protocol;
  for (const auto& [at, field] : {std::pair(kNameSizeAt, name), std::pair(kDataSizeAt, cookie)}) {
    setup[HighByteAt(header, at)] = static_cast<char>(field.size() / 256);
    setup[LowByteAt(header, at)] = static_cast<char>(field.size() % 256);
    setup.append(field).append(Padded(field.size()) - field.size(), 0);
  }
  return setup;
}

}  // namespace

X11Forwarder::X11Forwarder(IoLoop& loop, const X11Server& server, X11Tunnel::Link link,
                           std::function<void(std::string_view)> complain)
    : loop_(loop),
      server_(server),
      link_(std::move(link)),
      complain_(std::move(complain)),
      cookie_(RandomBytes(kX11CookieBytes)),
      tunnel_(loop, link_) {}

X11Forwarder::~X11Forwarder() {
  for (const auto& [id, newcomer] : newcomers_) loop_.Cancel(newcomer.timer);
}

void X11Forwarder::OnMessage(const X11Message& message) {
  const uint64_t id = message.connection;
  if (message.opened) {
    newcomers_[id].timer = loop_.After(kSetupLimit, [this, id] { Refuse(id, "it said nothing"); });
  }
  const auto newcomer = newcomers_.find(id);
  if (newcomer == newcomers_.end()) return tunnel_.OnMessage(message);
  if (message.closed) return Forget(id);
  newcomer->second.bytes += message.bytes;
  if (const Status status = TryToAdmit(id, newcomer->second.bytes); !status.ok()) {
    Refuse(id, status.error().message);
  }
}

Status X11Forwarder::TryToAdmit(uint64_t id, const std::string& bytes) {
  if (bytes.size() < kHeaderBytes) return {};
  const std::string_view header(bytes.data(), kHeaderBytes);
  if (SizeAt(header, kNameSizeAt) != kX11Protocol.size() ||
      SizeAt(header, kDataSizeAt) != cookie_.size()) {
    return Fail("it has no cookie");
  }
  const std::string expected = SetupWith(header, cookie_);
  if (bytes.size() < expected.size()) return {};
  if (!SameSecret(cookie_, std::string_view(bytes).substr(expected.size() - cookie_.size()))) {
    return Fail("it has the wrong cookie");
  }
  ASSIGN_OR_RETURN(Fd socket, server_.Connect());
  tunnel_.Add(id, std::move(socket));
  tunnel_.OnMessage({.connection = id,
                     .bytes = SetupWith(header, server_.cookie()) + bytes.substr(expected.size())});
  Forget(id);
  return {};
}

void X11Forwarder::Forget(uint64_t id) { loop_.Cancel(newcomers_.extract(id).mapped().timer); }

void X11Forwarder::Refuse(uint64_t id, std::string_view why) {
  if (complain_) std::exchange(complain_, nullptr)(fmt::format("X11 connection rejected: {}", why));
  link_.send({.connection = id, .closed = true});
  Forget(id);
}

}  // namespace drover
