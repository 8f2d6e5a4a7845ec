// The history, and the state of whoever keeps it.
#include <algorithm>
#include <chrono>

#include "base/host_list.h"
#include "base/text.h"
#include "base/users.h"
#include "gateway/endpoint.h"
#include "gateway/response.h"
#include "model/federated_job.h"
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

void WriteStoreStatistics(ShapeWriter& out, const Statistics& statistics) {
  const std::vector<std::string> for_store = {"REQUEST_JOB_HISTORY",     "REQUEST_USAGE_REPORT",
                                              "REQUEST_UPDATE_ACCOUNTS", "REQUEST_ACCOUNT_INFO",
                                              "REQUEST_IMPORT_JOBS",     "REQUEST_CONTROL_SERVER",
                                              "REQUEST_EVENT_INFO"};
  std::vector<RequestStatistics> rows = statistics.by_type;
  std::erase_if(rows, [&](const RequestStatistics& row) { return !IsListed(for_store, row.name); });
  out.Object("statistics", [&] {
    out.Integer("time_start", UnixSeconds(statistics.since));
    out.List("RPCs", rows, [&](const RequestStatistics& row) {
      out.Text("rpc", row.name);
      out.Integer("count", row.count);
      out.Object("time", [&] {
        out.Integer("average", row.microseconds / std::max<uint64_t>(row.count, 1));
        out.Integer("total", row.microseconds);
      });
    });
  });
}

// The store counts nothing itself, and its sums need no rollups.
Status SendStoreStatistics(WebVisit& visit) {
  ASSIGN_OR_RETURN(const Statistics statistics, visit.controller.Call(GetStatistics()));
  return SendDocument(visit, [&](ShapeWriter& out) { WriteStoreStatistics(out, statistics); });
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

std::vector<QueryParameter> HistoryParameters() {
  using enum QueryParameter::Kind;
  std::vector<QueryParameter> parameters = {
      {"start_time", "Seconds since 1970, or as for sacct. Midnight, unless step is given", kValue},
      {"end_time", "Likewise. Now by default", kValue},
      {"step", "Only these jobs and steps, as for sacct -j"},
      {"skip_steps", "Leave the steps out", kFlag},
      {"show_duplicates", "Show each attempt at a job", kFlag},
      {"whole_hetjob", "Show all components of a heterogeneous job with any one", kFlag}};
  for (const char* name : {"account", "association", "cluster", "constraints", "groups", "job_name",
                           "node", "partition", "qos", "reservation", "state", "users", "wckey"}) {
    parameters.push_back({name, "A comma-separated list, as for sacct"});
  }
  return parameters;
}

}  // namespace

std::vector<ApiEndpoint> AccountingEndpoints() {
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
      {.method = "GET",
       .path = SlurmdbPath("diag/"),
       .operation = "get_diag",
       .summary = "Count the requests for history and accounts that came to the controller",
       .serve = SendStoreStatistics,
       .members = [](ShapeWriter& out) { WriteStoreStatistics(out, {}); }},
      get("jobs/", "get_jobs", "List jobs of the history", SendHistory, DocumentKind::kHistory,
          HistoryParameters()),
      get("job/{job_id}", "get_job", "Show a job of the history", SendHistory,
          DocumentKind::kHistory),
  };
}

}  // namespace drover
