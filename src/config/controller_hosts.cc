#include "config/controller_hosts.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "config/setting_table.h"

namespace drover {
namespace {

constexpr size_t kMaxControllers = 8;

}  // namespace

Status AddControllerHosts(std::string_view value, std::vector<ControllerHost>& hosts) {
  const std::vector<std::string> items = SplitList(value);
  if (items.empty()) return Fail("no host is named; name the one that runs slurmctld");
  for (const std::string& item : items) {
    const size_t open = item.find('(');
    ControllerHost host{item.substr(0, open), item};
    RETURN_IF_ERROR(CheckName(host.name));
    if (open != std::string::npos) {
      if (!item.ends_with(')') || item.size() < open + 3)
        return Fail("{} is not valid; use HOST or HOST(ADDRESS)", Quoted(item));
      host.address = item.substr(open + 1, item.size() - open - 2);
    }
    const auto earlier = std::ranges::find(hosts, host.name, &ControllerHost::name);
    if (earlier != hosts.end()) {
      // Sites write ControlMachine beside SlurmctldHost, often only one of them with the address.
      if (earlier->address == earlier->name) earlier->address = host.address;
      if (open == std::string::npos || *earlier == host) continue;
      return Fail("{} has the address {} already; give it one", host.name, earlier->address);
    }
    if (std::ranges::count(hosts, host.address, &ControllerHost::address) != 0) {
      return Fail("two controllers have the address {}; each needs a host of its own",
                  Printable(host.address));
    }
    if (hosts.size() == kMaxControllers)
      return Fail("a cluster has at most {} controllers; leave out {}", kMaxControllers, host.name);
    hosts.push_back(std::move(host));
  }
  return {};
}

std::vector<ControllerHost> MergeControllerLines(const ControllerLines& lines) {
  std::vector<ControllerHost> hosts = lines.hosts;
  if (hosts.empty()) return hosts;
  if (!lines.primary_address.empty()) hosts.front().address = lines.primary_address;
  const ControllerHost& backup = lines.backup;
  if (!backup.name.empty() && std::ranges::count(hosts, backup.name, &ControllerHost::name) == 0)
    hosts.push_back({backup.name, backup.address.empty() ? backup.name : backup.address});
  return hosts;
}

}  // namespace drover
