// Adding, changing and deleting accounts, users, associations and QOS, by sacctmgr's requests. The
// store checks the caller's rights in each.
#include <algorithm>
#include <array>

#include "base/text.h"
#include "gateway/directory_endpoints.h"
#include "gateway/directory_fields.h"
#include "gateway/response.h"

namespace drover {
namespace {

using shapes::DocumentKind;
using shapes::ShapeWriter;
using ChangeVerb = ChangeDirectory::Verb;
using Clauses = std::vector<Clause>;

// Each may be a synced change, and is compared with the whole directory.
constexpr size_t kMaxRecordsInRequest = 1000;

// sacctmgr's messages are laid out for a terminal.
std::string InOneLine(std::string_view message) {
  constexpr std::string_view kProgram = "sacctmgr: error: ";
  if (message.starts_with(kProgram)) message.remove_prefix(kProgram.size());
  std::vector<std::string> lines = Split(Trim(message), '\n');
  for (std::string& line : lines) line = std::string(Trim(line));
  return Join(lines, " ");
}

Result<DirectoryOutcome> SendChange(WebVisit& visit, ChangeVerb verb, DirectoryEntity entity,
                                    Clauses where, Clauses set = {}) {
  Result<DirectoryOutcome> outcome =
      visit.controller.Call(ChangeDirectory{.verb = verb,
                                            .entity = entity,
                                            .where = std::move(where),
                                            .set = std::move(set),
                                            .home = visit.caller.cluster_name});
  if (outcome.ok()) return outcome;
  return Error{outcome.error().code, InOneLine(outcome.error().message)};
}

// To sacctmgr, a comma would make several of it.
Result<std::string> OneNameIn(const GivenRecord& record, std::string_view path, bool needed) {
  std::string name(Trim(TextIn(record, path)));
  if (needed && name.empty()) return FieldError(path, Fail("it is needed"));
  if (name.find(',') != std::string::npos) return FieldError(path, Fail("it has a comma"));
  return name;
}

template <class Row>
const Row* RowNamed(const std::vector<Shared<Row>>& table, std::string_view name) {
  const auto found =
      std::ranges::find_if(table, [&](const auto& row) { return row->name == name; });
  return found == table.end() ? nullptr : found->get();
}

// Brings rows into line with their descriptions. Only what differs from a GET's answer is sent, so
// an answer that is edited and posted back does not pin what an association inherits.
class RecordWriter {
 public:
  RecordWriter(WebVisit& visit, Directory before) : visit_(visit), before_(std::move(before)) {}

  Status PutQos(GivenRecord record) {
    ASSIGN_OR_RETURN(const std::string name, OneNameIn(record, "name", true));
    const Qos* known = RowNamed(before_.qos, ToLower(name));
    RETURN_IF_ERROR(KeepChanges(record, RecordKind::kQos, known, shapes::WriteQos));
    return Put(DirectoryEntity::kQos, {{"Name", name}}, known != nullptr, SettingsIn(record));
  }

  Status PutAccount(GivenRecord record) {
    ASSIGN_OR_RETURN(const std::string name, OneNameIn(record, "name", true));
    const Account* known = RowNamed(before_.accounts, ToLower(name));
    RETURN_IF_ERROR(KeepChanges(record, RecordKind::kAccount, known, shapes::WriteAccounts));
    RETURN_IF_ERROR(
        Put(DirectoryEntity::kAccount, {{"Name", name}}, known != nullptr, SettingsIn(record)));
    RETURN_IF_ERROR(AddListedAssociations(record, "account", ToLower(name)));
    std::vector<std::string> coordinators;
    for (const Shared<User>& user : before_.users) {
      if (IsListed(user->coordinator_of, ToLower(name))) coordinators.push_back(user->name);
    }
    return SetCoordinators(record, {"Account", name}, "User", coordinators);
  }

