#include "step/reception.h"

#include <sys/socket.h>

#include <cerrno>

#include "base/log.h"

namespace drover {
namespace {

constexpr size_t kMaxGuests = 64;

}  // namespace

void Reception::Admit(Fd socket) {
  if (guests_.size() == kMaxGuests) guests_.erase(guests_.begin());
  guests_[++arrivals_].socket = std::move(socket);
  ReadPurpose(arrivals_);
}

void Reception::ReadPurpose(uint64_t id) {
  Guest& guest = guests_.at(id);
  const int fd = guest.socket.get();
  Purpose purpose{};
  const ssize_t count = recv(fd, &purpose, 1, MSG_DONTWAIT | MSG_PEEK);
  if (count < 0 && errno == EAGAIN) {
    if (!guest.watch) guest.watch = loop_.WatchFd(fd, [this, id] { ReadPurpose(id); }, nullptr);
    return guest.watch->Want(true, false);
  }
  guest.watch.reset();
  if (count == 1 && purpose != Purpose::kUsage && purpose != Purpose::kStreams &&
      purpose != Purpose::kOutput) {
    return handlers_.on_srun(std::move(guests_.extract(id).mapped().socket));
  }
  const std::string& key = purpose == Purpose::kUsage ? launch_.usage_secret : launch_.secret;
  if (count != 1 || key.empty() || recv(fd, &purpose, 1, MSG_DONTWAIT) != 1) {
    guests_.erase(id);
    return;
  }
  Result<std::unique_ptr<Channel>> channel =
      tls_.Wrap(loop_, std::move(guest.socket), Tls::Side::kServer, key);
  if (!channel.ok()) {
    guests_.erase(id);
    return LogError("cannot hear a visitor: {}", channel.error().message);
  }
  guest.channel = *std::move(channel);
  // Only one who holds the key can get a frame through.
  guest.channel->Start(
      {.on_frame = [this, id, purpose](std::string_view frame) { OnProven(id, purpose, frame); },
       .on_closed = [this, id](const Error&) { guests_.erase(id); }});
}

void Reception::OnProven(uint64_t id, Purpose purpose, std::string_view frame) {
  if (purpose == Purpose::kStreams) {
    return handlers_.on_viewer(std::move(guests_.extract(id).mapped().channel));
  }
  Channel& channel = *guests_.at(id).channel;
  VisitMessage first;
  const auto* wish = DecodeVisit(frame, first).ok() ? std::get_if<VisitBegins>(&first) : nullptr;
  if (purpose == Purpose::kUsage) {
    channel.Send(EncodeVisit(handlers_.measure()));
  } else if (wish != nullptr) {
    handlers_.read_output(*wish, [this, id](const OutputPiece& piece) {
      if (const auto guest = guests_.find(id); guest != guests_.end())
        guest->second.channel->Send(EncodeVisit(piece));
    });
  }
  channel.Start({.on_frame = [this, id](std::string_view) { guests_.erase(id); },
                 .on_closed = [this, id](const Error&) { guests_.erase(id); }});
}

}  // namespace drover
