#include "controller/event_feed.h"

#include <gtest/gtest.h>

namespace drover {
namespace {

class EventFeedTest : public testing::Test {
 protected:
  void Commit(std::vector<Event> events) {
    Batch batch;
    Changes changes;
    for (Event& event : events) {
      batch.entries.push_back({Time(std::chrono::hours(1)), std::move(event)});
      ASSERT_TRUE(Apply(state_, batch.entries.back(), changes).ok());
    }
    feed_.Append(++last_batch_, batch, changes);
  }

  static JobSubmitted Submission(uint64_t id, size_t comment_bytes = 0) {
    return {Share(
        JobRecord{.job = {.id = static_cast<JobId>(id),
                          .request = Share(JobRequest{.comment = std::string(comment_bytes, 'x')})},
                  .content = Share(BatchContent())})};
  }

  State state_;
  EventFeed feed_;
  uint64_t last_batch_ = 0;
};

TEST_F(EventFeedTest, AJobThatIsRequeuedAtItsEndHasNotEnded) {
  const JobId job{1};
  Commit({Submission(1), JobStarted{job, "p", {{"n1"}}}});
  const FeedPosition running = feed_.head();
  Commit({JobEnded{.id = job, .state = JobState::kNodeFail, .requeue = true}, JobRequeued{job}});
  const FeedPage page = feed_.Read(running);
  ASSERT_EQ(page.events.size(), 1U);
  EXPECT_EQ(page.events[0].kind, FeedEvent::Kind::kJobRequeued);
}

TEST_F(EventFeedTest, PagesOfOneBatchHaveEachEventOnce) {
  constexpr uint64_t kJobs = 3000;
  FeedPosition position = feed_.head();
  std::vector<Event> events;
  for (uint64_t id = 1; id <= kJobs; ++id) events.emplace_back(Submission(id));
  Commit(std::move(events));
  uint64_t last = 0;
  size_t pages = 0;
  for (; position != feed_.head(); ++pages) {
    const FeedPage page = feed_.Read(position);
    for (const FeedEvent& event : page.events) ASSERT_EQ(Number((*event.job)->id), ++last);
    position = page.next;
  }
  EXPECT_EQ(last, kJobs);
  EXPECT_GT(pages, 1U);
}

TEST_F(EventFeedTest, LongFoldersAndConstraintsCountTowardsAPage) {
  const FeedPosition start = feed_.head();
  const std::string text(EventFeed::kPageBytes / 4, 'x');
  JobRequest request{.submit_dir = text};
  request.resources.constraint = text;
  for (const JobId id : {JobId{1}, JobId{2}}) {
    Commit({JobSubmitted{Share(JobRecord{.job = {.id = id, .request = Share(JobRequest(request))},
                                         .content = Share(BatchContent())})}});
  }
  EXPECT_EQ(feed_.Read(start).events.size(), 1U);
}

TEST_F(EventFeedTest, AFollowerThatIsLeftBehindIsToldOfTheGap) {
  const FeedPosition start = feed_.head();
  FeedPosition recent;
  for (uint64_t id = 1; id <= EventFeed::kMaxBytes / EventFeed::kPageBytes; ++id) {
    ASSERT_FALSE(feed_.Read(start).gap);
    recent = feed_.head();
    Commit({Submission(id, EventFeed::kPageBytes)});
  }
  EXPECT_TRUE(feed_.Read(start).gap);
  EXPECT_EQ(feed_.Read(recent).events.size(), 1U);
}

TEST_F(EventFeedTest, OnlyWhatASnapshotCoversIsAGap) {
  feed_.EndReplay(last_batch_ = 40);
  Commit({Submission(1)});
  EXPECT_TRUE(feed_.Read({40, 0}).gap);
  EXPECT_EQ(feed_.Read({41, 0}).events.size(), 1U);
  EXPECT_TRUE(feed_.Read({43, 0}).gap);
}

}  // namespace
}  // namespace drover
