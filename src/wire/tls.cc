#include "wire/tls.h"

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "base/random.h"
#include "wire/openssl.h"
#include "wire/socket_channel.h"

namespace drover {
namespace {

constexpr std::string_view kIdentity = "drover";
// A pre-shared key is tied to one hash, so there is one suite.
constexpr const char* kSuiteName = "TLS_AES_128_GCM_SHA256";
constexpr std::array<unsigned char, 2> kSuiteId = {0x13, 0x01};
constexpr int kOwnData = 0;  // The index that OpenSSL keeps for the application.
constexpr size_t kMaxRecordBytes = 16384;
// A memory BIO never shrinks, so it is given little at a time.
constexpr size_t kMaxBufferedBytes = kMaxRecordBytes;

const OpenSsl& Api() { return OpenSslApi(); }

using Context = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;

Error TakeOpenSslError(std::string_view action) {
  const unsigned long code = Api().ERR_get_error();
  Api().ERR_clear_error();
  switch (ERR_GET_REASON(code)) {
    case SSL_R_BINDER_DOES_NOT_VERIFY:
    // How the other end reports that, depending on its release of OpenSSL.
    case SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
      return Fail(ErrorCode::kDenied, "authentication failed: the two ends have different keys");
    default:
      Api().ERR_load_SSL_strings();
      const char* reason = Api().ERR_reason_error_string(code);
      if (reason == nullptr && code != 0)
        return Fail("{}: see `openssl errstr {:08X}`", action, code);
      return Fail("{}: {}", action, reason != nullptr ? reason : "no reason given");
  }
}

using Digest = std::array<unsigned char, 32>;

Digest Sha256(std::string_view bytes) {
  Digest digest = {};
  CHECK(Api().EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, Api().EVP_sha256(),
                         nullptr) == 1);
  return digest;
}

std::array<Tls::NamedKey, 1> OnlyKey(std::string_view key) {
  return {{{std::string(kIdentity), std::string(key)}}};
}

class TlsCipher : public TlsSession {
  using Keys = std::vector<std::pair<std::string, Digest>>;

 public:
  TlsCipher(SSL_CTX& context, Tls::Side side, std::span<const Tls::NamedKey> keys)
      : ssl_(Api().SSL_new(&context), Api().SSL_free),
        from_peer_(Api().BIO_new(Api().BIO_s_mem())),
        to_peer_(Api().BIO_new(Api().BIO_s_mem())) {
    CHECK(ssl_ != nullptr && from_peer_ != nullptr && to_peer_ != nullptr && !keys.empty());
    // Key files come in any size.
    for (const Tls::NamedKey& key : keys) keys_.emplace_back(key.name, Sha256(key.key));
    Api().SSL_set_bio(ssl_.get(), from_peer_, to_peer_);
    Api().SSL_set_ex_data(ssl_.get(), kOwnData, this);
    if (side == Tls::Side::kClient) {
      // Nothing is trusted, so a server that offers a certificate in place of the key fails.
      Api().SSL_set_verify(ssl_.get(), SSL_VERIFY_PEER, nullptr);
      Api().SSL_set_psk_use_session_callback(ssl_.get(), OfferKey);
      Api().SSL_set_connect_state(ssl_.get());
    } else {
      Api().SSL_set_psk_find_session_callback(ssl_.get(), FindKey);
      Api().SSL_set_accept_state(ssl_.get());
    }
  }

  ~TlsCipher() override {
    for (auto& [name, key] : keys_) Api().OPENSSL_cleanse(key.data(), key.size());
  }

  bool established() const override { return established_; }

  std::string Binding() const override {
    constexpr std::string_view kLabel = "EXPORTER-Channel-Binding";
    Digest bytes = {};
    CHECK(Api().SSL_export_keying_material(ssl_.get(), bytes.data(), bytes.size(), kLabel.data(),
                                           kLabel.size(), nullptr, 0, 0) == 1);
    return {bytes.begin(), bytes.end()};
  }

  Status Receive(std::string_view from_peer, std::string& plain, std::string& to_peer) override {
    Status status;
    do {
      const std::string_view piece = from_peer.substr(0, kMaxBufferedBytes);
      from_peer.remove_prefix(piece.size());
      if (!piece.empty()) Api().BIO_write(from_peer_, piece.data(), static_cast<int>(piece.size()));
      Api().ERR_clear_error();
      if (!established_) status = ShakeHands();
      if (established_) status = Read(plain);
      TakeOutput(to_peer);
    } while (status.ok() && !from_peer.empty());
    return status;
  }

  Status Seal(std::string_view plain, std::string& to_peer) override {
    while (!plain.empty()) {
      const std::string_view piece = plain.substr(0, kMaxRecordBytes);
      plain.remove_prefix(piece.size());
      if (Api().SSL_write(ssl_.get(), piece.data(), static_cast<int>(piece.size())) <= 0) {
        return TakeOpenSslError("TLS failed");
      }
      TakeOutput(to_peer);
    }
    return {};
  }

 private:
  static const Keys& KeysOf(SSL* ssl) {
    return static_cast<const TlsCipher*>(Api().SSL_get_ex_data(ssl, kOwnData))->keys_;
  }

  static SSL_SESSION* NewSession(SSL* ssl, const Digest& key) {
    SSL_SESSION* session = Api().SSL_SESSION_new();
    CHECK(session != nullptr &&
          Api().SSL_SESSION_set1_master_key(session, key.data(), key.size()) == 1 &&
          Api().SSL_SESSION_set_cipher(session, Api().SSL_CIPHER_find(ssl, kSuiteId.data())) == 1 &&
          Api().SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) == 1);
    return session;
  }

