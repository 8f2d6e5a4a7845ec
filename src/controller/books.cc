#include "controller/books.h"

#include "base/log.h"
#include "model/scheduling_config.h"

namespace drover {

Result<std::unique_ptr<Books>> Books::Open(const ClusterConfig& config,
                                           const Controller::Surroundings& surroundings) {
  if (!config.accounting.uses_server) return OpenOwnBooks(config, surroundings);
  if (surroundings.dial_server) return OpenServerLink(config, surroundings);
  LogInfo("`drover up` keeps accounts and history in StateSaveLocation, not with slurmdbd");
  return OpenOwnBooks(config, surroundings);
}

bool Books::Serves(const Request& request) {
  return std::visit(
      []<class T>(const T&) {
        return std::is_same_v<T, ListHistory> || std::is_same_v<T, ReportUsage> ||
               std::is_same_v<T, ListEvents> || std::is_same_v<T, ImportJobs> ||
               std::is_same_v<T, ListDirectory> || std::is_same_v<T, ChangeDirectory> ||
               std::is_same_v<T, ListClusters> || std::is_same_v<T, ControlServer>;
      },
      request);
}

Books::Books(const AccountingConfig& config) : first_(config) { stored_.Adopt(config); }

Status Books::Reconfigure(const ClusterConfig& fresh) {
  if (fresh.accounting.uses_server != first_.uses_server ||
      fresh.accounting.munge_socket != first_.munge_socket) {
    return Fail(
        "AccountingStorageType and AccountingStoragePass change only with a restart of slurmctld");
  }
  stored_.Adopt(fresh.accounting);
  return {};
}

Status Books::Record(const HistoryChanges& changes) {
  RETURN_IF_ERROR(stored_.RecordIn(sink(), changes));
  OnRecorded();
  return {};
}

ClusterContact ContactOf(const ClusterConfig& config, uint32_t index) {
  ClusterContact contact = {
      config.controller_address.empty() ? config.controller_host : config.controller_address,
      config.controller_port, kProtocolVersion, config.tracked_gres, config.gres_types};
  if (index != 0) contact.host = config.failover.hosts[index].address;
  for (const std::string& address : LeaderAddresses(config.failover)) {
    if (address != contact.host) contact.others.push_back({address, config.controller_port});
  }
  for (const LicenseCount& license : config.scheduling->licenses)
    contact.licenses.push_back(license.name);
  return contact;
}

}  // namespace drover
