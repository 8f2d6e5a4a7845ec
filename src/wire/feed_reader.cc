#include "wire/feed_reader.h"

#include <algorithm>
#include <thread>

namespace drover {
namespace {

constexpr Duration kLongestFeedWait = std::chrono::seconds(5);
constexpr Duration kPauseInOutage = std::chrono::milliseconds(250);

}  // namespace

bool IsOutage(const Error& error) {
  return error.code == ErrorCode::kUnreachable || error.code == ErrorCode::kTimedOut ||
         error.code == ErrorCode::kUnauthenticated;
}

Status FollowEvents(Client& client, FollowFeed request,
                    const std::function<Status(const FeedPage& page)>& on_page) {
  const Duration timeout = client.config().message_timeout;
  const Duration wait =
      timeout > Duration() ? std::min(kLongestFeedWait, timeout / 2) : kLongestFeedWait;
  // The first answer comes at once, so that a refusal does too.
  request.wait = {};
  for (bool reached = false;; reached = true) {
    client.SetPatience(3 * wait);
    const Result<FeedPage> page = client.Call(request);
    client.SetPatience(std::nullopt);
    if (!page.ok() && !(reached && IsOutage(page.error()))) return page.error();
    if (page.ok()) request.after = page->next;
    request.wait = wait;
    RETURN_IF_ERROR(on_page(page.ok() ? *page : FeedPage{.next = *request.after}));
    if (!page.ok()) std::this_thread::sleep_for(kPauseInOutage);
  }
}

}  // namespace drover
