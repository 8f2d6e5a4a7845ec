#include "gateway/response.h"

#include <utility>

namespace drover {

ApiDocument::ApiDocument(WebVisit& visit, int status, HttpPairs headers)
    : visit_(visit),
      status_(status),
      headers_(std::move(headers)),
      json_([this](std::string_view bytes) { return Send(bytes); },
            {.indented = visit.indents_json}) {
  const HttpHead& head = visit.http.head();
  const bool accounting = head.path.starts_with("/slurmdb/");
  envelope_ = {.plugin_type = accounting ? "openapi/slurmdbd" : "openapi/slurmctld",
               .plugin_name = accounting ? "Slurm OpenAPI slurmdbd" : "Slurm OpenAPI slurmctld",
               .source = head.peer,
               .user = visit.caller.owner.user,
               .group = visit.caller.owner.group,
               .cluster = visit.caller.cluster_name};
  for (const std::string& warning : visit.warnings) Warn(warning);
  headers_.emplace_back("Cache-Control", "no-store");
  shapes::BeginDocument(out_);
}

Status ApiDocument::Send(std::string_view bytes) {
  if (!visit_.http.begun()) visit_.http.Begin(status_, "application/json", headers_);
  return visit_.http.Write(bytes);
}

void ApiDocument::Warn(std::string description) {
  envelope_.warnings.push_back({std::move(description), visit_.http.head().path});
}

void ApiDocument::AddError(const Error& error) {
  envelope_.errors.push_back(shapes::NoticeOf(error, visit_.http.head().path));
}

Status ApiDocument::Finish() {
  shapes::EndDocument(out_, envelope_);
  return json_.Finish();
}

Status SendDocument(WebVisit& visit, const std::function<void(shapes::ShapeWriter&)>& members) {
  ApiDocument document(visit);
  members(document.out());
  return document.Finish();
}

int HttpStatusOf(const Error& error) {
  if (error.message.starts_with("Authentication failure")) return 401;
  if (error.message.starts_with("Access/permission denied")) return 403;
  switch (error.code) {
    case ErrorCode::kUsage:
      return 400;
    case ErrorCode::kDenied:
      return 403;
    case ErrorCode::kNotFound:
    case ErrorCode::kNoSuchJob:
      return 404;
    case ErrorCode::kJobFinished:
    case ErrorCode::kJobPending:
      return 409;
    case ErrorCode::kUnauthenticated:
      return 502;
    case ErrorCode::kBusy:
    case ErrorCode::kUnreachable:
    case ErrorCode::kInterrupted:
      return 503;
    case ErrorCode::kTimedOut:
      return 504;
    default:
      return 422;
  }
}

void SendError(WebVisit& visit, const Error& error, int status, HttpPairs headers) {
  if (visit.http.begun()) {
    // With kInterrupted, the server has refused the request or has lost its reader already.
    if (error.code != ErrorCode::kInterrupted) visit.http.Abort();
    return;
  }
  if (status == 401) headers.emplace_back("WWW-Authenticate", "Bearer");
  ApiDocument document(visit, status, std::move(headers));
  document.AddError(status == 401 ? Error{ErrorCode::kUnauthenticated, error.message} : error);
  static_cast<void>(document.Finish());
}

}  // namespace drover
