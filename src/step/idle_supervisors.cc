#include "step/idle_supervisors.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace drover {
namespace {

constexpr size_t kMaxIdleSupervisors = 128;

Result<std::array<Fd, 2>> MakePacketPair() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("cannot make a socket");
  }
  return std::array<Fd, 2>{Fd(ends[0]), Fd(ends[1])};
}

}  // namespace

Result<IdleSupervisors> IdleSupervisors::Create() {
  ASSIGN_OR_RETURN(auto ends, MakePacketPair());
  return IdleSupervisors(std::move(ends[0]), std::move(ends[1]));
}

IdleSupervisors::IdleSupervisors(Fd inbox, Fd door)
    : inbox_(std::move(inbox)), door_(std::move(door)) {
  // Offers must leave room for the descriptors that come with a run.
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  max_offers_ = std::min<size_t>(kMaxIdleSupervisors, files.rlim_cur / 4);
}

void IdleSupervisors::ReadOffers() {
  while (true) {
    Result<Parcel> parcel = ReceiveParcel(inbox_.get(), sizeof(RunKind));
    if (!parcel.ok() || parcel->bytes.size() != sizeof(RunKind)) return;
    if (parcel->descriptors.empty()) continue;
    Offer& offer = offers_.emplace_back(Offer{.socket = std::move(parcel->descriptors.front())});
    std::memcpy(&offer.kind, parcel->bytes.data(), sizeof offer.kind);
    if (offers_.size() > max_offers_) offers_.pop_front();
  }
}

// The latest goes first, so that those which are not needed run out of patience.
bool IdleSupervisors::Assign(const RunKind& kind, std::string_view bytes,
                             const std::vector<int>& descriptors) {
  ReadOffers();
  for (size_t place = offers_.size(); place-- > 0;) {
    if (offers_[place].kind != kind) continue;
    const bool sent = SendParcel(offers_[place].socket.get(), bytes, descriptors).ok();
    offers_.erase(offers_.begin() + static_cast<ptrdiff_t>(place));
    if (sent) return true;
  }
  return false;
}

Parcel AwaitAssignment(const Fd& door, const RunKind& kind, Duration patience, size_t max_bytes) {
  Result<std::array<Fd, 2>> ends = MakePacketPair();
  if (!ends.ok()) return {};
  auto& [ours, theirs] = *ends;
  const std::string_view offer(reinterpret_cast<const char*>(&kind), sizeof kind);
  if (!SendParcel(door.get(), offer, {theirs.get()}).ok()) return {};
  theirs.Reset();
  pollfd answer{.fd = ours.get(), .events = POLLIN};
  // After the shutdown, a parcel is either here already or refused to its sender.
  if (poll(&answer, 1, static_cast<int>(patience.count())) != 1) shutdown(ours.get(), SHUT_RD);
  Result<Parcel> parcel = ReceiveParcel(ours.get(), max_bytes);
  return parcel.ok() ? *std::move(parcel) : Parcel();
}

}  // namespace drover
