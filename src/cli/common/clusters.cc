#include "cli/common/clusters.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "config/slurmdbd_conf.h"
#include "wire/controllers.h"
#include "wire/locate.h"
#include "wire/sockets.h"
#include "wire/working_cluster.h"

namespace drover {
namespace {

Result<ClientConfig> LoadConfig() {
  ASSIGN_OR_RETURN(const std::string path, FindConfigFile());
  return LoadClientConfig(path);
}

// Guides have one add the cluster before they have one write slurm.conf.
Result<ClientConfig> ConfigOfLocalServer() {
  ASSIGN_OR_RETURN(const std::string path, FindServerConfigFile());
  ASSIGN_OR_RETURN(const ServerConfig server, LoadServerConfig(path));
  return ClientConfig{.path = path,
                      .slurm_user = server.slurm_user,
                      .message_timeout = server.message_timeout,
                      .auth = server.auth,
                      .accounting_host = "localhost",
                      .accounting_port = server.port};
}

bool ControllerIsHere(const ClientConfig& config) {
  return ConnectUnix(JoinPath(FindSocketFolder(config), kControllerSocket)).ok() ||
         (config.socket_folder.empty() && ConnectUnix(ServiceSocketPath(config.cluster_name)).ok());
}

Client ServerOf(ClientConfig config) {
  if (!config.accounting_munge_socket.empty())
    config.auth.munge_socket = config.accounting_munge_socket;
  return Client::ForAccounting(config);
}

bool NamesOnly(const std::vector<std::string>& names, const std::string& cluster) {
  return std::ranges::all_of(names, [&](const std::string& name) { return name == cluster; });
}

Result<std::vector<ClusterEntry>> Choose(Client& asked, const std::vector<std::string>& names) {
  ASSIGN_OR_RETURN(KnownClusters known, asked.Call(ListClusters()));
  for (const std::string& name : names) {
    if (name != "all" && std::ranges::count(known.clusters, name, &ClusterEntry::name) == 0) {
      return Fail(
          "No cluster {0} known by database.\n{0} can't be reached now, or it is an invalid entry "
          "for --cluster.  Use 'sacctmgr list clusters' to see available clusters.",
          Quoted(name));
    }
  }
  if (std::ranges::count(names, "all") == 0) {
    std::erase_if(known.clusters, [&](const ClusterEntry& cluster) {
      return std::ranges::count(names, cluster.name) == 0;
    });
  }
  return std::move(known.clusters);
}

}  // namespace

Result<Client> OpenAccounting() {
  Result<ClientConfig> config = LoadConfig();
  if (!config.ok()) {
    if (config.error().code != ErrorCode::kNotFound) return config.error();
    const Result<ClientConfig> local = ConfigOfLocalServer();
    if (!local.ok()) return config.error();
    return ServerOf(*local);
  }
  if (!config->uses_accounting_server) return Client(*std::move(config));
  // `drover up` keeps the accounts itself, whatever the file says.
  if (ControllerIsHere(*config)) {
    Client controller(*config);
    controller.SetPatience(config->message_timeout);
    const Result<ServerInfo> server = controller.Call(ControlServer());
    controller.SetPatience(std::nullopt);
    if (server.ok() && server->host.empty()) return controller;
  }
  return ServerOf(*std::move(config));
}

Result<std::vector<std::string>> ClustersOfStore(Client& store, std::string_view list) {
  const std::vector<std::string> wanted = SplitList(ToLower(list));
  if (NamesOnly(wanted, store.cluster_name())) return std::vector{store.cluster_name()};
  ASSIGN_OR_RETURN(const std::vector<ClusterEntry> clusters, Choose(store, wanted));
  std::vector<std::string> names;
  names.reserve(clusters.size());
  for (const ClusterEntry& cluster : clusters) names.push_back(cluster.name);
  return names;
}

Result<std::vector<Client>> OpenClusters(std::string_view list) {
  ASSIGN_OR_RETURN(ClientConfig config, LoadConfig());
  const std::vector<std::string> wanted = SplitList(ToLower(list));
  std::vector<Client> clients;
  if (NamesOnly(wanted, config.cluster_name)) {
    ASSIGN_OR_RETURN(Client client, wanted.empty() ? WorkingClient(std::move(config))
                                                   : Result<Client>(Client(std::move(config))));
    clients.push_back(std::move(client));
    return clients;
  }
  Client asked = config.uses_accounting_server && !ControllerIsHere(config) ? ServerOf(config)
                                                                            : Client(config);
  ASSIGN_OR_RETURN(const std::vector<ClusterEntry> clusters, Choose(asked, wanted));
  for (const ClusterEntry& cluster : clusters) {
    const ClusterContact& contact = cluster.contact;
    if (!contact.host.empty() || cluster.name == config.cluster_name) {
      clients.push_back(ClientFor(config, cluster.name, ControllersOf(contact)));
    } else if (std::ranges::count(wanted, cluster.name) != 0) {
      return Fail("Slurmctld on {} hasn't registered yet.", Quoted(cluster.name));
    }
  }
  if (clients.empty()) return Fail("No clusters can be reached now: none has registered yet");
  return clients;
}

Result<Client> OpenCluster(std::string_view list) {
  ASSIGN_OR_RETURN(std::vector<Client> clients, OpenClusters(list));
  if (clients.size() > 1) return Fail("Only one cluster can be used at a time with this command");
  return std::move(clients.front());
}

}  // namespace drover
