#include "operator/storage.h"

namespace drover::kube {

StateStorage ChooseStorage(const ClusterSpec& spec, const StorageFacts& facts) {
  const Json& stated = At(spec.stated, {"slurmctld", "storage"});
  if (stated.contains("claimName"))
    return {StateStorage::Kind::kGivenClaim, TextAt(stated, {"claimName"})};
  const bool chose_claim = facts.recorded.is_null() ? facts.has_default_class || facts.has_own_claim
                                                    : !facts.recorded.contains("hostPath");
  const bool wants_claim = stated.contains("storageClassName") || stated.contains("size");
  if (wants_claim || (chose_claim && !stated.contains("hostPath")))
    return {StateStorage::Kind::kNewClaim, OwnClaimName(spec)};
  StateStorage storage = {StateStorage::Kind::kHostPath, TextAt(stated, {"hostPath"})};
  if (storage.location.empty()) storage.location = "/var/lib/drover/" + spec.space;
  if (spec.controllers > 1) return storage;  // Their queue is in etcd.
  storage.host = TextAt(facts.recorded, {"host"});
  if (storage.host.empty()) storage.host = facts.controller_host;
  return storage;
}

Json StorageRecord(const StateStorage& storage) {
  Json record;
  record[storage.kind == StateStorage::Kind::kHostPath ? "hostPath" : "claimName"] =
      storage.location;
  SetUnlessEmpty(record, "host", storage.host);
  return record;
}

std::string OwnClaimName(const ClusterSpec& spec) {
  return "drover-state-" + spec.ControllerName(0);
}

}  // namespace drover::kube
