#include "daemon/munge_cipher.h"

#include <unistd.h>

#include <functional>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "base/users.h"
#include "daemon/metered_channel.h"
#include "wire/framing.h"

namespace drover {
namespace {

// The first byte of each frame of the exchange.
constexpr char kCredential = 'C';
constexpr char kAccepted = 'A';
constexpr char kRefused = 'R';  // The reason follows, as it does the next.
constexpr char kBusy = 'B';

// All that a stranger can make us hold.
constexpr size_t kMaxUnprovedBytes = 4096;
constexpr std::string_view kFromClient = "drover client ";
constexpr std::string_view kFromServer = "drover server ";

Error Unproved(std::string_view why) {
  return Fail(ErrorCode::kUnauthenticated, "Protocol authentication error: {}", why);
}

Result<Munge::Credential> Verify(const Munge& munge, const std::string& text,
                                 const std::string& payload) {
  ASSIGN_OR_RETURN(Munge::Credential credential, munge.Decode(text));
  if (credential.payload == payload) return credential;
  return Fail("foreign MUNGE credential: it was not made for this connection");
}

class MungeCipher : public Cipher {
 public:
  MungeCipher(std::unique_ptr<TlsSession> tls, std::shared_ptr<MungeDesk> desk, MungeTerms terms)
      : desk_(std::move(desk)), terms_(std::move(terms)), tls_(std::move(tls)) {}

  bool established() const override { return established_; }
  void WakeWith(std::function<void()> wake) override { wake_ = std::move(wake); }

  Status Receive(std::string_view from_peer, std::string& plain, std::string& to_peer) override {
    if (established_ && !meter_) return tls_->Receive(from_peer, plain, to_peer);
    const bool was_secret = tls_->established();
    Status status = tls_->Receive(from_peer, inbox_, to_peer);
    if (!tls_->established()) {
      if (status.ok() || status.error().code != ErrorCode::kDenied) return status;
      return Unproved("one end uses MUNGE and the other a key file; give both the same AuthType");
    }
    if (!was_secret) Begin();
    Status exchanged = Exchange();
    if (established_) exchanged = PassOn(plain);
    RETURN_IF_ERROR(tls_->Seal(std::exchange(outbox_, {}), to_peer));
    return exchanged.ok() ? status : exchanged;
  }

  Status Seal(std::string_view plain, std::string& to_peer) override {
    if (!meter_) return tls_->Seal(plain, to_peer);
    std::string metered;
    RETURN_IF_ERROR(meter_->Seal(plain, metered));
    return tls_->Seal(metered, to_peer);
  }

 protected:
  // TLS is established.
  virtual void Begin() {}
  // Takes a kCredential or a kAccepted.
  virtual Status Hear(char kind, std::string text) = 0;

  std::string Payload(std::string_view direction) const {
    return std::string(direction) + tls_->Binding();
  }

  bool IsDaemon(uint32_t uid) const {
    return uid == 0 || uid == geteuid() || uid == terms_.slurm_uid;
  }

  void Say(char kind, std::string_view text) { AppendFrame(outbox_, kind + std::string(text)); }

  Error Refuse(std::string_view why) {
    Say(kRefused, why);
    return Unproved(why);
  }

  Error OutOfTurn() { return Refuse("a message of the exchange came out of turn"); }

  // `work` must not use this cipher, which may be gone by then. Nothing is heard meanwhile.
  template <class T>
  void Await(Worker& worker, const std::function<T()>& work, const std::function<Status(T)>& then) {
    waiting_ = true;
    worker.Run([&loop = desk_->loop(), life = std::weak_ptr(life_), this, work, then] {
      if (life.expired()) return;
      loop.Post([life, this, then, outcome = work()] {
        if (life.expired()) return;
        next_ = [then, outcome] { return then(outcome); };
        const std::function<void()> wake = wake_;  // It may destroy this.
        wake();
      });
    });
  }

  void Establish() { established_ = true; }
  void Meter(std::unique_ptr<Cipher> meter) { meter_ = std::move(meter); }
  MungeDesk& desk() { return *desk_; }
  const MungeTerms& terms() const { return terms_; }

 private:
  Status Exchange() {
    if (next_) {
      waiting_ = false;
      RETURN_IF_ERROR(std::exchange(next_, nullptr)());
    }
    while (!established_ && !waiting_ && inbox_.size() >= kFrameHeaderBytes) {
      const size_t length = FrameLength(inbox_);
      if (length == 0 || length > kMaxUnprovedBytes) return OutOfTurn();
      if (inbox_.size() < kFrameHeaderBytes + length) break;
      const char kind = inbox_[kFrameHeaderBytes];
      std::string text = inbox_.substr(kFrameHeaderBytes + 1, length - 1);
      inbox_.erase(0, kFrameHeaderBytes + length);
      if (kind == kRefused) return Unproved("the other end says: " + Printable(text));
      if (kind == kBusy) return Error{ErrorCode::kUnreachable, Printable(text)};
      RETURN_IF_ERROR(Hear(kind, std::move(text)));
    }
    if (!established_ && inbox_.size() > kFrameHeaderBytes + kMaxUnprovedBytes) return OutOfTurn();
    return {};
  }

  Status PassOn(std::string& plain) {
    const std::string bytes = std::exchange(inbox_, {});
    if (meter_) return meter_->Receive(bytes, plain, outbox_);
    plain.append(bytes);
    return {};
  }

