#include "operator/lease.h"

namespace drover::kube {

Status LeaderLease::Contend(Duration now) {
  const Result<Json> found = api_.Get(PathOf(kLeases, space_, name_));
  if (!found.ok() && found.error().code != ErrorCode::kNotFound) return found.error();
  Json lease = found.ok() ? *found : NewObject(kLeases, space_, name_);
  Json& spec = lease["spec"];
  if (spec != seen_) {
    seen_ = spec;
    seen_at_ = now;
  }
  const std::string holder = TextAt(spec, {"holderIdentity"});
  const std::string stamp = Timestamp(WallClockNow(), /*fine=*/true);
  if (holder != identity_) {
    leads_until_ = {};
    const std::chrono::seconds duration(NumberAt(spec, {"leaseDurationSeconds"}));
    if (!holder.empty() && now < seen_at_ + duration) return {};
    spec["leaseTransitions"] = NumberAt(spec, {"leaseTransitions"}, -1) + 1;
    spec["holderIdentity"] = identity_;
    spec["acquireTime"] = stamp;
  }
  spec["renewTime"] = stamp;
  spec["leaseDurationSeconds"] = kDuration / std::chrono::seconds(1);
  const Result<Json> written =
      found.ok() ? api_.Replace(kLeases, lease) : api_.Create(kLeases, lease);
  if (!written.ok()) return written.error().code == ErrorCode::kBusy ? Status() : written.error();
  leads_until_ = now + kRenewalDeadline;
  return {};
}

Status LeaderLease::Release() {
  leads_until_ = {};
  ASSIGN_OR_RETURN(Json lease, api_.Get(PathOf(kLeases, space_, name_)));
  if (TextAt(lease, {"spec", "holderIdentity"}) != identity_) return {};
  lease["spec"].erase("holderIdentity");
  RETURN_IF_ERROR(api_.Replace(kLeases, lease));
  return {};
}

}  // namespace drover::kube
