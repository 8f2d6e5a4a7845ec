#include "gateway/endpoint.h"

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "base/users.h"
#include "gateway/body_budget.h"
#include "gateway/openapi.h"
#include "shapes/document.h"

namespace drover {
namespace {

Status CheckQuery(const HttpPairs& query, const std::vector<QueryParameter>& known) {
  using Kind = QueryParameter::Kind;
  for (const auto& [name, value] : query) {
    const auto parameter = std::ranges::find(known, name, &QueryParameter::name);
    if (parameter == known.end())
      return Fail(ErrorCode::kUsage, "Parameter {} is unknown or not supported", Quoted(name));
    if (parameter->kind != Kind::kFlag && SplitList(value).empty())
      return FieldError(name, Fail("it is empty"));
    if (parameter->kind != Kind::kList &&
        std::ranges::count(query, name, &HttpPairs::value_type::first) > 1)
      return FieldError(name, Fail("it is given twice"));
  }
  return {};
}

// Or else a DELETE with a signal in its body would cancel the job.
Status RefuseBody(HttpExchange& http) {
  if (LongestBodyOf(http.head()) == 0) return {};
  ASSIGN_OR_RETURN(const std::string text, http.ReadBody());
  if (IsListed({"", "{}", "null"}, Trim(text))) return {};
  return Fail(ErrorCode::kUsage, "This operation takes no body");
}

WebRoute RouteOf(ApiEndpoint endpoint) {
  const bool refuses_body = endpoint.body.empty() && !endpoint.write_body_schema &&
                            endpoint.access == WebRoute::Access::kToken;
  return {std::string(endpoint.method), endpoint.path, endpoint.access,
          [refuses_body, known = std::move(endpoint.parameters),
           serve = std::move(endpoint.serve)](WebVisit& visit) -> Status {
            RETURN_IF_ERROR(CheckQuery(visit.http.head().query, known));
            if (refuses_body) RETURN_IF_ERROR(RefuseBody(visit.http));
            return serve(visit);
          }};
}

Result<std::vector<JobRef>> ReadJobRefs(std::string_view name, std::string_view text) {
  Result<std::vector<JobRef>> refs = ParseJobRefs(text);
  if (!refs.ok()) return FieldError(name, refs.error());
  // An empty filter would mean every job.
  if (refs->empty()) return FieldError(name, Fail("it names no job"));
  return refs;
}

}  // namespace

std::string SlurmPath(std::string_view rest) {
  return fmt::format("/slurm/{}/{}", shapes::kVersion, rest);
}

std::string SlurmdbPath(std::string_view rest) {
  return fmt::format("/slurmdb/{}/{}", shapes::kVersion, rest);
}

std::vector<WebRoute> ApiRoutes(const Gateway::Options& options) {
  std::vector<ApiEndpoint> endpoints;
  for (const std::vector<ApiEndpoint>& group :
       {JobEndpoints(), ClusterEndpoints(), AccountingEndpoints(), DirectoryEndpoints(),
        DirectoryChangeEndpoints(), EventEndpoints(), MonitoringEndpoints(options.open_metrics)}) {
    endpoints.insert(endpoints.end(), group.begin(), group.end());
  }
  std::erase_if(endpoints, [&](const ApiEndpoint& endpoint) {
    return (!options.serves_slurm && endpoint.path.starts_with("/slurm/")) ||
           (!options.serves_slurmdb && endpoint.path.starts_with("/slurmdb/"));
  });
  const Shared<std::string> document = Share(OpenApiDocument(endpoints));
  for (const char* path : {"/openapi", "/openapi.json", "/openapi/v3"}) {
    endpoints.push_back({.method = "GET", .path = path, .serve = [document](WebVisit& visit) {
                           visit.http.Respond(200, "application/json", *document);
                           return Status();
                         }});
  }
  std::vector<WebRoute> routes;
  routes.reserve(endpoints.size());
  for (ApiEndpoint& endpoint : endpoints) routes.push_back(RouteOf(std::move(endpoint)));
  return routes;
}

std::vector<std::string> ListParameter(const WebVisit& visit, std::string_view name) {
  std::vector<std::string> items;
  for (const auto& [key, value] : visit.http.head().query) {
    if (key != name) continue;
    for (std::string& item : SplitList(value)) items.push_back(std::move(item));
  }
  return items;
}

Result<bool> FlagParameter(const WebVisit& visit, std::string_view name) {
  const std::string_view text = visit.http.head().Parameter(name).value_or("false");
  const Result<bool> flag = text.empty() ? Result<bool>(true) : ParseBool(text);
  return flag.ok() ? flag : FieldError(name, flag.error());
}

Result<std::vector<JobRef>> JobsParameter(const WebVisit& visit, std::string_view name) {
  if (!visit.http.head().Parameter(name)) return std::vector<JobRef>();
  return ReadJobRefs(name, Join(ListParameter(visit, name), ","));
}

Result<std::vector<uint32_t>> ReadUsers(std::string_view name,
                                        const std::vector<std::string>& users) {
  std::vector<uint32_t> uids;
  for (const std::string& user : users) {
    const Result<uint32_t> uid = ParseUid(user);
    if (!uid.ok()) return FieldError(name, uid.error());
    uids.push_back(*uid);
  }
  return uids;
}

Result<std::vector<JobState>> ReadStates(std::string_view name,
                                         const std::vector<std::string>& states) {
  std::vector<JobState> read;
  for (const std::string& text : states) {
    const Result<std::optional<JobState>> state = ParseJobState(text);
    if (!state.ok()) return FieldError(name, state.error());
    if (*state) read.push_back(**state);
  }
  if (read.empty() && !states.empty())
    return FieldError(name, Fail("no job of Drover's is ever in such a state"));
  return read;
}

std::vector<QueryParameter> FilterParameters() {
  return {{"job_id", "Only these jobs. This and the following are comma-separated lists"},
          {"user", "Only the jobs of these users"},
          {"account", "Only the jobs of these accounts"},
          {"partition", "Only the jobs of these partitions"},
          {"name", "Only the jobs of these names"},
          {"state", "Only the jobs in these states"}};
}

Result<JobFilter> ReadJobFilter(const WebVisit& visit) {
  JobFilter filter{.partitions = ListParameter(visit, "partition"),
                   .names = ListParameter(visit, "name"),
                   .accounts = ListParameter(visit, "account")};
  ASSIGN_OR_RETURN(filter.jobs, JobsParameter(visit, "job_id"));
  ASSIGN_OR_RETURN(filter.users, ReadUsers("user", ListParameter(visit, "user")));
  ASSIGN_OR_RETURN(filter.states, ReadStates("state", ListParameter(visit, "state")));
  return filter;
}

std::vector<QueryParameter> ListingParameters() {
  return {{"update_time", "Seconds since 1970. All is sent, with a warning",
           QueryParameter::Kind::kValue},
          {"flags", "FUTURE adds nodes in that state. ALL, DETAIL, LOCAL and MIXED always hold"}};
}

Status CheckListingParameters(WebVisit& visit) {
  for (const std::string& flag : ListParameter(visit, "flags")) {
    if (!IsListed({"ALL", "DETAIL", "FUTURE", "LOCAL", "MIXED"}, ToUpper(flag)))
      return FieldError("flags",
                        Fail("{} is not ALL, DETAIL, FUTURE, LOCAL or MIXED", Quoted(flag)));
  }
  const Result<Time> since =
      ParseTimeField(visit.http.head().Parameter("update_time").value_or("0"));
  if (!since.ok()) return FieldError("update_time", since.error());
  // Reasons, priorities and loads change with no record of when, so "nothing new" could be wrong.
  if (IsSet(*since)) {
    visit.warnings.emplace_back(
        "All is sent, whatever update_time says; /drover/v1/events tells of changes");
  }
  return {};
}

bool HasListingFlag(const WebVisit& visit, std::string_view flag) {
  return std::ranges::count(ListParameter(visit, "flags"), flag, ToUpper) != 0;
}

Result<JobFilter> NamedJobs(const WebVisit& visit) {
  JobFilter filter;
  ASSIGN_OR_RETURN(filter.jobs, ReadJobRefs("job_id", visit.captures.at("job_id")));
  return filter;
}

Result<BodyValue> ReadJsonBody(WebVisit& visit) {
  if (ToLower(visit.http.head().Header("content-type").value_or("")).find("yaml") !=
      std::string::npos) {
    return Fail(ErrorCode::kUsage, "YAML is not supported; send JSON");
  }
  ASSIGN_OR_RETURN(const std::string text, visit.http.ReadBody());
  return ParseBody(text);
}

}  // namespace drover
