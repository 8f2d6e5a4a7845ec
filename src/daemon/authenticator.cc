#include "daemon/authenticator.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/users.h"
#include "daemon/key_file.h"
#include "daemon/leader_finder.h"
#include "daemon/lobby.h"
#include "daemon/munge_cipher.h"
#include "daemon/process.h"
#include "wire/controllers.h"

namespace drover {
namespace {

constexpr Duration kTimeToSayHello = std::chrono::seconds(30);
constexpr size_t kMaxStrangers = 8192;
constexpr Duration kLogPeriod = std::chrono::seconds(1);
constexpr size_t kMaxLinesInPeriod = 4;

// With a key, TLS is the whole proof. This only words its refusal.
class KeyCipher : public Cipher {
 public:
  explicit KeyCipher(std::unique_ptr<TlsSession> tls) : tls_(std::move(tls)) {}

  bool established() const override { return tls_->established(); }

  Status Receive(std::string_view from_peer, std::string& plain, std::string& to_peer) override {
    Status status = tls_->Receive(from_peer, plain, to_peer);
    if (status.ok() || status.error().code != ErrorCode::kDenied) return status;
    return Fail(ErrorCode::kUnauthenticated,
                "Protocol authentication error: the two ends have different keys, or one of them "
                "uses MUNGE; give both the same key file and AuthType");
  }

  Status Seal(std::string_view plain, std::string& to_peer) override {
    return tls_->Seal(plain, to_peer);
  }

 private:
  const std::unique_ptr<TlsSession> tls_;
};

class Door : public Listener {
 public:
  using Wrap = std::function<std::unique_ptr<Channel>(Fd, const std::shared_ptr<Peer>&)>;

  Door(IoLoop& loop, Fd listening, Wrap wrap, Authenticator::OnPeer on_peer)
      : loop_(loop),
        wrap_(std::move(wrap)),
        on_peer_(std::move(on_peer)),
        lobby_(loop, {std::min(kMaxStrangers, DescriptorLimit() / 4), kTimeToSayHello}),
        listener_(Listener::Create(loop, std::move(listening),
                                   [this](Fd socket) { Admit(std::move(socket)); })) {}

 private:
  void Admit(Fd socket) {
    const auto peer = std::make_shared<Peer>(Peer{.address = PeerAddress(socket.get())});
    lobby_.Admit(
        wrap_(std::move(socket), peer),
        {.on_speech = [this, peer](std::unique_ptr<Channel> channel,
                                   std::string_view) { on_peer_(std::move(channel), *peer); },
         .on_failure = [this, peer](const Error& why) { Report(*peer, why); }});
  }

  // A flood of them must neither fill the disk nor hide one of another kind.
  void Report(const Peer& peer, const Error& why) {
    if (loop_.Uptime() - period_start_ >= kLogPeriod) {
      period_start_ = loop_.Uptime();
      reported_.clear();
    }
    if (reported_.size() == kMaxLinesInPeriod || !reported_.insert(why.message).second) return;
    if (why.code == ErrorCode::kUnauthenticated) {
      return LogError("refusing a connection from {}: {}", peer.address, why.message);
    }
    LogWarning("a connection ended before saying who it is: {} (from {})", why.message,
               peer.address);
  }

  IoLoop& loop_;
  const Wrap wrap_;
  const Authenticator::OnPeer on_peer_;
  Duration period_start_{};
  std::set<std::string> reported_;
  Lobby lobby_;
  const std::unique_ptr<Listener> listener_;
};

class TlsAuthenticator : public Authenticator {
 public:
  TlsAuthenticator(IoLoop& loop, std::unique_ptr<Tls> tls)
      : loop_(loop), tls_(std::move(tls)), desk_(std::make_shared<MungeDesk>(loop)) {}

  Status Reload(const AuthConfig& config) override {
    std::optional<uint32_t> slurm_uid;
    if (const Result<uint32_t> uid = ParseUid(config.slurm_user); uid.ok()) slurm_uid = *uid;
    if (config.type == AuthConfig::Type::kMunge) {
      ASSIGN_OR_RETURN(Munge munge, Munge::Load(config));
      munge_ = {std::move(munge), config.slurm_user, slurm_uid};
      keys_ = {PublicKeyForMunge()};
      return {};
    }
    ASSIGN_OR_RETURN(ring_, ReadKeyRing(config.key_file, slurm_uid.value_or(0), ring_));
    munge_.reset();
    keys_.clear();
    for (const HeldKey& key : ring_) keys_.push_back(Tls::NameKey(key.bytes));
    return {};
  }

