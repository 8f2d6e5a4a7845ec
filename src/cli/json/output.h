// --json: the option, and one document on standard output.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/common/command.h"
#include "shapes/document.h"

namespace drover {

inline constexpr OptionSpec kJsonOption = {"json", 0, "[PARSER]",
                                           "print JSON, as Slurm's data parser v0.0.43 does"};
inline constexpr OptionSpec kYamlOption = {
    "yaml", 0, "[PARSER]", "use --json, which YAML readers take too", "", Support::kRefused};

// Fails unless the value of --json names v0.0.43. For "list", prints that and ends the process.
Status CheckJsonParser(std::string_view parser);

template <class Settings>
Status SetJson(Settings& settings, std::string_view parser) {
  settings.json = true;
  return CheckJsonParser(parser);
}

// What a document says of the command that made it. It has a warning for each option among the
// arguments that only shapes text: those that `text_options` has the long names of.
shapes::Envelope EnvelopeOf(const Command& command, const Arguments& arguments,
                            std::string_view text_options);

// A long document is indented only on a terminal, unless SLURM_JSON says pretty or compact.
enum class JsonLength : uint8_t { kShort, kLong };

// `write_members` must close what it has opened, also when it fails. Its error is listed in the
// document, and returned.
Status PrintJson(shapes::Envelope envelope, std::string_view cluster, JsonLength length,
                 const std::function<Status(shapes::ShapeWriter&)>& write_members);

}  // namespace drover