  Status PutUser(GivenRecord record) {
    ASSIGN_OR_RETURN(const std::string name, OneNameIn(record, "name", true));
    ASSIGN_OR_RETURN(const std::string old_name, OneNameIn(record, "old_name", false));
    const User* known = RowNamed(before_.users, old_name.empty() ? name : old_name);
    RETURN_IF_ERROR(KeepChanges(record, RecordKind::kUser, known, shapes::WriteUsers));
    if (!old_name.empty() && old_name != name) {
      RETURN_IF_ERROR(Put(DirectoryEntity::kUser, {{"Name", old_name}}, true, {{"NewName", name}}));
    }
    if (known == nullptr)
      std::erase_if(record, [](const auto& one) {
        return !one.second.field.key.empty() && one.second.text.empty();
      });
    const auto listed = record.find("associations");
    if (known == nullptr && (listed == record.end() || listed->second.value->items.empty())) {
      if (!record.contains("default.account"))
        return Fail(ErrorCode::kUsage, "A new user needs default.account or associations");
      RETURN_IF_ERROR(Put(DirectoryEntity::kUser, {{"Name", name}}, false, SettingsIn(record)));
    } else {
      RETURN_IF_ERROR(AddListedAssociations(record, "user", name));
      RETURN_IF_ERROR(Put(DirectoryEntity::kUser, {{"Name", name}}, true, SettingsIn(record)));
    }
    return SetCoordinators(record, {"User", name}, "Account",
                           known != nullptr ? known->coordinator_of : std::vector<std::string>());
  }

  Status PutAssociation(GivenRecord record) {
    ASSIGN_OR_RETURN(const Association place, PlaceOf(record));
    const Association* known = FindPlace(place);
    RETURN_IF_ERROR(
        KeepChanges(record, RecordKind::kAssociation, known, shapes::WriteAssociations));
    RETURN_IF_ERROR(PutAt(place, known != nullptr, SettingsIn(record)));
    if (TextIn(record, "is_default") == "false" && known != nullptr)
      visit_.warnings.emplace_back("An association stays the default until another is made it");
    if (TextIn(record, "is_default") != "true") return {};
    if (place.user.empty()) return FieldError("is_default", Fail("it needs a user"));
    return Put(DirectoryEntity::kUser, {{"Name", place.user}, {"Cluster", place.cluster}}, true,
               {{"DefaultAccount", place.account}});
  }

 private:
  // Takes out what repeats the known row, and objects to the rest of what can't be set.
  template <class Row>
  Status KeepChanges(GivenRecord& record, RecordKind kind, const Row* known,
                     void (*write)(ShapeWriter&, const Directory&, const shapes::Wanted<Row>&)) {
    using Form = RecordField::Form;
    if (known != nullptr) {
      ASSIGN_OR_RETURN(const BodyValue shown, AsAnswered([&](ShapeWriter& out) {
                         write(out, before_, [&](const Row& row) { return &row == known; });
                       }));
      ASSIGN_OR_RETURN(const GivenRecord old, ReadRecord(shown.items[0].items[0], kind));
      std::erase_if(record, [&](const auto& one) {
        return one.second.field.form != Form::kRecords && old.contains(one.first) &&
               TextIn(old, one.first) == one.second.text;
      });
    }
    for (const auto& [path, given] : record) {
      if (given.field.form == Form::kFixed)
        return Fail(ErrorCode::kUsage, "Field {} can't be set", Quoted(path));
      if (given.field.form == Form::kDerived)
        visit_.warnings.push_back(
            fmt::format("Field {} can't be set, and was passed over", Quoted(path)));
    }
    return {};
  }

  static Result<BodyValue> AsAnswered(const std::function<void(ShapeWriter&)>& write_members) {
    std::string text;
    JsonWriter json(
        [&](std::string_view more) {
          text += more;
          return Status();
        },
        {.indented = false});
    ShapeWriter out(json);
    out.Object(ShapeWriter::kItem, [&] { write_members(out); });
    RETURN_IF_ERROR(json.Finish());
    return ParseBody(text);
  }

  // A row that was not `known` may be hidden from the caller, or be added by this very request.
  Status Put(DirectoryEntity entity, const Clauses& where, bool known, const Clauses& set) {
    if (!known) {
      ASSIGN_OR_RETURN(const auto added, SendChange(visit_, ChangeVerb::kAdd, entity, where, set));
      if (added.found) return {};
    }
    if (set.empty()) return {};
    ASSIGN_OR_RETURN(const auto changed,
                     SendChange(visit_, ChangeVerb::kModify, entity, where, set));
    return changed.found ? Status() : NothingNamed(where.front().value);
  }

