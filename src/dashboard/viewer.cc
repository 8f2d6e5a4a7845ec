#include "dashboard/viewer.h"

#include "base/text.h"

namespace drover::dashboard {
namespace {

// Just under the second after which a page asks again.
constexpr Duration kPictureFreshFor{800};
// Reasons, priorities and promises can change with no event.
constexpr Duration kQuietQueueFreshFor = std::chrono::seconds(15);
constexpr Duration kListingPatience = std::chrono::seconds(60);

}  // namespace

std::string Viewer::OwnKey(std::string_view subject) const {
  return fmt::format("{}/{}", uid(), subject);
}

std::string Viewer::KeyUnless(bool hidden, std::string_view subject) const {
  return hidden ? OwnKey(subject) : fmt::format("all/{}", subject);
}

Result<Shared<QueuePicture>> Viewer::Queue() const {
  const auto fetch = [&](const auto& old) -> Result<SharedAnswers<QueuePicture>::Value> {
    ASSIGN_OR_RETURN(const FeedPage feed, controller().Call(FollowFeed{}));
    const Time now = WallClockNow();
    if (old && old->position == feed.next &&
        std::chrono::abs(now - old->time) < kQuietQueueFreshFor)
      return old;
    auto queue = std::make_shared<QueuePicture>();
    queue->position = feed.next;
    controller().SetPatience(kListingPatience);
    RETURN_IF_ERROR(controller().Stream(ListJobs{}, [&](const JobRows& part) {
      queue->time = part.now;
      for (const JobRow& row : part.rows) queue->Add(row);
    }));
    queue->Conclude();
    return SharedAnswers<QueuePicture>::Value(std::move(queue));
  };
  return commons.queues.Get(KeyUnless(sign_in.cluster.hides_jobs, ""), kPictureFreshFor, fetch);
}

Result<Shared<NodePicture>> Viewer::Nodes() const {
  const auto fetch = [&](const auto&) -> Result<SharedAnswers<NodePicture>::Value> {
    ASSIGN_OR_RETURN(ClusterRows rows, controller().Call(ListNodes{true, true}));
    return Share(NodePicture(std::move(rows)));
  };
  return commons.nodes.Get(KeyUnless(sign_in.cluster.hides_nodes, ""), kPictureFreshFor, fetch);
}

std::string Viewer::Text(std::string_view parameter) const {
  return std::string(visit.http.head().Parameter(parameter).value_or(""));
}

Result<uint64_t> Viewer::Count(std::string_view parameter, uint64_t otherwise, uint64_t max) const {
  const std::string text = Text(parameter);
  if (text.empty()) return otherwise;
  Result<uint64_t> count = ParseUnsigned(text, max);
  if (count.ok()) return count;
  return Fail(ErrorCode::kUsage, "{} must be a number up to {}, not {}", parameter, max,
              Quoted(text));
}

}  // namespace drover::dashboard
