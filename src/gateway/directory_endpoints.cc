#include "gateway/directory_endpoints.h"

#include <algorithm>

#include "base/text.h"
#include "gateway/response.h"

namespace drover {
namespace {

using shapes::DocumentKind;
using shapes::ShapeWriter;

bool IsAmong(const std::vector<std::string>& wanted, std::string_view name) {
  return wanted.empty() || std::ranges::any_of(wanted, [&](const std::string& one) {
           return EqualsIgnoreCase(one, name);
         });
}

// Two users may differ only by capitals. As in sacctmgr, a name that nobody has is read without.
std::vector<std::string> AsUsersAreNamed(const Directory& directory,
                                         std::vector<std::string> names) {
  for (std::string& name : names) {
    if (std::ranges::none_of(directory.users, [&](const auto& user) { return user->name == name; }))
      name = ToLower(name);
  }
  return names;
}

// Associations, coordinators and wckeys are shown unless a parameter declines them.
Status DropDeclined(const WebVisit& visit, Directory& directory) {
  for (const std::string_view name : {"with_assocs", "with_coords", "with_wckeys"}) {
    ASSIGN_OR_RETURN(const bool wanted, FlagParameter(visit, name));
    if (wanted || !visit.http.head().Parameter(name)) continue;
    if (name == "with_assocs") directory.associations.clear();
    if (name == "with_wckeys") directory.wckeys.clear();
    if (name != "with_coords") continue;
    for (Shared<User>& user : directory.users)
      user = Share(User{user->name, user->admin_level, user->defaults});
  }
  return {};
}

// All the table's rows, or the one that the path names.
template <auto kTable, auto kWrite>
Status SendNamedRows(WebVisit& visit) {
  ASSIGN_OR_RETURN(Directory directory, FetchDirectory(visit));
  RETURN_IF_ERROR(DropDeclined(visit, directory));
  std::vector<std::string> names = ListParameter(visit, "name");
  if (!visit.captures.empty()) names = {visit.captures.begin()->second};
  const std::vector<std::string> users = AsUsersAreNamed(directory, names);
  const auto wanted = [&]<class Row>(const Row& row) {
    if constexpr (std::is_same_v<Row, User>) return users.empty() || IsListed(users, row.name);
    return IsAmong(names, row.name);
  };
  if (!visit.captures.empty() &&
      std::ranges::none_of(directory.*kTable, [&](const auto& row) { return wanted(*row); }))
    return NothingNamed(names.front());
  return SendDocument(visit, [&](ShapeWriter& out) { kWrite(out, directory, wanted); });
}

template <bool kSingle>
Status SendAssociations(WebVisit& visit) {
  ASSIGN_OR_RETURN(const Directory directory, FetchDirectory(visit));
  ASSIGN_OR_RETURN(const auto wanted, ChooseAssociations(visit, directory, kSingle));
  return SendDocument(visit,
                      [&](ShapeWriter& out) { shapes::WriteAssociations(out, directory, wanted); });
}

Status SendTrackedResources(WebVisit& visit) {
  ASSIGN_OR_RETURN(const Directory directory, FetchDirectory(visit));
  return SendDocument(visit,
                      [&](ShapeWriter& out) { shapes::WriteTrackedResources(out, directory); });
}

void DescribeClusters(ShapeWriter& out) {
  shapes::WriteClusters(out, {.clusters = {Share(ClusterEntry())}});
}

}  // namespace

Result<Directory> FetchDirectory(WebVisit& visit) {
  Directory whole;
  RETURN_IF_ERROR(visit.controller.Stream(
      ListDirectory{.home = visit.caller.cluster_name, .as_records = true},
      [&](DirectoryRows& part) {
        if (!part.records) return;
        ForEachTable([](auto& all, auto& more) { all.insert(all.end(), more.begin(), more.end()); },
                     whole, *part.records);
      }));
  // A controller that keeps its own store does not register with it.
  for (Shared<ClusterEntry>& cluster : whole.clusters) {
    if (!cluster->contact.host.empty() ||
        !EqualsIgnoreCase(cluster->name, visit.caller.cluster_name))
      continue;
    ASSIGN_OR_RETURN(ClusterInfo info, visit.controller.Call(GetClusterInfo()));
    ClusterEntry own = *cluster;
    own.contact.host = std::move(info.controller_host);
    own.contact.port = visit.controller.config().controller_port;
    own.contact.tracked_gres = std::move(info.tracked_gres);
    cluster = Share(std::move(own));
  }
  return whole;
}

std::vector<QueryParameter> AssociationParameters() {
  return {{"account", "Only those of these accounts"},
          {"cluster", "Only those of these clusters"},
          {"id", "Only those with these ids"},
          {"partition", "Only those of these partitions"},
          {"user", "Only those of these users"}};
}

Result<shapes::Wanted<Association>> ChooseAssociations(const WebVisit& visit,
                                                       const Directory& directory, bool single) {
  const std::vector<std::string> ids = ListParameter(visit, "id");
  for (const std::string& id : ids) {
    if (const Result<uint32_t> read = ParseUint32(id); !read.ok())
      return FieldError("id", read.error());
  }
  shapes::Wanted<Association> wanted =
      [ids, accounts = ListParameter(visit, "account"), clusters = ListParameter(visit, "cluster"),
       partitions = ListParameter(visit, "partition"),
       users = AsUsersAreNamed(directory, ListParameter(visit, "user"))](const Association& row) {
        return IsAmong(accounts, row.account) && IsAmong(clusters, row.cluster) &&
               IsAmong(partitions, row.partition) && (users.empty() || IsListed(users, row.user)) &&
               IsAmong(ids, std::to_string(Number(row.id)));
      };
  if (!single) return wanted;
  const auto count =
      std::ranges::count_if(directory.associations, [&](const auto& row) { return wanted(*row); });
  if (count == 0) return Fail(ErrorCode::kNotFound, "No association matches");
  if (count > 1) return Fail(ErrorCode::kUsage, "{} associations match; choose one by id", count);
  return wanted;
}

Error NothingNamed(std::string_view name) {
  return Fail(ErrorCode::kNotFound, "Nothing found with the name {}", Quoted(name));
}

std::vector<ApiEndpoint> DirectoryEndpoints() {
  constexpr auto kFlag = QueryParameter::Kind::kFlag;
  const std::vector<QueryParameter> of_accounts = {
      {"with_assocs", "false leaves the associations out", kFlag},
      {"with_coords", "false leaves the coordinators out", kFlag}};
  std::vector<QueryParameter> of_users = of_accounts;
  of_users.push_back({"with_wckeys", "false leaves the wckeys out", kFlag});
  const auto get = [&](std::string_view path, std::string_view operation, std::string_view summary,
                       Status (*serve)(WebVisit&), DocumentKind kind,
                       std::vector<QueryParameter> parameters = {}) {
    return ApiEndpoint{"GET", SlurmdbPath(path),    operation, summary, serve, kind, {},
                       {},    std::move(parameters)};
  };
  const auto accounts = SendNamedRows<&Directory::accounts, shapes::WriteAccounts>;
  const auto users = SendNamedRows<&Directory::users, shapes::WriteUsers>;
  const auto qos = SendNamedRows<&Directory::qos, shapes::WriteQos>;
  const auto clusters = SendNamedRows<&Directory::clusters, shapes::WriteClusters>;
  return {
      get("accounts/", "get_accounts", "List the accounts", accounts, DocumentKind::kAccounts,
          of_accounts),
      get("account/{account_name}", "get_account", "Show an account", accounts,
          DocumentKind::kAccounts, of_accounts),
      get("users/", "get_users", "List the users", users, DocumentKind::kUsers, of_users),
      get("user/{name}", "get_user", "Show a user", users, DocumentKind::kUsers, of_users),
      get("qos/", "get_qos", "List the QOS", qos, DocumentKind::kQos, {{"name", "Only these"}}),
      get("qos/{qos}", "get_single_qos", "Show a QOS", qos, DocumentKind::kQos),
      get("associations/", "get_associations", "List the associations", SendAssociations<false>,
          DocumentKind::kAssociations, AssociationParameters()),
      get("association/", "get_association", "Show the one association that matches",
          SendAssociations<true>, DocumentKind::kAssociations, AssociationParameters()),
      {"GET",
       SlurmdbPath("clusters/"),
       "get_clusters",
       "List the clusters",
       clusters,
       {},
       DescribeClusters},
      {"GET",
       SlurmdbPath("cluster/{cluster_name}"),
       "get_cluster",
       "Show a cluster",
       clusters,
       {},
       DescribeClusters},
      {"GET",
       SlurmdbPath("tres/"),
       "get_tres",
       "List the tracked resources",
       SendTrackedResources,
       {},
       [](ShapeWriter& out) { shapes::WriteTrackedResources(out, {}); }},
  };
}

}  // namespace drover
