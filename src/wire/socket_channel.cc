#include "wire/socket_channel.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <optional>
#include <utility>

#include "wire/framing.h"
#include "wire/sockets.h"

namespace drover {
namespace {

// What one peer gets before the others have their turn.
constexpr size_t kBytesPerTurn = size_t{128} << 10;
constexpr size_t kFramesPerTurn = 256;
constexpr size_t kMaxIdleBufferBytes = size_t{16} << 10;
constexpr Duration kHandshakeLimit = std::chrono::seconds(15);

bool ShouldTryLater() { return errno == EAGAIN || errno == EINTR; }

// kTimedOut if the other end fell silent, and so may still be there.
Error ConnectionError() {
  const bool silent = errno == ETIMEDOUT || errno == EHOSTUNREACH || errno == ENETUNREACH;
  Error error = SystemError("the connection failed");
  if (silent) error.code = ErrorCode::kTimedOut;
  return error;
}

// Bytes that are appended at one end and taken from the other.
class ByteQueue {
 public:
  std::string& tail() { return bytes_; }
  std::string_view view() const { return std::string_view(bytes_).substr(taken_); }
  size_t size() const { return bytes_.size() - taken_; }
  bool empty() const { return size() == 0; }
  // Leaves views valid until Tidy().
  void Take(size_t count) { taken_ += count; }

  void Tidy() {
    if (taken_ < size()) return;
    bytes_.erase(0, std::exchange(taken_, 0));
    if (bytes_.empty() && bytes_.capacity() > kMaxIdleBufferBytes) bytes_.shrink_to_fit();
  }

 private:
  std::string bytes_;
  size_t taken_ = 0;
};

// The state of a channel. It is shared, so that it outlives a handler that destroys the channel.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(IoLoop& loop, Fd socket, std::unique_ptr<Cipher> cipher)
      : loop_(loop), socket_(std::move(socket)), cipher_(std::move(cipher)) {
    watch_ = loop_.WatchFd(
        socket_.get(), [this] { shared_from_this()->OnReadable(); },
        [this] { shared_from_this()->OnWritable(); });
  }

  void Start(Channel::Handlers handlers) {
    if (!open()) return;
    const bool first = handlers_ == nullptr;
    handlers_ = std::make_shared<const Channel::Handlers>(std::move(handlers));
    if (first && cipher_) {
      handshake_timer_ = loop_.After(kHandshakeLimit, [this] {
        shared_from_this()->End(
            Fail(ErrorCode::kTimedOut,
                 "the handshake timed out: the other end, or a munged, is not answering"));
      });
      cipher_->WakeWith([this] { shared_from_this()->OnWake(); });
      if (const Status begun = Decipher({}); !begun.ok()) StopWriting(begun.error());
    }
    UpdateWatch();
  }

  void Send(const auto& frames) {
    if (!open() || write_error_) return;
    const bool backed_up = !output_.empty();
    for (const std::string_view frame : frames) {
      if (frame.size() > kMaxFrameBytes) {
        StopWriting(Fail("a message of {} bytes is too large to send", frame.size()));
        break;
      }
      AppendFrame(cipher_ ? unsealed_ : output_.tail(), frame);
    }
    Seal();
    if (!backed_up) Flush();
    if (QueuedBytes() > 0) drain_awaited_ = true;
    UpdateWatch();
  }

  size_t QueuedBytes() const { return output_.size() + unsealed_.size(); }

  void PauseReading(bool paused) {
    if (!open() || paused == paused_) return;
    paused_ = paused;
    if (!paused_ && (!input_.empty() || read_error_)) DeliverLater();
    UpdateWatch();
  }

  void Close() {
    loop_.Cancel(std::exchange(handshake_timer_, Loop::TimerId::kNone));
    watch_.reset();
    socket_.Reset();
    handlers_.reset();
    output_ = {};
    unsealed_.clear();
  }

 private:
  bool open() const { return watch_ != nullptr; }

  void UpdateWatch() {
    if (!open()) return;
    const bool shaking_hands = cipher_ && !cipher_->established();
    const bool reading = handlers_ && !read_error_ && !delivery_due_ && (!paused_ || shaking_hands);
    watch_->Want(reading, !output_.empty());
  }

  void OnReadable() {
    std::array<char, kBytesPerTurn> buffer;
    const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count < 0) {
      if (ShouldTryLater()) return;
      read_error_ = ConnectionError();
    } else if (count == 0) {
      read_error_ = Fail("the other end closed the connection");
    } else if (const std::string_view bytes(buffer.data(), count); !cipher_) {
      input_.tail().append(bytes);
    } else if (const Status deciphered = Decipher(bytes); !deciphered.ok()) {
      read_error_ = deciphered.error();
    }
    Deliver();
    TellIfDrained();
  }

