// What every document of Slurm's data parser v0.0.43 has around its own members:
//
//   ShapeWriter out(json);
//   BeginDocument(out);
//   WritePings(out, pings);  // Or another of this folder's shapes.
//   EndDocument(out, envelope);
//   return json.Finish();
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "shapes/shape_writer.h"

namespace drover::shapes {

inline constexpr std::string_view kVersion = "v0.0.43";

// An item of "errors", or of "warnings", which have only the first two members.
struct Notice {
  std::string description;
  std::string source;
  int32_t error_number = 0;
  std::string error;
};

// With Slurm's number and phrase for the error, as far as it has one.
Notice NoticeOf(const Error& error, std::string_view source);

struct Envelope {
  std::string plugin_type;  // "openapi/slurmctld", and empty for a command, as is the next.
  std::string plugin_name;
  std::string source;  // The client's address or terminal.
  std::string user;
  std::string group;
  std::vector<std::string> command;
  std::string cluster;
  std::vector<Notice> errors;
  std::vector<Notice> warnings;
};

void BeginDocument(ShapeWriter& out);
// Writes "meta", "errors" and "warnings". They come last, so a listing that breaks off can say so.
void EndDocument(ShapeWriter& out, const Envelope& envelope);

}  // namespace drover::shapes
