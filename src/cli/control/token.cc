#include "cli/control/token.h"

#include "cli/control/update.h"
#include "cli/query/report.h"

namespace drover {

Status PrintToken(Session& session, Words words) {
  IssueToken request;
  for (const std::string& word : words) {
    const Assignment given = ParseAssignment(word);
    const bool sets = given.kind == Assignment::Kind::kSet && !given.value.empty();
    if (sets && Abbreviates(given.key, "username", 1)) {
      request.user = given.value;
    } else if (!sets || !Abbreviates(given.key, "lifespan", 1)) {
      return Fail("Invalid option: {}; give username=NAME or lifespan=SECONDS", Printable(word));
    } else if (EqualsIgnoreCase(given.value, "infinite") ||
               EqualsIgnoreCase(given.value, "unlimited")) {
      request.lifespan = kUnlimited;
    } else {
      const Result<int64_t> seconds = ParseSigned(given.value, 1, INT32_MAX);
      if (!seconds.ok()) return Fail("Invalid lifespan: {}", seconds.error().message);
      request.lifespan = std::chrono::seconds(*seconds);
    }
  }
  RETURN_IF_ERROR(Connect(session));
  const Result<IssuedToken> issued = session.client->Call(std::move(request));
  if (!issued.ok()) return Fail("scontrol: error: {}", issued.error().message);
  Print(fmt::format("SLURM_JWT={}\n", issued->token));
  return {};
}

}  // namespace drover
