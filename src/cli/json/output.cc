#include "cli/json/output.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/files.h"
#include "base/text.h"
#include "base/users.h"
#include "cli/json/spooler.h"

namespace drover {
namespace {

constexpr size_t kJsonChunkBytes = size_t{256} << 10;

Result<bool> IsIndented(JsonLength length) {
  const char* setting = std::getenv("SLURM_JSON");
  if (setting == nullptr || *setting == '\0')
    return length == JsonLength::kShort || isatty(STDOUT_FILENO) != 0;
  if (EqualsIgnoreCase(setting, "pretty")) return true;
  if (EqualsIgnoreCase(setting, "compact")) return false;
  return Fail("SLURM_JSON: {} is neither pretty nor compact", Quoted(setting));
}

}  // namespace

Status CheckJsonParser(std::string_view parser) {
  constexpr std::string_view kPrefix = "data_parser/";
  if (parser == "list")
    std::_Exit(WriteAll(STDOUT_FILENO, fmt::format("{}\n", shapes::kVersion)).ok() ? 0 : 1);
  const std::string_view version = parser.substr(parser.starts_with(kPrefix) ? kPrefix.size() : 0);
  if (parser.empty() || version == "latest" || version == shapes::kVersion) return {};
  return Fail("the data parser {} is not supported: only {} is, without flags", Quoted(parser),
              shapes::kVersion);
}

shapes::Envelope EnvelopeOf(const Command& command, const Arguments& arguments,
                            std::string_view text_options) {
  const char* terminal = ttyname(STDIN_FILENO);
  shapes::Envelope envelope{.source = terminal == nullptr ? "" : terminal,
                            .user = UserName(getuid()),
                            .group = GroupName(getgid()),
                            .command = {std::string(command.name)}};
  envelope.command.insert(envelope.command.end(), arguments.begin(), arguments.end());
  const Result<ParsedArguments> typed =
      ParseArguments(command, arguments, Operands::kMixWithOptions);
  if (!typed.ok()) return envelope;
  for (const ParsedArguments::Use& use : typed->uses) {
    if (!IsListed(SplitList(text_options), std::string_view(use.origin).substr(2))) continue;
    envelope.warnings.push_back(
        {fmt::format("{} has no effect with --json", use.origin), std::string(command.name)});
  }
  return envelope;
}

Status PrintJson(shapes::Envelope envelope, std::string_view cluster, JsonLength length,
                 const std::function<Status(shapes::ShapeWriter&)>& write_members) {
  ASSIGN_OR_RETURN(const bool indented, IsIndented(length));
  static_cast<void>(std::fflush(stdout));
  Spooler spooler(STDOUT_FILENO);
  JsonWriter json([&](std::string_view bytes) { return spooler.Write(bytes); },
                  {indented, kJsonChunkBytes});
  shapes::ShapeWriter out(json);
  shapes::BeginDocument(out);
  Status outcome = write_members(out);
  envelope.cluster = cluster;
  if (!outcome.ok())
    envelope.errors.push_back(shapes::NoticeOf(outcome.error(), envelope.command.front()));
  shapes::EndDocument(out, envelope);
  Status written = json.Finish();
  if (written.ok()) written = spooler.Finish();
  if (!written.ok()) return Fail("cannot write to standard output: {}", written.error().message);
  return outcome;
}

}  // namespace drover
