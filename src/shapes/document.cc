#include "shapes/document.h"

#include <array>

#include "base/text.h"
#include "base/version.h"

namespace drover::shapes {
namespace {

struct SlurmError {
  int32_t number = 0;
  std::string_view phrase;
};

constexpr SlurmError kUnspecifiedError = {-1, "Unspecified error"};
constexpr SlurmError kAccessDenied = {2002, "Access/permission denied"};
constexpr SlurmError kInvalidJob = {2017, "Invalid job id specified"};
constexpr SlurmError kAlreadyDone = {2021, "Job/step already completing or completed"};
constexpr SlurmError kNoContact = {1800, "Unable to contact slurm controller (connect failure)"};
constexpr SlurmError kSocketTimeout = {5004, "Socket timed out on send/recv operation"};
constexpr SlurmError kAuthentication = {1007, "Protocol authentication error"};

// Those that have no ErrorCode of their own, and are known by their words.
constexpr auto kPhrasedErrors = std::to_array<SlurmError>({
    kAccessDenied,
    kInvalidJob,
    {2000, "Invalid partition name specified"},
    {2010, "Invalid user id"},
    {2014, "Requested node configuration is not available"},
    {2018, "Invalid node name specified"},
    {2038, "Job dependency problem"},
    {2045, "Invalid account or account/partition combination specified"},
    {2051, "Requested time limit is invalid (missing or exceeds some limit)"},
    {2053, "Requested reservation is invalid"},
    {2066, "Invalid qos specification"},
    {2072, "Invalid generic resource (gres) specification"},
});

SlurmError SlurmErrorOf(const Error& error) {
  for (const SlurmError& known : kPhrasedErrors) {
    if (error.message.starts_with(known.phrase)) return known;
  }
  switch (error.code) {
    case ErrorCode::kDenied:
      return kAccessDenied;
    case ErrorCode::kNoSuchJob:
      return kInvalidJob;
    case ErrorCode::kJobFinished:
      return kAlreadyDone;
    case ErrorCode::kUnreachable:
      return kNoContact;
    case ErrorCode::kTimedOut:
      return kSocketTimeout;
    case ErrorCode::kUnauthenticated:
      return kAuthentication;
    default:
      return kUnspecifiedError;
  }
}

void WriteMeta(ShapeWriter& out, const Envelope& envelope) {
  out.Object("plugin", [&] {
    out.Text("type", envelope.plugin_type);
    out.Text("name", envelope.plugin_name);
    out.Text("data_parser", fmt::format("data_parser/{}", kVersion));
    // Drover always keeps accounts, and this is how tools learn that a cluster does.
    out.Text("accounting_storage", "accounting_storage/slurmdbd");
  });
  out.Object("client", [&] {
    out.Text("source", envelope.source);
    out.Text("user", envelope.user);
    out.Text("group", envelope.group);
  });
  out.Texts("command", envelope.command);
  out.Object("slurm", [&] {
    out.Object("version", [&] {
      const std::vector<std::string> numbers = Split(kSlurmVersion, '.');
      out.Text("major", numbers[0]);
      out.Text("micro", numbers[2]);
      out.Text("minor", numbers[1]);
    });
    out.Text("release", kSlurmVersion);
    out.Text("cluster", envelope.cluster);
  });
}

}  // namespace

Notice NoticeOf(const Error& error, std::string_view source) {
  const SlurmError known = SlurmErrorOf(error);
  return {error.message, std::string(source), known.number, std::string(known.phrase)};
}

void BeginDocument(ShapeWriter& out) { out.BeginObject(ShapeWriter::kItem); }

void EndDocument(ShapeWriter& out, const Envelope& envelope) {
  out.Object("meta", [&] { WriteMeta(out, envelope); });
  out.List("errors", envelope.errors, [&](const Notice& error) {
    out.Text("description", error.description);
    out.Integer("error_number", error.error_number);
    out.Text("error", error.error);
    out.Text("source", error.source);
  });
  out.List("warnings", envelope.warnings, [&](const Notice& warning) {
    out.Text("description", warning.description);
    out.Text("source", warning.source);
  });
  out.EndObject();
}

}  // namespace drover::shapes
