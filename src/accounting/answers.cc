#include "accounting/answers.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "base/text.h"
#include "core/permissions.h"
#include "core/queries.h"
#include "core/request_limits.h"
#include "core/share_queries.h"

namespace drover {
namespace {

constexpr size_t kMaxResources = 256;
constexpr size_t kMaxFiguresInPart = 8192;

directory::Actor ActorOf(const Inquiry& inquiry) {
  return {inquiry.viewer.user, inquiry.runs_cluster};
}

Privacy HiddenFrom(const Inquiry& inquiry) {
  return LevelOf(inquiry) == AdminLevel::kNone ? inquiry.privacy : Privacy();
}

void LookUpIds(const DirectoryIndex& directory, StoredRow& row) {
  const Qos* const qos = directory.FindQos(row.qos);
  row.encoded.qos_id = qos == nullptr ? 0 : Number(qos->id);
  const Wckey* const wckey =
      directory.FindWckey(row.user, row.wckey.substr(row.wckey.starts_with('*')));
  row.encoded.wckey_id = wckey == nullptr ? 0 : wckey->id;
}

// Decodes it, and adds what the audience may see of it.
Status AddCensored(const Audience& audience, const EncodedRow& encoded, bool packed,
                   HistoryRows& part) {
  HistoryRow row;
  RETURN_IF_ERROR(DecodeRow(encoded, row));
  if (!audience.MaySee(row.job)) return {};
  audience.Censor(row.job);
  packed ? PackRow(row, part.packed) : part.rows.push_back(std::move(row));
  return {};
}

// The history has these too, although AccountingStorageTRES may not list them.
bool IsConfigured(const ClusterContact& contact, std::string_view tres) {
  const auto is_license = [&](const std::string& license) {
    return EqualsIgnoreCase(tres, "license/" + license);
  };
  const auto is_gres = [&](const std::string& type) {
    return EqualsIgnoreCase(tres.substr(0, tres.find(':')), "gres/" + type);
  };
  return std::ranges::any_of(contact.licenses, is_license) ||
         std::ranges::any_of(contact.gres_types, is_gres);
}

// As in Slurm, a resource that the cluster lacks is left out.
Result<ReportUsage> Complete(ReportUsage request, const Inquiry& inquiry) {
  if (request.kind > ReportUsage::Kind::kAccounts)
    return Fail("the daemon is too old to know this report");
  if (request.tres.size() > kMaxResources)
    return Fail("a report may have at most {} resources", kMaxResources);
  const std::vector<std::string> tracked =
      TrackedResources({.tracked_gres = inquiry.contact.tracked_gres});
  if (request.tres.empty()) request.tres = tracked;
  for (std::string& name : request.tres) name = ToLower(name);
  std::set<std::string> seen;
  std::erase_if(request.tres, [&](const std::string& name) {
    if (!seen.insert(name).second) return true;
    return std::ranges::find(tracked, name) == tracked.end() &&
           !IsConfigured(inquiry.contact, name);
  });
  if (request.tres.empty()) return Fail("No valid TRES given");
  request.to = std::clamp(request.to, Time(), inquiry.now);
  request.from = std::clamp(request.from, Time(), request.to);
  return request;
}

// Moves up to `most` items from `next` on, and says whether there are more.
template <class T>
bool TakePart(std::vector<T>& all, size_t next, size_t most, std::vector<T>& part) {
  const auto at = [&](size_t place) {
    return std::make_move_iterator(all.begin() +
                                   static_cast<ptrdiff_t>(std::min(place, all.size())));
  };
  part.assign(at(next), at(next + most));
  return next + most < all.size();
}

}  // namespace

AdminLevel LevelOf(const Inquiry& inquiry) {
  return directory::LevelOf(*inquiry.directory, ActorOf(inquiry));
}

Result<Answers> Answer(const History& history, Inquiry inquiry, const ListHistory& request) {
  RETURN_IF_ERROR(CheckLimits(request.query.filter));
  const bool is_administrator = LevelOf(inquiry) == AdminLevel::kAdministrator;
  const Audience audience(inquiry.viewer, is_administrator,
                          HiddenFrom(inquiry).jobs ? inquiry.directory : nullptr);
  return Answers([history, request, audience, is_administrator, inquiry = std::move(inquiry),
                  cursor = HistoryCursor()]() mutable -> AnswerPart {
    HistoryRows part = {.now = inquiry.now, .tracked_gres = inquiry.contact.tracked_gres};
    const auto add = [&](StoredRow& row) -> Status {
      LookUpIds(*inquiry.directory, row);
      if (!request.packed || (!is_administrator && row.uid != inquiry.viewer.uid))
        return AddCensored(audience, row.encoded, request.packed, part);
      PackRow(row.encoded, part.packed);
      return {};
    };
    const Status read = history.Query(request.query, inquiry.now, cursor, add);
    if (!read.ok()) return {read.error()};
    return {std::move(part), !cursor.finished};
  });
}

Result<Answers> Answer(const History& history, Inquiry inquiry, const ReportUsage& request) {
  ASSIGN_OR_RETURN(ReportUsage completed, Complete(request, inquiry));
  const Privacy hidden = HiddenFrom(inquiry);
  if (request.kind == ReportUsage::Kind::kReservations && (hidden.reservations || hidden.usage))
    return Denied("PrivateData keeps the use of reservations for operators");
  ReportContext context = {.now = inquiry.now, .directory = std::move(inquiry.directory)};
  if (request.kind == ReportUsage::Kind::kAccounts ? hidden.accounts : hidden.usage || hidden.users)
    context.only_of = inquiry.viewer.user;
  return Answers([history, wanted = std::move(completed), context = std::move(context),
                  whole = UsageReport(), next = size_t{0}]() mutable -> AnswerPart {
    if (next == 0) {
      Result<UsageReport> made = history.Report(wanted, context);
      if (!made.ok()) return {made.error()};
      whole = *std::move(made);
    }
    const size_t most = kMaxFiguresInPart / (wanted.tres.size() + 4);
    UsageReport part = {.resources = whole.resources};
    const bool more_rows = TakePart(whole.rows, next, most, part.rows);
    const bool more_reservations = TakePart(whole.reservations, next, most, part.reservations);
    next += most;
    return {std::move(part), more_rows || more_reservations};
  });
}

Result<Answers> Answer(const History& history, Inquiry inquiry, const ListEvents& request) {
  if (HiddenFrom(inquiry).events) return Denied("PrivateData keeps events for operators");
  return Answers([history, request, inquiry = std::move(inquiry),
                  cursor = EventCursor()]() mutable -> AnswerPart {
    Result<std::vector<ClusterEvent>> events =
        history.Events(request, inquiry.contact.tracked_gres, cursor);
    if (!events.ok()) return {events.error()};
    for (ClusterEvent& event : *events) event.cluster = inquiry.directory->cluster();
    return {EventRows{*std::move(events), inquiry.now}, !cursor.finished};
  });
}

Result<Answers> Answer(DirectoryStore& store, Inquiry inquiry, const ListDirectory& request) {
  const directory::Viewpoint viewpoint{ActorOf(inquiry), HiddenFrom(inquiry),
                                       inquiry.directory->cluster(), std::move(inquiry.contact)};
  return Answers([&store, viewpoint, request, now = inquiry.now,
                  listing = std::shared_ptr<directory::Listing>()]() mutable -> AnswerPart {
    if (!listing) {
      Result<std::unique_ptr<directory::Listing>> made = store.List(viewpoint, request, now);
      if (!made.ok()) return {made.error()};
      listing = *std::move(made);
    }
    Result<DirectoryRows> page = listing->NextPage();
    if (!page.ok()) return {page.error()};
    return {*std::move(page), !listing->finished()};
  });
}

}  // namespace drover