  static int OfferKey(SSL* ssl, const EVP_MD*, const unsigned char** identity, size_t* size,
                      SSL_SESSION** session) {
    const auto& [name, key] = KeysOf(ssl).front();
    *identity = reinterpret_cast<const unsigned char*>(name.data());
    *size = name.size();
    *session = NewSession(ssl, key);
    return 1;
  }

  static int FindKey(SSL* ssl, const unsigned char* identity, size_t size, SSL_SESSION** session) {
    for (const auto& [name, key] : KeysOf(ssl)) {
      if (name != std::string_view(reinterpret_cast<const char*>(identity), size)) continue;
      *session = NewSession(ssl, key);
      return 1;
    }
    // With a key that no one has, both ends learn that their keys differ.
    *session = NewSession(ssl, Sha256(RandomBytes(sizeof(Digest))));
    return 1;
  }

  Status ShakeHands() {
    const int result = Api().SSL_do_handshake(ssl_.get());
    if (result != 1) {
      if (Api().SSL_get_error(ssl_.get(), result) == SSL_ERROR_WANT_READ) return {};
      return TakeOpenSslError("the TLS handshake failed");
    }
    // This is how OpenSSL says that the pre-shared key was used.
    if (Api().SSL_session_reused(ssl_.get()) != 1) {
      return Fail(ErrorCode::kDenied, "authentication failed: the other end has no key");
    }
    established_ = true;
    return {};
  }

  Status Read(std::string& plain) {
    std::array<char, kMaxRecordBytes> record;
    int count = 0;
    while ((count = Api().SSL_read(ssl_.get(), record.data(), record.size())) > 0) {
      plain.append(record.data(), count);
    }
    const int error = Api().SSL_get_error(ssl_.get(), count);
    if (error == SSL_ERROR_WANT_READ) return {};
    if (error == SSL_ERROR_ZERO_RETURN) return Fail("the other end closed the connection");
    return TakeOpenSslError("TLS failed");
  }

  void TakeOutput(std::string& to_peer) {
    const size_t count = Api().BIO_ctrl_pending(to_peer_);
    if (count == 0) return;
    to_peer.resize(to_peer.size() + count);
    Api().BIO_read(to_peer_, &to_peer[to_peer.size() - count], static_cast<int>(count));
  }

  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
  BIO* from_peer_;  // These two belong to `ssl_`.
  BIO* to_peer_;
  Keys keys_;
  bool established_ = false;
};

// OpenSSL sets up each algorithm at its first use. One handshake in memory has that done once,
// here, and not in every forked child. It also shows early that this OpenSSL can do what we need.
Status WarmUp(SSL_CTX& context) {
  const auto key = OnlyKey(RandomBytes(32));
  TlsCipher client(context, Tls::Side::kClient, key);
  TlsCipher server(context, Tls::Side::kServer, key);
  std::string plain;
  std::string flight;
  for (TlsCipher* end : {&client, &server, &client, &server}) {
    RETURN_IF_ERROR(end->Receive(std::exchange(flight, {}), plain, flight));
  }
  if (!server.established()) return Fail("OpenSSL cannot do TLS 1.3 with a pre-shared key");
  return {};
}

class OpenSslTls : public Tls {
 public:
  explicit OpenSslTls(Context context) : context_(std::move(context)) {}

  std::unique_ptr<Channel> Wrap(IoLoop& loop, Fd socket, Side side, std::string_view key) override {
    return MakeSocketChannel(loop, std::move(socket), Begin(side, OnlyKey(key)));
  }

  std::unique_ptr<TlsSession> Begin(Side side, std::span<const NamedKey> keys) override {
    return std::make_unique<TlsCipher>(*context_, side, keys);
  }

 private:
  Context context_;
};

}  // namespace

Tls::NamedKey Tls::NameKey(std::string_view key) {
  constexpr size_t kFingerprintBytes = 8;
  NamedKey named = {"drover:", std::string(key)};
  const Digest digest = Sha256("The name of " + named.key);
  for (size_t i = 0; i < kFingerprintBytes; ++i) named.name += fmt::format("{:02x}", digest[i]);
  return named;
}

Result<std::unique_ptr<Tls>> Tls::Create(Rehearsal rehearsal) {
  RETURN_IF_ERROR(LoadOpenSsl());
  Context context(Api().SSL_CTX_new(Api().TLS_method()), Api().SSL_CTX_free);
  // SSL_OP_ALLOW_NO_DHE_KEX stays off, so a key that leaks does not open recorded traffic.
  if (!context || Api().SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION) != 1 ||
      Api().SSL_CTX_set_ciphersuites(context.get(), kSuiteName) != 1 ||
      Api().SSL_CTX_set1_groups_list(context.get(), "X25519") != 1 ||
      Api().SSL_CTX_set_num_tickets(context.get(), 0) != 1) {
    return TakeOpenSslError("cannot set up TLS");
  }
  Api().SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  Api().SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  Api().SSL_CTX_clear_options(context.get(), SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
  if (rehearsal == Rehearsal::kYes) RETURN_IF_ERROR(WarmUp(*context));
  return std::unique_ptr<Tls>(std::make_unique<OpenSslTls>(std::move(context)));
}

}  // namespace drover
