#include "gateway/openapi.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/version.h"
#include "gateway/job_description.h"
#include "shapes/document.h"

namespace drover {
namespace {

constexpr std::string_view kDescriptionSchema = "v0.0.43_job_desc_msg";
constexpr std::string_view kErrorSchema = "v0.0.43_openapi_resp";

// "slurm", "slurmdb" or "drover".
std::string TagOf(const ApiEndpoint& endpoint) {
  return endpoint.path.starts_with("/slurm") ? Split(endpoint.path, '/')[1] : "drover";
}

// Spelled as Slurm's are, since generated clients name their methods after them.
std::string OperationIdOf(const ApiEndpoint& endpoint) {
  std::string version(endpoint.path.starts_with("/slurm") ? shapes::kVersion : "v1");
  std::erase(version, '.');
  return fmt::format("{}_{}_{}", TagOf(endpoint), version, endpoint.operation);
}

void WriteParameter(JsonWriter& json, std::string_view name, bool in_path, std::string_view help) {
  json.BeginObject();
  json.Key("name").String(name);
  json.Key("in").String(in_path ? "path" : "query");
  json.Key("required").Bool(in_path);
  if (!help.empty()) json.Key("description").String(help);
  json.Key("schema").Literal(R"({"type":"string"})");
  json.EndObject();
}

void WriteContent(JsonWriter& json, std::string_view type, const std::function<void()>& schema) {
  json.Key("content").BeginObject();
  json.Key(type).BeginObject();
  json.Key("schema");
  schema();
  json.EndObject();
  json.EndObject();
}

void WriteResponses(JsonWriter& json, const ApiEndpoint& endpoint) {
  json.Key("responses").BeginObject();
  json.Key("200").BeginObject();
  json.Key("description").String("Success");
  if (!endpoint.other_type.empty()) {
    WriteContent(json, endpoint.other_type, [&] { json.Literal(R"({"type":"string"})"); });
  } else {
    WriteContent(json, "application/json", [&] {
      endpoint.members ? shapes::WriteSchema(json, endpoint.members)
                       : shapes::WriteSchema(json, endpoint.kind);
    });
  }
  json.EndObject();
  json.Key("default").BeginObject();
  json.Key("description").String("Failure, with the cause in errors");
  WriteContent(json, "application/json", [&] {
    json.Literal(fmt::format(R"({{"$ref":"#/components/schemas/{}"}})", kErrorSchema));
  });
  json.EndObject();
  json.EndObject();
}

void WriteOperation(JsonWriter& json, const ApiEndpoint& endpoint) {
  json.Key(ToLower(endpoint.method)).BeginObject();
  json.Key("tags").Literal(fmt::format(R"(["{}"])", TagOf(endpoint)));
  json.Key("operationId").String(OperationIdOf(endpoint));
  json.Key("summary").String(endpoint.summary);
  if (endpoint.access == WebRoute::Access::kOpen) json.Key("security").Literal("[]");
  json.Key("parameters").BeginArray();
  for (const std::string& part : Split(endpoint.path, '/')) {
    if (part.starts_with('{')) WriteParameter(json, part.substr(1, part.size() - 2), true, {});
  }
  for (const QueryParameter& parameter : endpoint.parameters)
    WriteParameter(json, parameter.name, false, parameter.help);
  json.EndArray();
  if (!endpoint.body.empty() || endpoint.write_body_schema) {
    json.Key("requestBody").BeginObject();
    json.Key("required").Bool(true);
    WriteContent(json, "application/json", [&] {
      endpoint.write_body_schema ? endpoint.write_body_schema(json)
                                 : WriteFieldsSchema(json, endpoint.body, kDescriptionSchema);
    });
    json.EndObject();
  }
  WriteResponses(json, endpoint);
  json.EndObject();
}

void WriteComponents(JsonWriter& json) {
  json.Key("security").Literal(R"([{"bearerAuth":[]},{"token":[]},{"user":[],"token":[]}])");
  json.Key("components").BeginObject();
  json.Key("securitySchemes")
      .Literal(R"({"bearerAuth":{"type":"http","scheme":"bearer","bearerFormat":"JWT"},)"
               R"("token":{"type":"apiKey","in":"header","name":"X-SLURM-USER-TOKEN"},)"
               R"("user":{"type":"apiKey","in":"header","name":"X-SLURM-USER-NAME"}})");
  json.Key("schemas").BeginObject();
  WriteFieldsSchema(json.Key(kDescriptionSchema), JobDescriptionFields());
  shapes::WriteSchema(json.Key(kErrorSchema), shapes::DocumentKind::kEmpty);
  json.EndObject();
  json.EndObject();
}

}  // namespace

std::string OpenApiDocument(std::span<const ApiEndpoint> endpoints) {
  std::map<std::string_view, std::vector<const ApiEndpoint*>> paths;
  for (const ApiEndpoint& endpoint : endpoints) paths[endpoint.path].push_back(&endpoint);
  std::string document;
  JsonWriter json(
      [&](std::string_view text) {
        document += text;
        return Status();
      },
      {.indented = false});
  json.BeginObject();
  json.Key("openapi").String("3.0.3");
  json.Key("info").BeginObject();
  json.Key("title").String("Slurm REST API");
  json.Key("description").String(fmt::format("As served by Drover {}", DroverVersion()));
  json.Key("version").String(fmt::format("Slurm-{}", kSlurmVersion));
  json.EndObject();
  json.Key("servers").Literal(R"([{"url":"/"}])");
  json.Key("paths").BeginObject();
  for (const auto& [path, operations] : paths) {
    json.Key(path).BeginObject();
    for (const ApiEndpoint* endpoint : operations) WriteOperation(json, *endpoint);
    json.EndObject();
  }
  json.EndObject();
  WriteComponents(json);
  json.EndObject();
  CHECK(json.Finish().ok());
  return document;
}

}  // namespace drover
