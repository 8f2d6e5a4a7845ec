#include "gateway/cluster_changes.h"

#include <array>

#include "base/host_list.h"
#include "base/text.h"
#include "base/users.h"
#include "model/licenses.h"

namespace drover {
namespace {

template <class Change>
struct ChangeField {
  FieldSpec spec;
  Status (*set)(Change& change, const GivenField& field) = nullptr;
};

template <class Change, size_t kCount>
Result<Change> ReadChange(const BodyValue& body,
                          const std::array<ChangeField<Change>, kCount>& table) {
  ASSIGN_OR_RETURN(const std::vector<GivenField> fields, ReadFields(body, FieldSpecsOf(table)));
  if (fields.empty()) return Fail(ErrorCode::kUsage, "No changes specified");
  Change change;
  for (const GivenField& field : fields) {
    if (const Status set = table[field.place].set(change, field); !set.ok())
      return FieldError(field.name, set.error());
  }
  return change;
}

template <auto kMember, class Change>
Status TakeText(Change& change, const GivenField& field) {
  change.*kMember = field.text;
  return {};
}

template <auto kMember, auto kParse, class Change>
Status TakeParsed(Change& change, const GivenField& field) {
  ASSIGN_OR_RETURN(change.*kMember, kParse(field.text));
  return {};
}

Status TakeNodeState(UpdateNodes& update, const GivenField& field) {
  using Wished = UpdateNodes::State;
  constexpr auto kStates = std::to_array<std::pair<std::string_view, Wished>>({
      {"DOWN", Wished::kDown},
      {"DRAIN", Wished::kDrain},
      {"FAIL", Wished::kFail},
      {"FUTURE", Wished::kFuture},
      {"IDLE", Wished::kIdle},
      {"POWER_DOWN", Wished::kPowerDown},
      {"POWER_UP", Wished::kPowerUp},
      {"RESUME", Wished::kResume},
      {"UNDRAIN", Wished::kUndrain},
  });
  for (const auto& [name, state] : kStates) {
    if (EqualsIgnoreCase(field.text, name)) update.state = state;
  }
  if (update.state != Wished::kUnchanged) return {};
  return Fail("give one of DOWN, DRAIN, FAIL, FUTURE, IDLE, POWER_DOWN, POWER_UP, RESUME, UNDRAIN");
}

Status TakeFeatures(UpdateNodes& update, const GivenField& field) {
  update.features.emplace().items = SplitList(field.text);
  return {};
}

constexpr auto kNodeUpdateFields = std::to_array<ChangeField<UpdateNodes>>({
    {{"address", FieldType::kList}, TakeParsed<&UpdateNodes::addresses, ExpandHostList>},
    {{"comment"}, TakeText<&UpdateNodes::comment>},
    {{"extra"}, TakeText<&UpdateNodes::extra>},
    {{"features", FieldType::kList}, TakeFeatures},
    {{"hostname", FieldType::kList}, TakeParsed<&UpdateNodes::hostnames, ExpandHostList>},
    {{"name", FieldType::kList, "A host list, unless the path has one"},
     TakeParsed<&UpdateNodes::nodes, ExpandHostList>},
    {{"reason"}, TakeText<&UpdateNodes::reason>},
    {{"state", FieldType::kList, "One state, as for scontrol update"}, TakeNodeState},
    {{"weight", FieldType::kAmount}, TakeParsed<&UpdateNodes::weight, ParseUint32>},
});

template <std::optional<ListChange> ChangeReservation::* kMember>
Status TakeNames(ChangeReservation& change, const GivenField& field) {
  change.*kMember = ListChange{.names = SplitList(field.text)};
  return {};
}

// The controller knows users and groups by name.
template <std::optional<ListChange> ChangeReservation::* kMember, auto kParse, auto kNameOf>
Status TakePeople(ChangeReservation& change, const GivenField& field) {
  RETURN_IF_ERROR(TakeNames<kMember>(change, field));
  for (std::string& name : (change.*kMember)->names) {
    const size_t sign = name.starts_with('-') || name.starts_with('+') ? 1 : 0;
    ASSIGN_OR_RETURN(const uint32_t id, kParse(name.substr(sign)));
    name = name.substr(0, sign) + kNameOf(id);
  }
  return {};
}

Status TakeReservedNodes(ChangeReservation& change, const GivenField& field) {
  change.nodes.emplace();
  if (!field.text.empty()) change.nodes->names.push_back(field.text);
  return {};
}

Status TakeReservedLicenses(ChangeReservation& change, const GivenField& field) {
  std::vector<LicenseCount>& licenses = change.licenses.emplace().items;
  if (field.text.empty()) return {};
  ASSIGN_OR_RETURN(licenses, ParseLicenses(field.text));
  return {};
}

Status TakeReservationFlags(ChangeReservation& change, const GivenField& field) {
  for (const std::string& name : SplitList(ToUpper(field.text))) {
    const bool clears = name.starts_with("NO_") && !name.starts_with("NO_HOLD");
    ASSIGN_OR_RETURN(const ReservationFlag flag, ParseReservationFlag(name.substr(clears ? 3 : 0)));
    (clears ? change.cleared_flags : change.set_flags) |= Bit(flag);
  }
  return {};
}

using Booking = ChangeReservation;

constexpr auto kReservationFields = std::to_array<ChangeField<Booking>>({
    {{"accounts", FieldType::kList}, TakeNames<&Booking::accounts>},
    {{"duration", FieldType::kAmount, "Minutes"}, TakeParsed<&Booking::duration, ParseDuration>},
    {{"end_time", FieldType::kTime}, TakeParsed<&Booking::end, ParseTimeField>},
    {{"features"}, TakeText<&Booking::features>},
    {{"flags", FieldType::kList, "As for scontrol. NO_ before one clears it"},
     TakeReservationFlags},
    {{"groups", FieldType::kList}, TakePeople<&Booking::groups, ParseGid, GroupName>},
    {{"licenses", FieldType::kList}, TakeReservedLicenses},
    {{"name"}, TakeText<&Booking::name>},
    {{"node_count", FieldType::kAmount}, TakeParsed<&Booking::node_count, ParseUint32>},
    {{"node_list", FieldType::kList}, TakeReservedNodes},
    {{"partition"}, TakeText<&Booking::partition>},
    {{"start_time", FieldType::kTime, "Seconds since 1970. A new one's is now by default"},
     TakeParsed<&Booking::start, ParseTimeField>},
    {{"users", FieldType::kList}, TakePeople<&Booking::users, ParseUid, UserName>},
});

}  // namespace

std::vector<FieldSpec> NodeUpdateFields() { return FieldSpecsOf(kNodeUpdateFields); }

Result<UpdateNodes> ReadNodeUpdate(const BodyValue& body) {
  using Wished = UpdateNodes::State;
  ASSIGN_OR_RETURN(UpdateNodes update, ReadChange(body, kNodeUpdateFields));
  if (update.state == Wished::kUnchanged && !update.reason && !update.comment && !update.extra &&
      !update.weight && !update.features && update.addresses.empty() && update.hostnames.empty())
    return Fail(ErrorCode::kUsage, "No changes specified");
  if ((update.state == Wished::kDown || update.state == Wished::kDrain ||
       update.state == Wished::kFail) &&
      update.reason.value_or("").empty()) {
    return Fail(ErrorCode::kUsage, "You must specify a reason when DOWNING or DRAINING a node");
  }
  return update;
}

std::vector<FieldSpec> ReservationFields() { return FieldSpecsOf(kReservationFields); }

Result<ChangeReservation> ReadReservation(const BodyValue& body) {
  ASSIGN_OR_RETURN(ChangeReservation change, ReadChange(body, kReservationFields));
  if (change.end && change.duration) return FieldError("duration", Fail("end_time is given too"));
  return change;
}

}  // namespace drover
