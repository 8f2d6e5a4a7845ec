// drover events: prints what happens in the cluster, as it happens.
#include <unistd.h>

#include "base/text.h"
#include "base/users.h"
#include "cli/common/clusters.h"
#include "cli/common/options_alone.h"
#include "cli/events/commands.h"
#include "gateway/event_text.h"
#include "wire/feed_reader.h"

namespace drover {
namespace {

struct EventSettings {
  JobFilter filter;
  std::optional<FeedPosition> after;
  std::string cluster;
  bool json = false;
};

template <std::vector<std::string> JobFilter::* kMember>
Status SetEventNames(EventSettings& settings, std::string_view value) {
  settings.filter.*kMember = SplitList(value);
  return (settings.filter.*kMember).empty() ? Fail("the list is empty") : Status();
}

constexpr Option<EventSettings> kEventOptions[] = {
    {{"account", 'A', "NAMES", "Only the jobs of these accounts"},
     SetEventNames<&JobFilter::accounts>},
    {{"after", 0, "ID", "Begin after the event with this id, and not from now"},
     [](EventSettings& s, std::string_view value) -> Status {
       ASSIGN_OR_RETURN(s.after, ParsePosition(value));
       return {};
     }},
    {{"cluster", 'M', "NAME", "Follow this cluster"},
     [](EventSettings& s, std::string_view value) -> Status {
       s.cluster = value;
       return {};
     }},
    {{"jobs", 'j', "IDS", "Only these jobs"},
     [](EventSettings& s, std::string_view value) -> Status {
       ASSIGN_OR_RETURN(s.filter.jobs, ParseJobRefs(value));
       if (s.filter.jobs.empty()) return Fail("it names no job");
       return {};
     }},
    {{"json", 0, "", "Print a JSON object on each line"},
     [](EventSettings& s, std::string_view) -> Status {
       s.json = true;
       return {};
     }},
    {{"me", 0, "", "Only your own jobs"},
     [](EventSettings& s, std::string_view) -> Status {
       s.filter.users.push_back(getuid());
       return {};
     }},
    {{"name", 'n', "NAMES", "Only the jobs of these names"}, SetEventNames<&JobFilter::names>},
    {{"partition", 'p', "NAMES", "Only the jobs of these partitions"},
     SetEventNames<&JobFilter::partitions>},
    {{"user", 'u', "USERS", "Only the jobs of these users"},
     [](EventSettings& s, std::string_view value) -> Status {
       if (SplitList(value).empty()) return Fail("the list is empty");
       for (const std::string& user : SplitList(value)) {
         ASSIGN_OR_RETURN(s.filter.users.emplace_back(), ParseUid(user));
       }
       return {};
     }},
};

std::string PlainEventLine(const FeedEvent& event) {
  std::string line = fmt::format("{} {} {} ", FormatTime(event.time), PositionText(event.position),
                                 EventType(event.kind));
  if (!event.job) {
    line += fmt::format("{} {} {}", event.name, event.state, event.reason);
    return Printable(Trim(line)) + '\n';
  }
  const Job& job = **event.job;
  line += fmt::format("{} {} user={} partition={}", DisplayId(job),
                      StateName(IsFinished(job) ? job.state : ShownState(job)), job.owner.user,
                      PartitionText(job));
  if (HasStarted(job)) line += " nodes=" + NodeList(job);
  if (HasEnded(job.state)) line += " exit=" + ToString(job.exit);
  return Printable(line + " name=" + job.request->name) + '\n';
}

Status PrintEvents(const Arguments& arguments) {
  EventSettings settings;
  RETURN_IF_ERROR(
      ReadOptionsAlone<EventSettings>(kDroverEvents, kEventOptions, arguments, settings));
  ASSIGN_OR_RETURN(Client client, OpenCluster(settings.cluster));
  FollowFeed request = FollowOnly(settings.filter);
  request.after = settings.after;
  bool first = true;
  return FollowEvents(client, request, [&](const FeedPage& page) {
    constexpr std::string_view kGap = "some events are no longer kept";
    std::string text;
    if (std::exchange(first, false) && settings.json)
      text = StreamNoteJson("stream.ready", settings.after.value_or(page.next), {});
    if (page.gap && settings.json) text += StreamNoteJson("stream.gap", page.next, kGap);
    if (page.gap && !settings.json) Inform(kDroverEvents, fmt::format("warning: {}", kGap));
    for (const FeedEvent& event : page.events)
      text += settings.json ? EventJson(event) : PlainEventLine(event);
    return WriteAll(STDOUT_FILENO, text);
  });
}

}  // namespace

const Command kDroverEvents = {
    .name = "drover events",
    .synopsis = "[OPTION...]",
    .summary = "Print the changes of jobs, nodes, partitions and reservations as they happen",
    .details =
        "It runs until it is interrupted, through the controller's restarts and failovers. With a "
        "filter, it prints only the events of jobs.",
    .options = [] { return SpecsOf<EventSettings>(kEventOptions); },
    .run =
        [](const Arguments& arguments) {
          return ReportError(kDroverEvents, PrintEvents(arguments).error());
        },
};

}  // namespace drover
