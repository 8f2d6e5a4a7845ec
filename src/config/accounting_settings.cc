#include "config/accounting_settings.h"

#include "base/text.h"
#include "config/cluster_values.h"

namespace drover {

// The default is only shown, for tools that look whether there is any accounting.
Status SetStorageType(ClusterDraft& draft, std::string_view value, Remarks& remarks) {
  if (!draft.value_is_stated) return {};
  const std::string name = PluginName("accounting_storage", value);
  draft.config.accounting.uses_server = name == "accounting_storage/slurmdbd";
  if (name == "accounting_storage/mysql") {
    remarks.emplace_back(
        "AccountingStorageType=accounting_storage/mysql is read as none: the controller keeps "
        "accounts and history itself; only slurmdbd writes to a database server");
  } else if (name == "accounting_storage/filetxt") {
    remarks.emplace_back(
        "AccountingStorageType=accounting_storage/filetxt is read as none: sacct has the history "
        "from the controller's database; for a text file too, set JobCompType=jobcomp/filetxt");
  } else if (!ListHas("accounting_storage/slurmdbd,accounting_storage/none", name)) {
    return Fail("{} is not valid; use accounting_storage/slurmdbd or accounting_storage/none",
                Quoted(value));
  }
  return {};
}

Status SetStorageHost(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  draft.config.accounting.host = value;
  return {};
}

Status SetStoragePort(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(draft.config.accounting.port, ParsePort(value));
  return {};
}

Status SetStoragePass(ClusterDraft& draft, std::string_view value, Remarks& remarks) {
  if (value.starts_with('/')) {
    draft.config.accounting.munge_socket = value;
  } else {
    remarks.harmless.emplace_back(
        "AccountingStoragePass is not the path of a MUNGE socket, so it is not used; the "
        "database's password belongs in slurmdbd.conf, which users can't read");
  }
  return {};
}

}  // namespace drover
