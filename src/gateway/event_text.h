// The spellings of events and their positions, for the stream and for `drover events`.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "model/watching.h"

namespace drover {

// BATCH-ITEM
std::string PositionText(FeedPosition position);
Result<FeedPosition> ParsePosition(std::string_view text);

// As in job.started.
std::string_view EventType(FeedEvent::Kind kind);
// One line, with its line break.
std::string EventJson(const FeedEvent& event);
// The same for what is said of the stream itself.
std::string StreamNoteJson(std::string_view type, FeedPosition position, std::string_view reason);

// Node, partition and reservation events are followed only if no filter asks for certain jobs.
FollowFeed FollowOnly(JobFilter filter);

}  // namespace drover
