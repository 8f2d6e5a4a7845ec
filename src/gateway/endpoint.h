// The operations of the API. Their table routes requests, and makes the OpenAPI document.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "gateway/gateway.h"
#include "gateway/request_body.h"
#include "gateway/visit.h"
#include "shapes/schema.h"

namespace drover {

// Only a flag may be empty, since a script's unset variable must not widen a filter.
struct QueryParameter {
  enum class Kind : uint8_t {
    kList,  // Comma-separated. It may be given several times.
    kValue,
    kFlag,
  };

  std::string_view name;
  std::string_view help;
  Kind kind = Kind::kList;
};

struct ApiEndpoint {
  using Members = std::function<void(shapes::ShapeWriter& out)>;

  std::string_view method;
  std::string path;
  std::string_view operation;  // The end of its operationId.
  std::string_view summary;
  std::function<Status(WebVisit& visit)> serve;
  // The answer is one of Slurm's documents, of this kind or with these members...
  shapes::DocumentKind kind = shapes::DocumentKind::kEmpty;
  Members members;
  std::string_view other_type;             // ...unless it has this content type.
  std::vector<QueryParameter> parameters;  // Any other is refused.
  std::vector<FieldSpec> body;
  std::function<void(JsonWriter& json)>
      write_body_schema;  // For a body that `body` can't describe.
  WebRoute::Access access = WebRoute::Access::kToken;
};

std::string SlurmPath(std::string_view rest);
std::string SlurmdbPath(std::string_view rest);

std::vector<ApiEndpoint> JobEndpoints();
std::vector<ApiEndpoint> ClusterEndpoints();
std::vector<ApiEndpoint> AccountingEndpoints();
std::vector<ApiEndpoint> DirectoryEndpoints();
std::vector<ApiEndpoint> DirectoryChangeEndpoints();
std::vector<ApiEndpoint> EventEndpoints();
std::vector<ApiEndpoint> MonitoringEndpoints(bool open_metrics);

// Those above, and the OpenAPI document that describes them.
std::vector<WebRoute> ApiRoutes(const Gateway::Options& options);

// The items of all parameters of that name, each of which is a comma-separated list.
std::vector<std::string> ListParameter(const WebVisit& visit, std::string_view name);
// False if it is absent, and true if it is empty.
Result<bool> FlagParameter(const WebVisit& visit, std::string_view name);
Result<std::vector<JobRef>> JobsParameter(const WebVisit& visit, std::string_view name);
Result<std::vector<uint32_t>> ReadUsers(std::string_view name,
                                        const std::vector<std::string>& users);
Result<std::vector<JobState>> ReadStates(std::string_view name,
                                         const std::vector<std::string>& states);
// Of the parameters that FilterParameters() lists.
Result<JobFilter> ReadJobFilter(const WebVisit& visit);
std::vector<QueryParameter> FilterParameters();
// Slurm's `update_time` and `flags`, which its listings of jobs, nodes and so on take.
std::vector<QueryParameter> ListingParameters();
Status CheckListingParameters(WebVisit& visit);
bool HasListingFlag(const WebVisit& visit, std::string_view flag);
// The path's {job_id}.
Result<JobFilter> NamedJobs(const WebVisit& visit);
Result<BodyValue> ReadJsonBody(WebVisit& visit);

}  // namespace drover