  Result<Association> PlaceOf(const GivenRecord& record) const {
    Association place;
    ASSIGN_OR_RETURN(place.account, OneNameIn(record, "account", true));
    ASSIGN_OR_RETURN(place.cluster, OneNameIn(record, "cluster", false));
    ASSIGN_OR_RETURN(place.partition, OneNameIn(record, "partition", false));
    ASSIGN_OR_RETURN(place.user, OneNameIn(record, "user", false));
    if (place.cluster.empty()) place.cluster = visit_.caller.cluster_name;
    if (place.user.empty() && !place.partition.empty())
      return FieldError("partition", Fail("it needs a user"));
    return place;
  }

  const Association* FindPlace(const Association& place) const {
    const auto found = std::ranges::find_if(before_.associations, [&](const auto& row) {
      return row->user == place.user && EqualsIgnoreCase(row->account, place.account) &&
             EqualsIgnoreCase(row->cluster, place.cluster) &&
             EqualsIgnoreCase(row->partition, place.partition);
    });
    return found == before_.associations.end() ? nullptr : found->get();
  }

  Status PutAt(const Association& place, bool known, const Clauses& set) {
    if (place.user.empty()) {
      return Put(DirectoryEntity::kAccount, {{"Name", place.account}, {"Cluster", place.cluster}},
                 known, set);
    }
    return Put(DirectoryEntity::kUser,
               {{"Name", place.user},
                {"Account", place.account},
                {"Cluster", place.cluster},
                {"Partition", place.partition}},
               known, set);
  }

  // Those of an account or a user, which is the `owner` that each may leave out.
  Status AddListedAssociations(const GivenRecord& record, const std::string& owner,
                               const std::string& name) {
    const auto listed = record.find("associations");
    if (listed == record.end()) return {};
    for (const BodyValue& item : listed->second.value->items) {
      ASSIGN_OR_RETURN(GivenRecord one, ReadRecord(item, RecordKind::kAssociationName));
      if (!one[owner].text.empty() && !EqualsIgnoreCase(one[owner].text, name) &&
          one[owner].text != TextIn(record, "old_name"))
        return FieldError("associations", Fail("one is of another {}", owner));
      one[owner].text = name;
      ASSIGN_OR_RETURN(const Association place, PlaceOf(one));
      RETURN_IF_ERROR(PutAt(place, FindPlace(place) != nullptr, {}));
    }
    return {};
  }

  // `own` names the account or the user, and `key` is that of the other side.
  Status SetCoordinators(const GivenRecord& record, const Clause& own, const std::string& key,
                         const std::vector<std::string>& had) {
    if (!record.contains("coordinators")) return {};
    const std::vector<std::string> wanted = SplitList(TextIn(record, "coordinators"));
    for (const ChangeVerb verb : {ChangeVerb::kDelete, ChangeVerb::kAdd}) {
      const bool adds = verb == ChangeVerb::kAdd;
      std::vector<std::string> names = adds ? wanted : had;
      std::erase_if(names, [&](const auto& name) { return IsListed(adds ? had : wanted, name); });
      if (names.empty()) continue;
      RETURN_IF_ERROR(
          SendChange(visit_, verb, DirectoryEntity::kCoordinator, {own, {key, Join(names, ",")}}));
    }
    return {};
  }