  Result<std::unique_ptr<Channel>> Dial(const Endpoint& endpoint) override {
    if (!endpoint.others.empty()) {
      std::shared_ptr<LeaderFinder>& finder = finders_[{SpellAddresses(endpoint), endpoint.port}];
      if (!finder) finder = MakeFinder(endpoint);
      return finder->Dial();
    }
    ASSIGN_OR_RETURN(Fd socket, ConnectTcp(endpoint.address, endpoint.port));
    return DialOver(std::move(socket));
  }

  std::unique_ptr<Channel> DialOver(Fd socket) override { return Wrap(std::move(socket), nullptr); }

  Result<std::unique_ptr<Channel>> DialForCommand(const Endpoint& endpoint) override {
    // Whoever listens there would get a credential of this daemon's user.
    if (munge_) {
      return Fail(ErrorCode::kUnauthenticated,
                  "Protocol authentication error: this host's daemon uses MUNGE and the command a "
                  "key file; give both the same AuthType");
    }
    if (!IsNumericAddress(endpoint.address) ||
        !std::ranges::all_of(endpoint.others, IsNumericAddress))
      return Fail("a route needs a numeric address");
    if (endpoint.others.size() >= kMaxControllerAddresses)
      return Fail("a route has at most {} addresses", kMaxControllerAddresses);
    if (endpoint.others.empty()) return Dial(endpoint);
    // It ends with the command, or a user could have this daemon watch any number of hosts.
    return MakeFinder(endpoint)->Dial();
  }

  std::unique_ptr<Listener> Serve(Fd listening, OnPeer on_peer) override {
    return std::make_unique<Door>(
        loop_, std::move(listening),
        [this](Fd socket, const std::shared_ptr<Peer>& peer) {
          return Wrap(std::move(socket), peer);
        },
        std::move(on_peer));
  }

 private:
  std::shared_ptr<LeaderFinder> MakeFinder(const Endpoint& controllers) {
    return std::make_shared<LeaderFinder>(loop_, controllers,
                                          [this](const Endpoint& one) { return Dial(one); });
  }

  // Only the accepting end has a `peer` to fill in.
  std::unique_ptr<Channel> Wrap(Fd socket, const std::shared_ptr<Peer>& peer) {
    std::unique_ptr<TlsSession> tls =
        tls_->Begin(peer ? Tls::Side::kServer : Tls::Side::kClient, keys_);
    std::unique_ptr<Cipher> cipher;
    if (!munge_) {
      cipher = std::make_unique<KeyCipher>(std::move(tls));
    } else if (peer) {
      cipher = IdentifyPeer(std::move(tls), desk_, *munge_, peer);
    } else {
      cipher = ProveToDaemon(std::move(tls), desk_, *munge_);
    }
    return MakeSocketChannel(loop_, std::move(socket), std::move(cipher));
  }

  IoLoop& loop_;
  const std::unique_ptr<Tls> tls_;
  const std::shared_ptr<MungeDesk> desk_;
  std::optional<MungeTerms> munge_;
  std::vector<HeldKey> ring_;
  std::vector<Tls::NamedKey> keys_;
  std::map<std::pair<std::string, uint16_t>, std::shared_ptr<LeaderFinder>> finders_;
};

}  // namespace

Result<std::unique_ptr<Authenticator>> Authenticator::Open(IoLoop& loop, const AuthConfig& config) {
  ASSIGN_OR_RETURN(std::unique_ptr<Tls> tls, Tls::Create(Tls::Rehearsal::kNo));
  std::unique_ptr<Authenticator> opened = std::make_unique<TlsAuthenticator>(loop, std::move(tls));
  RETURN_IF_ERROR(opened->Reload(config));
  return opened;
}

Status CheckMunge(const AuthConfig& config) {
  ASSIGN_OR_RETURN(const Munge munge, Munge::Load(config));
  ASSIGN_OR_RETURN(const std::string credential, munge.Encode("", {}));
  RETURN_IF_ERROR(munge.Decode(credential));
  return {};
}

void WarnIfMungeIsDown(const AuthConfig& config) {
  if (config.type != AuthConfig::Type::kMunge) return;
  if (const Status answers = CheckMunge(config); !answers.ok()) {
    LogError("{}, or set AuthType=auth/slurm", answers.error().message);
  }
}

}  // namespace drover
