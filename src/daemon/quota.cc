#include "daemon/quota.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "wire/channel.h"

namespace drover {
namespace {

// Enough for scancel, with which a user who is at the limit gets below it.
constexpr size_t kUncountedBytes = size_t{4} << 10;

}  // namespace

Status Quota::Ticket::HoldReply(std::string_view frame, size_t besides) {
  if (frame.size() > kMaxFrameBytes)
    return Fail("the answer is larger than {} bytes", kMaxFrameBytes);
  return Hold(frame.size() + besides);
}

struct Quota::Use {
  uint32_t uid = 0;
  Limits limits;
  size_t connections = 0;
  size_t bytes = 0;
  bool logged = false;  // Once is enough, until the user has no connection left.

  Error Refuse(size_t limit, std::string_view what) {
    Error error = Fail(ErrorCode::kUnreachable,
                       "user {} has reached the limit of {} {}; run fewer commands at once", uid,
                       limit, what);
    if (!std::exchange(logged, true)) LogWarning("{}", error.message);
    return error;
  }
};

class Quota::CountedTicket : public Ticket {
 public:
  explicit CountedTicket(std::shared_ptr<Use> use) : use_(std::move(use)) { ++use_->connections; }
  CountedTicket(const CountedTicket&) = delete;
  CountedTicket& operator=(const CountedTicket&) = delete;

  ~CountedTicket() override {
    use_->bytes -= counted_;
    if (--use_->connections == 0) use_->logged = false;
  }

  Status Hold(size_t bytes) override {
    const size_t counted = bytes - std::min(bytes, kUncountedBytes);
    const size_t total = use_->bytes - counted_ + counted;
    if (total > use_->limits.bytes) {
      return use_->Refuse(use_->limits.bytes >> 20, "MiB of requests and replies under way");
    }
    use_->bytes = total;
    counted_ = counted;
    return {};
  }

 private:
  const std::shared_ptr<Use> use_;
  size_t counted_ = 0;
};

Result<std::unique_ptr<Quota::Ticket>> Quota::Admit(uint32_t uid) {
  std::shared_ptr<Use>& use = users_[uid];
  if (!use) use = std::make_shared<Use>(Use{uid, uid == 0 ? Limits{SIZE_MAX, SIZE_MAX} : limits_});
  if (use->connections >= use->limits.connections) {
    return use->Refuse(use->limits.connections, "connections");
  }
  return std::unique_ptr<Ticket>(std::make_unique<CountedTicket>(use));
}

}  // namespace drover