  WebVisit& visit_;
  const Directory before_;
};

// All are read before the first is sent, so a misspelled field changes nothing.
Status PutRecords(WebVisit& visit, std::string_view key, RecordKind kind,
                  Status (RecordWriter::*put)(GivenRecord)) {
  ASSIGN_OR_RETURN(const BodyValue body, ReadJsonBody(visit));
  const auto specs = std::to_array<FieldSpec>({{key, FieldType::kObjects},
                                               {"meta", FieldType::kObject},
                                               {"errors", FieldType::kObjects},
                                               {"warnings", FieldType::kObjects}});
  ASSIGN_OR_RETURN(const std::vector<GivenField> fields, ReadFields(body, specs));
  const GivenField* list = FindField(fields, key);
  if (list == nullptr || list->value->items.empty() ||
      list->value->items.size() > kMaxRecordsInRequest)
    return FieldError(key, Fail("it must be a list of 1 to {} objects", kMaxRecordsInRequest));
  const auto at = [&](size_t place, const Error& error) {
    return Error{error.code, fmt::format("{}[{}]: {}", key, place, error.message)};
  };
  std::vector<GivenRecord> records;
  for (const BodyValue& item : list->value->items) {
    Result<GivenRecord> record = ReadRecord(item, kind);
    if (!record.ok()) return at(records.size(), record.error());
    records.push_back(*std::move(record));
  }
  ASSIGN_OR_RETURN(Directory before, FetchDirectory(visit));
  RecordWriter writer(visit, std::move(before));
  for (size_t place = 0; place < records.size(); ++place) {
    const Status done = (writer.*put)(std::move(records[place]));
    if (done.ok()) continue;
    if (place != 0)
      visit.warnings.push_back(
          fmt::format("The items before {}[{}] have taken effect", key, place));
    return at(place, done.error());
  }
  return ApiDocument(visit).Finish();
}

// As one `sacctmgr add`.
Status AddWithAssociations(WebVisit& visit, std::string_view key, RecordKind kind) {
  ASSIGN_OR_RETURN(const BodyValue body, ReadJsonBody(visit));
  ASSIGN_OR_RETURN(GivenRecord record, ReadRecord(body, kind));
  std::erase_if(record, [](const auto& one) { return SplitList(one.second.text).empty(); });
  Clauses where;
  for (const char* name : {"users", "accounts", "clusters", "partitions"}) {
    std::string text = TextIn(record, fmt::format("association_condition.{}", name));
    if (!text.empty()) where.push_back({name, std::move(text)});
  }
  const DirectoryEntity entity =
      kind == RecordKind::kNewUsers ? DirectoryEntity::kUser : DirectoryEntity::kAccount;
  ASSIGN_OR_RETURN(
      const DirectoryOutcome outcome,
      SendChange(visit, ChangeVerb::kAdd, entity, std::move(where), SettingsIn(record)));
  if (!outcome.found) visit.warnings.emplace_back("All of them exist, and nothing was changed");
  return SendDocument(visit, [&](ShapeWriter& out) { out.Text(key, outcome.report); });
}

template <class Row>
Status DeleteNamed(WebVisit& visit, std::string_view key, DirectoryEntity entity,
                   std::vector<Shared<Row>> Directory::* table) {
  ASSIGN_OR_RETURN(const Directory directory, FetchDirectory(visit));
  const std::string& asked = visit.captures.begin()->second;
  const Row* row = RowNamed(directory.*table, asked);
  if (row == nullptr) row = RowNamed(directory.*table, ToLower(asked));
  if (row == nullptr) return NothingNamed(asked);
  RETURN_IF_ERROR(SendChange(visit, ChangeVerb::kDelete, entity, {{"Name", row->name}}));
  return SendDocument(visit, [&](ShapeWriter& out) {
    if (!key.empty()) out.Texts(key, std::array{row->name});
  });
}

Status DeleteAssociations(WebVisit& visit, bool single) {
  if (visit.http.head().query.empty())
    return Fail(ErrorCode::kUsage,
                "Choose associations by id, account, user, partition or cluster");
  ASSIGN_OR_RETURN(const Directory directory, FetchDirectory(visit));
  ASSIGN_OR_RETURN(const auto wanted, ChooseAssociations(visit, directory, single));
  std::vector<std::string> removed;
  std::vector<std::string> of_accounts;
  std::vector<std::string> of_users;
  for (const Shared<Association>& row : directory.associations) {
    if (!wanted(*row)) continue;
    (row->user.empty() ? of_accounts : of_users).push_back(std::to_string(Number(row->id)));
    removed.push_back(fmt::format("C = {} A = {} U = {} P = {}", row->cluster, row->account,
                                  row->user, row->partition));
  }
  if (removed.empty()) return Fail(ErrorCode::kNotFound, "No association matches");
  // Accounts go first and take their users along, so a refusal leaves those in place too.
  if (!of_accounts.empty()) {
    RETURN_IF_ERROR(SendChange(visit, ChangeVerb::kDelete, DirectoryEntity::kAccount,
                               {{"ID", Join(of_accounts, ",")}}));
  }
  if (!of_users.empty()) {
    RETURN_IF_ERROR(SendChange(visit, ChangeVerb::kDelete, DirectoryEntity::kUser,
                               {{"ID", Join(of_users, ",")}}));
  }
  return SendDocument(visit, [&](ShapeWriter& out) { out.Texts("removed_associations", removed); });
}

ApiEndpoint PutEndpoint(std::string_view key, std::string_view operation, RecordKind kind,
                        DocumentKind shape, Status (RecordWriter::*put)(GivenRecord)) {
  return {.method = "POST",
          .path = SlurmdbPath(fmt::format("{}/", key)),
          .operation = operation,
          .summary = "Add these, or change those that exist",
          .serve = [=](WebVisit& visit) { return PutRecords(visit, key, kind, put); },
          .write_body_schema = [shape](JsonWriter& json) { shapes::WriteSchema(json, shape); }};
}

ApiEndpoint AddEndpoint(std::string_view path, std::string_view operation, std::string_view key,
                        RecordKind kind) {
  return {.method = "POST",
          .path = SlurmdbPath(path),
          .operation = operation,
          .summary = "Add these with their associations, as sacctmgr add does",
          .serve = [=](WebVisit& visit) { return AddWithAssociations(visit, key, kind); },
          .members = [key](ShapeWriter& out) { out.Text(key, {}); },
          .write_body_schema = [kind](JsonWriter& json) { WriteRecordSchema(json, kind); }};
}

template <class Row>
ApiEndpoint DeleteEndpoint(std::string_view path, std::string_view operation, std::string_view key,
                           DirectoryEntity entity, std::vector<Shared<Row>> Directory::* table) {
  return {.method = "DELETE",
          .path = SlurmdbPath(path),
          .operation = operation,
          .summary = "Delete it, as sacctmgr delete does",
          .serve = [=](WebVisit& visit) { return DeleteNamed(visit, key, entity, table); },
          .members =
              [key](ShapeWriter& out) {
                if (!key.empty()) out.Flags(key, {});
              }};
}

ApiEndpoint DeleteAssociationsEndpoint(bool single) {
  return {.method = "DELETE",
          .path = SlurmdbPath(single ? "association/" : "associations/"),
          .operation = single ? "delete_association" : "delete_associations",
          .summary = single ? "Delete the one association that matches, and all beneath it"
                            : "Delete the associations that match, and all beneath them",
          .serve = [single](WebVisit& visit) { return DeleteAssociations(visit, single); },
          .members = [](ShapeWriter& out) { out.Flags("removed_associations", {}); },
          .parameters = AssociationParameters()};
}

}  // namespace

std::vector<ApiEndpoint> DirectoryChangeEndpoints() {
  return {
      PutEndpoint("accounts", "post_accounts", RecordKind::kAccount, DocumentKind::kAccounts,
                  &RecordWriter::PutAccount),
      PutEndpoint("users", "post_users", RecordKind::kUser, DocumentKind::kUsers,
                  &RecordWriter::PutUser),
      PutEndpoint("associations", "post_associations", RecordKind::kAssociation,
                  DocumentKind::kAssociations, &RecordWriter::PutAssociation),
      PutEndpoint("qos", "post_qos", RecordKind::kQos, DocumentKind::kQos, &RecordWriter::PutQos),
      AddEndpoint("accounts_association/", "post_accounts_association", "added_accounts",
                  RecordKind::kNewAccounts),
      AddEndpoint("users_association/", "post_users_association", "added_users",
                  RecordKind::kNewUsers),
      DeleteEndpoint("account/{account_name}", "delete_account", "removed_accounts",
                     DirectoryEntity::kAccount, &Directory::accounts),
      DeleteEndpoint("user/{name}", "delete_user", {}, DirectoryEntity::kUser, &Directory::users),
      DeleteEndpoint("qos/{qos}", "delete_single_qos", "removed_qos", DirectoryEntity::kQos,
                     &Directory::qos),
      DeleteAssociationsEndpoint(true),
      DeleteAssociationsEndpoint(false),
  };
}

}  // namespace drover
