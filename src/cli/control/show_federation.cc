// scontrol show federation.

#include <algorithm>

#include "base/text.h"
#include "cli/control/show.h"
#include "cli/query/report.h"
#include "wire/sockets.h"

namespace drover {

Status ShowFederation(Session& session, const std::string& name) {
  ASSIGN_OR_RETURN(FederationInfo info,
                   Ask(session, "slurm_load_federation error", GetFederation()));
  if (!name.empty() && (info.members.empty() ||
                        !EqualsIgnoreCase(name, info.members[0].cluster.membership.federation)))
    return Fail("This cluster is in no federation {}", Quoted(name));
  if (info.members.empty()) return {};
  std::ranges::stable_partition(info.members, &MemberRow::self);
  Print(fmt::format("Federation: {}\n", Printable(info.members[0].cluster.membership.federation)));
  const auto word = [](bool yes) { return yes ? "Yes" : "No"; };
  for (const MemberRow& member : info.members) {
    const ClusterEntry& cluster = member.cluster;
    const Result<std::string> address = ResolveAddress(cluster.contact.host);
    std::string line = fmt::format("{:<12}{}:{}:{} ID:{} FedState:{} Features:{}",
                                   member.self ? "Self:" : "Sibling:", cluster.name,
                                   address.ok() ? *address : cluster.contact.host,
                                   cluster.contact.port, cluster.membership.id,
                                   NameOf(cluster.membership.state), Join(cluster.features, ","));
    if (!member.self) {
      line += fmt::format(" PersistConnSend/Recv:{}/{} Synced:{}", word(member.sends),
                          word(member.receives), word(member.synced));
    }
    Print(Printable(line) + '\n');
  }
  return {};
}

}  // namespace drover