  const std::shared_ptr<MungeDesk> desk_;
  const MungeTerms terms_;
  const std::unique_ptr<TlsSession> tls_;
  std::unique_ptr<Cipher> meter_;  // For a plain user.
  const std::shared_ptr<bool> life_ = std::make_shared<bool>();
  std::function<void()> wake_;
  std::function<Status()> next_;
  std::string inbox_;
  std::string outbox_;
  bool waiting_ = false;
  bool established_ = false;
};

class DiallingCipher : public MungeCipher {
 public:
  using MungeCipher::MungeCipher;

 private:
  void Begin() override {
    Await<Result<std::string>>(
        desk().WorkerForMunge(),
        [munge = terms().munge, own = Payload(kFromClient)] { return munge.Encode(own, {}); },
        [this](const Result<std::string>& credential) -> Status {
          if (!credential.ok()) return Refuse(credential.error().message);
          Say(kCredential, *credential);
          return {};
        });
  }

  Status Hear(char kind, std::string text) override {
    if (kind != kCredential) return OutOfTurn();
    Await<Result<Munge::Credential>>(
        desk().WorkerForMunge(),
        [munge = terms().munge, text = std::move(text), expected = Payload(kFromServer)] {
          return Verify(munge, text, expected);
        },
        [this](const Result<Munge::Credential>& server) -> Status {
          if (!server.ok()) return Refuse(server.error().message);
          if (!IsDaemon(server->uid)) return Refuse(NotADaemon(server->uid));
          Say(kAccepted, "");
          Establish();
          return {};
        });
    return {};
  }

  std::string NotADaemon(uint32_t uid) const {
    return fmt::format(
        "the daemon that was dialled runs as uid {}, which is neither root nor SlurmUser: on {}, "
        "{} {}",
        uid, ShortHostName(), terms().slurm_user,
        terms().slurm_uid ? fmt::format("has uid {}", *terms().slurm_uid) : "is no user");
  }
};

class AcceptingCipher : public MungeCipher {
 public:
  AcceptingCipher(std::unique_ptr<TlsSession> tls, std::shared_ptr<MungeDesk> desk,
                  MungeTerms terms, std::shared_ptr<Peer> peer)
      : MungeCipher(std::move(tls), std::move(desk), std::move(terms)), peer_(std::move(peer)) {}

 private:
  struct Answer {
    Munge::Credential client;
    std::string credential;
  };

  Status Hear(char kind, std::string text) override {
    if (kind != (answered_ ? kAccepted : kCredential)) return OutOfTurn();
    if (answered_) {
      Establish();
      return {};
    }
    // Other services would take our credential for ours, so only a proved peer can decode it.
    Await<Result<Answer>>(
        desk().WorkerForMunge(),
        [munge = terms().munge, text = std::move(text), expected = Payload(kFromClient),
         own = Payload(kFromServer)]() -> Result<Answer> {
          ASSIGN_OR_RETURN(Munge::Credential client, Verify(munge, text, expected));
          ASSIGN_OR_RETURN(std::string credential, munge.Encode(own, client.uid));
          return Answer{std::move(client), std::move(credential)};
        },
        [this](const Result<Answer>& answer) -> Status {
          if (!answer.ok()) return Refuse(answer.error().message);
          return IsDaemon(answer->client.uid) ? Reply(*answer) : AdmitUser(*answer);
        });
    return {};
  }

  Status AdmitUser(const Answer& answer) {
    Result<std::unique_ptr<Quota::Ticket>> ticket = desk().quota().Admit(answer.client.uid);
    if (!ticket.ok()) {
      Say(kBusy, ticket.error().message);
      return ticket.error();
    }
    Meter(MakeMeter(*std::move(ticket)));
    Await<Caller>(
        desk().WorkerForNames(),
        [&callers = desk().callers(), client = answer.client, address = peer_->address,
         uptime = desk().loop().Uptime()] {
          return callers.IdentifyRemote(client.uid, client.gid, address, uptime);
        },
        [this, answer](Caller caller) {
          peer_->user = std::move(caller);
          return Reply(answer);
        });
    return {};
  }

  Status Reply(const Answer& answer) {
    Say(kCredential, answer.credential);
    answered_ = true;
    return {};
  }

  const std::shared_ptr<Peer> peer_;
  bool answered_ = false;
};

Worker& Started(std::unique_ptr<Worker>& worker) {
  if (!worker) worker = StartWorkerThread();
  return *worker;
}

}  // namespace

MungeDesk::MungeDesk(Loop& loop) : loop_(loop), quota_(LimitsOfUser()) {}

Worker& MungeDesk::WorkerForMunge() {
  return Started(munge_workers_[turn_++ % munge_workers_.size()]);
}

Worker& MungeDesk::WorkerForNames() { return Started(name_worker_); }

std::unique_ptr<Cipher> ProveToDaemon(std::unique_ptr<TlsSession> tls,
                                      std::shared_ptr<MungeDesk> desk, MungeTerms terms) {
  return std::make_unique<DiallingCipher>(std::move(tls), std::move(desk), std::move(terms));
}

std::unique_ptr<Cipher> IdentifyPeer(std::unique_ptr<TlsSession> tls,
                                     std::shared_ptr<MungeDesk> desk, MungeTerms terms,
                                     std::shared_ptr<Peer> peer) {
  return std::make_unique<AcceptingCipher>(std::move(tls), std::move(desk), std::move(terms),
                                           std::move(peer));
}

}  // namespace drover