  void OnWake() {
    if (!open() || read_error_) return;
    if (const Status deciphered = Decipher({}); !deciphered.ok()) read_error_ = deciphered.error();
    Deliver();
    TellIfDrained();
  }

  Status Decipher(std::string_view bytes) {
    Status status = cipher_->Receive(bytes, input_.tail(), output_.tail());
    if (status.ok() && cipher_->established()) {
      loop_.Cancel(std::exchange(handshake_timer_, Loop::TimerId::kNone));
      Seal();
    }
    Flush();
    return status;
  }

  void Seal() {
    if (unsealed_.empty() || !cipher_->established()) return;
    const Status sealed = cipher_->Seal(std::exchange(unsealed_, {}), output_.tail());
    if (!sealed.ok()) StopWriting(sealed.error());
  }

  void Deliver() {
    for (size_t delivered = 0; open() && !paused_; ++delivered) {
      const std::string_view bytes = input_.view();
      const size_t length = bytes.size() < kFrameHeaderBytes ? 0 : FrameLength(bytes);
      if (length > kMaxFrameBytes) {
        return End(Fail("the other end sent a message of {} bytes, above the limit of {}", length,
                        kMaxFrameBytes));
      }
      if (bytes.size() < kFrameHeaderBytes + length) {
        if (read_error_) return End(WhyEnded());
        break;
      }
      if (delivered == kFramesPerTurn) {
        DeliverLater();
        break;
      }
      input_.Take(kFrameHeaderBytes + length);
      const auto handlers = handlers_;
      handlers->on_frame(bytes.substr(kFrameHeaderBytes, length));
    }
    input_.Tidy();
    UpdateWatch();
  }

  Error WhyEnded() const {
    // A peer that refuses us hangs up, which may make a write fail too.
    const bool refused = read_error_->code == ErrorCode::kUnauthenticated;
    return write_error_ && !refused ? *write_error_ : *read_error_;
  }

  void DeliverLater() {
    if (std::exchange(delivery_due_, true)) return;
    loop_.Post([weak = weak_from_this()] {
      if (const auto self = weak.lock()) {
        self->delivery_due_ = false;
        self->Deliver();
      }
    });
  }

  void OnWritable() {
    Flush();
    UpdateWatch();
    TellIfDrained();
  }

  void Flush() {
    if (output_.empty()) return;
    const ssize_t count =
        send(socket_.get(), output_.view().data(), output_.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count >= 0) {
      output_.Take(count);
      output_.Tidy();
    } else if (!ShouldTryLater()) {
      StopWriting(ConnectionError());
    }
  }

  // What the peer sent before is still delivered. Reading then comes to an end and reports this.
  void StopWriting(Error why) {
    if (!write_error_) write_error_ = std::move(why);
    output_ = {};
    unsealed_.clear();
    shutdown(socket_.get(), SHUT_RDWR);
  }

  void TellIfDrained() {
    if (QueuedBytes() > 0 || !std::exchange(drain_awaited_, false)) return;
    if (const auto handlers = handlers_; handlers && handlers->on_drained) handlers->on_drained();
  }

  void End(const Error& why) {
    const auto handlers = handlers_;
    Close();
    if (handlers->on_closed) handlers->on_closed(why);
  }

  IoLoop& loop_;
  Fd socket_;
  std::unique_ptr<Cipher> cipher_;
  std::unique_ptr<IoLoop::Watch> watch_;
  std::shared_ptr<const Channel::Handlers> handlers_;  // One that is running may replace them.
  Loop::TimerId handshake_timer_ = Loop::TimerId::kNone;
  ByteQueue input_;
  ByteQueue output_;
  std::string unsealed_;  // Frames that wait for the handshake.
  std::optional<Error> read_error_;
  std::optional<Error> write_error_;
  bool paused_ = false;
  bool delivery_due_ = false;
  bool drain_awaited_ = false;
};

class SocketChannel : public Channel {
 public:
  explicit SocketChannel(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)) {}
  ~SocketChannel() override { connection_->Close(); }

  void Start(Handlers handlers) override { connection_->Start(std::move(handlers)); }
  void Send(std::string_view frame) override { connection_->Send(std::array{frame}); }
  void SendAll(std::span<const std::string> frames) override { connection_->Send(frames); }
  size_t QueuedBytes() const override { return connection_->QueuedBytes(); }
  void PauseReading(bool paused) override { connection_->PauseReading(paused); }

 private:
  std::shared_ptr<Connection> connection_;
};

}  // namespace

std::unique_ptr<Channel> MakeSocketChannel(IoLoop& loop, Fd socket,
                                           std::unique_ptr<Cipher> cipher) {
  return std::make_unique<SocketChannel>(
      std::make_shared<Connection>(loop, std::move(socket), std::move(cipher)));
}

std::unique_ptr<Channel> MakePlainChannel(IoLoop& loop, Fd socket) {
  return MakeSocketChannel(loop, std::move(socket), nullptr);
}

}  // namespace drover
