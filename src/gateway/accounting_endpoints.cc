// The history, accounts, users, associations and QOS.
#include <algorithm>
#include <chrono>

#include "base/host_list.h"
#include "base/text.h"
#include "base/users.h"
#include "gateway/endpoint.h"
#include "gateway/response.h"
#include "model/federated_job.h"
#include "shapes/directory.h"
#include "shapes/history.h"

namespace drover {
namespace {

using shapes::DocumentKind;
using shapes::ShapeWriter;

void WriteStorePing(ShapeWriter& out, std::string_view host, int64_t microseconds) {
  out.BeginList("pings");
  out.Object(ShapeWriter::kItem, [&] {
    out.Text("hostname", host);
    out.Bool("responding", true);
    out.Integer("latency", microseconds);
    out.Bool("primary", true);
  });
  out.EndList();
}

Status SendStorePing(WebVisit& visit) {
  const auto began = std::chrono::steady_clock::now();
  ASSIGN_OR_RETURN(const ServerInfo server, visit.controller.Call(ControlServer()));
  const int64_t latency = (std::chrono::steady_clock::now() - began) / std::chrono::microseconds(1);
  const std::string& host =
      server.host.empty() ? visit.controller.config().controller_host : server.host;
  return SendDocument(visit, [&](ShapeWriter& out) { WriteStorePing(out, host, latency); });
}

// Seconds since 1970, or any form of sacct's.
Result<Time> TimeParameter(const WebVisit& visit, std::string_view name) {
  const std::string_view text = visit.http.head().Parameter(name).value_or("");
  if (text.empty()) return Time();
  const Result<Time> time = ParseUnsigned(text).ok()
                                ? ParseUnixTime(text)
                                : ParseTime(text, WallClockNow(), Looking::kBack);
  return time.ok() ? time : FieldError(name, time.error());
}

Result<JobFilter> ReadHistoryFilter(const WebVisit& visit) {
  JobFilter filter{.partitions = ListParameter(visit, "partition"),
                   .names = ListParameter(visit, "job_name"),
                   .accounts = ListParameter(visit, "account"),
                   .qos = ListParameter(visit, "qos"),
                   .wckeys = ListParameter(visit, "wckey"),
                   .reservations = ListParameter(visit, "reservation")};
  ASSIGN_OR_RETURN(filter.jobs, JobsParameter(visit, "step"));
  ASSIGN_OR_RETURN(filter.users, ReadUsers("users", ListParameter(visit, "users")));
  ASSIGN_OR_RETURN(filter.states, ReadStates("state", ListParameter(visit, "state")));
  for (const std::string& text : ListParameter(visit, "association")) {
    const Result<uint32_t> id = ParseUint32(text);
    if (!id.ok()) return FieldError("association", id.error());
    filter.associations.push_back(*id);
  }
  if (const std::string hosts = Join(ListParameter(visit, "node"), ","); !hosts.empty()) {
    Result<std::vector<std::string>> nodes = ExpandHostList(hosts);
    if (!nodes.ok()) return FieldError("node", nodes.error());
    filter.nodes = *std::move(nodes);
  }
  return filter;
}

Result<HistoryQuery> ReadHistoryQuery(const WebVisit& visit) {
  HistoryQuery query{.constraints = ListParameter(visit, "constraints")};
  const bool named = visit.captures.contains("job_id");
  ASSIGN_OR_RETURN(query.filter, named ? NamedJobs(visit) : ReadHistoryFilter(visit));
  ASSIGN_OR_RETURN(query.from, TimeParameter(visit, "start_time"));
  ASSIGN_OR_RETURN(query.to, TimeParameter(visit, "end_time"));
  ASSIGN_OR_RETURN(const bool skips_steps, FlagParameter(visit, "skip_steps"));
  ASSIGN_OR_RETURN(query.every_attempt, FlagParameter(visit, "show_duplicates"));
  query.with_steps = !skips_steps;
  for (const std::string& name : ListParameter(visit, "groups")) {
    const Result<uint32_t> gid = ParseGid(name);
    if (!gid.ok()) return FieldError("groups", gid.error());
    query.groups.push_back(*gid);
  }
  if (visit.http.head().Parameter("whole_hetjob")) {
    ASSIGN_OR_RETURN(query.whole_hetjob, FlagParameter(visit, "whole_hetjob"));
  }
  if (!visit.http.head().Parameter("start_time") && query.filter.jobs.empty()) {
    ASSIGN_OR_RETURN(query.from, ParseTime("00:00", WallClockNow(), Looking::kBack));
  }
  if (IsSet(query.to) && query.to < query.from)
    return FieldError("end_time", Fail("it is before start_time, which is midnight by default"));
  return query;
}

Status SendHistory(WebVisit& visit) {
  ASSIGN_OR_RETURN(const HistoryQuery query, ReadHistoryQuery(visit));
  std::vector<std::string> clusters = ListParameter(visit, "cluster");
  if (clusters.empty()) clusters.push_back(visit.caller.cluster_name);
  ApiDocument document(visit);
  shapes::HistoryWriter history(document.out());
  size_t count = 0;
  for (const std::string& cluster : clusters) {
    visit.controller.OnNotice([&](const std::string& line) { document.Warn(line); });
    const Status listed =
        visit.controller.Stream(ListHistory{query, cluster}, [&](HistoryRows& part) {
          // As in sacct, a job that a sibling ran is in that cluster's history.
          if (!query.every_attempt)
            std::erase_if(part.rows, [](const HistoryRow& row) { return IsAway(row.job); });
          count += part.rows.size();
          if (document.wanted()) history.Write(cluster, part);
        });
    visit.controller.OnNotice(nullptr);
    RETURN_IF_ERROR(listed);
  }
  if (count == 0 && !visit.captures.empty())
    return Fail(ErrorCode::kNoSuchJob, "Invalid job id specified");
  history.End();
  return document.Finish();
}

// As much of it as the caller may see.
Result<Directory> FetchDirectory(WebVisit& visit) {
  Directory whole;
  RETURN_IF_ERROR(visit.controller.Stream(
      ListDirectory{.home = visit.caller.cluster_name, .as_records = true},
      [&](DirectoryRows& part) {
        if (!part.records) return;
        ForEachTable([](auto& all, auto& more) { all.insert(all.end(), more.begin(), more.end()); },
                     whole, *part.records);
      }));
  return whole;
}

bool IsAmong(const std::vector<std::string>& wanted, std::string_view name) {
  return wanted.empty() || std::ranges::any_of(wanted, [&](const std::string& one) {
           return EqualsIgnoreCase(one, name);
         });
}

// All the table's rows, or the one that the path names.
template <class Row>
Status SendNamedRows(WebVisit& visit, std::vector<Shared<Row>> Directory::* table,
                     void (*write)(ShapeWriter&, const Directory&, const shapes::Wanted<Row>&)) {
  ASSIGN_OR_RETURN(const Directory directory, FetchDirectory(visit));
  std::vector<std::string> names = ListParameter(visit, "name");
  if (!visit.captures.empty()) names = {visit.captures.begin()->second};
  const auto wanted = [&](const Row& row) { return IsAmong(names, row.name); };
  if (!visit.captures.empty() &&
      std::ranges::none_of(directory.*table, [&](const Shared<Row>& row) { return wanted(*row); }))
    return Fail(ErrorCode::kNotFound, "Nothing found with the name {}", Quoted(names.front()));
  return SendDocument(visit, [&](ShapeWriter& out) { write(out, directory, wanted); });
}

Status SendAccounts(WebVisit& visit) {
  return SendNamedRows(visit, &Directory::accounts, shapes::WriteAccounts);
}
Status SendUsers(WebVisit& visit) {
  return SendNamedRows(visit, &Directory::users, shapes::WriteUsers);
}
Status SendQos(WebVisit& visit) { return SendNamedRows(visit, &Directory::qos, shapes::WriteQos); }

Status SendAssociations(WebVisit& visit) {
  ASSIGN_OR_RETURN(const Directory directory, FetchDirectory(visit));
  const auto wanted = [accounts = ListParameter(visit, "account"),
                       clusters = ListParameter(visit, "cluster"),
                       partitions = ListParameter(visit, "partition"),
                       users = ListParameter(visit, "user")](const Association& row) {
    return IsAmong(accounts, row.account) && IsAmong(clusters, row.cluster) &&
           IsAmong(partitions, row.partition) && IsAmong(users, row.user);
  };
  return SendDocument(visit,
                      [&](ShapeWriter& out) { shapes::WriteAssociations(out, directory, wanted); });
}

std::vector<QueryParameter> HistoryParameters() {
  std::vector<QueryParameter> parameters = {
      {"start_time", "Seconds since 1970, or as for sacct. Midnight, unless step is given"},
      {"end_time", "Likewise. Now by default"},
      {"step", "Only these jobs and steps, as for sacct -j"},
      {"skip_steps", "Leave the steps out"},
      {"show_duplicates", "Show each attempt at a job"},
      {"whole_hetjob", "Show all components of a heterogeneous job with any one"}};
  for (const char* name : {"account", "association", "cluster", "constraints", "groups", "job_name",
                           "node", "partition", "qos", "reservation", "state", "users", "wckey"}) {
    parameters.push_back({name, "A comma-separated list, as for sacct"});
  }
  return parameters;
}

}  // namespace

std::vector<ApiEndpoint> AccountingEndpoints() {
  const std::vector<QueryParameter> extras = {{"with_assocs", "Associations are always shown"},
                                              {"with_coords", "Coordinators are always shown"}};
  const auto get = [&](std::string_view path, std::string_view operation, std::string_view summary,
                       Status (*serve)(WebVisit&), DocumentKind kind,
                       std::vector<QueryParameter> parameters = {}) {
    return ApiEndpoint{"GET", SlurmdbPath(path),    operation, summary, serve, kind, {},
                       {},    std::move(parameters)};
  };
  return {
      {.method = "GET",
       .path = SlurmdbPath("ping/"),
       .operation = "get_ping",
       .summary = "Ping whoever keeps the accounts",
       .serve = SendStorePing,
       .members = [](ShapeWriter& out) { WriteStorePing(out, {}, 0); }},
      get("jobs/", "get_jobs", "List jobs of the history", SendHistory, DocumentKind::kHistory,
          HistoryParameters()),
      get("job/{job_id}", "get_job", "Show a job of the history", SendHistory,
          DocumentKind::kHistory),
      get("accounts/", "get_accounts", "List the accounts", SendAccounts, DocumentKind::kAccounts,
          extras),
      get("account/{account_name}", "get_account", "Show an account", SendAccounts,
          DocumentKind::kAccounts, extras),
      get("users/", "get_users", "List the users", SendUsers, DocumentKind::kUsers, extras),
      get("user/{name}", "get_user", "Show a user", SendUsers, DocumentKind::kUsers, extras),
      get("qos/", "get_qos", "List the QOS", SendQos, DocumentKind::kQos, {{"name", "Only these"}}),
      get("qos/{qos}", "get_single_qos", "Show a QOS", SendQos, DocumentKind::kQos),
      get("associations/", "get_associations", "List the associations", SendAssociations,
          DocumentKind::kAssociations,
          {{"account", "Only those of these accounts"},
           {"cluster", "Only those of these clusters"},
           {"partition", "Only those of these partitions"},
           {"user", "Only those of these users"}}),
  };
}

}  // namespace drover
