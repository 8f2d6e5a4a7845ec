#include "core/job_accounts.h"

#include <algorithm>

#include "base/text.h"
#include "model/scheduling_config.h"

namespace drover {
namespace {

// An Allow list, if there is one, leaves the Deny list without effect.
bool Allowed(const std::vector<std::string>& allow, const std::vector<std::string>& deny,
             const auto& matches) {
  return allow.empty() ? std::ranges::none_of(deny, matches) : std::ranges::any_of(allow, matches);
}

std::string DefaultQos(const DirectoryIndex& directory, const Association* association) {
  if (association != nullptr) {
    EffectiveSettings settings = directory.Effective(*association);
    if (!settings.default_qos.empty()) return std::move(settings.default_qos);
    if (settings.qos.size() == 1) return std::move(settings.qos.front());
  }
  return std::string(kNormalQos);
}

}  // namespace

Status ChooseAccountAndQos(const Cluster& cluster, const std::string& user,
                           const std::string& partition, JobRequest& request) {
  const DirectoryIndex& directory = *cluster.directory();
  const Association* association = directory.ForJob(user, request.account, partition);
  // Like Slurm, charge an unknown account's job to the default one. Where nobody has set up
  // accounts, the name is only a label.
  if (association == nullptr && !cluster.config().scheduling->enforce.associations &&
      directory.directory().accounts.size() > 1)
    association = directory.ForJob(user, "", partition);
  if (association != nullptr) {
    request.account = association->account;
  } else if (const User* entry = directory.FindUser(user);
             entry != nullptr && request.account.empty()) {
    request.account = DefaultsOn(*entry, directory.cluster()).account;
  }

  if (request.qos.empty()) request.qos = DefaultQos(directory, association);
  if (const Qos* qos = directory.FindQos(request.qos)) {
    request.qos = qos->name;
  } else if (request.qos != kNormalQos) {
    return Fail("Invalid qos specification: {} does not exist", Quoted(request.qos));
  }
  return {};
}

Status ChooseWckey(const Cluster& cluster, const std::string& user, JobRequest& request) {
  const bool enforced = cluster.config().scheduling->enforce.wckeys;
  if (!enforced && !cluster.config().tracks_wckeys) return {};
  const DirectoryIndex& directory = *cluster.directory();
  // A star marks one that the user did not ask for.
  const bool by_default = request.wckey.empty() || request.wckey.starts_with('*');
  std::string name = request.wckey;
  if (by_default) {
    const User* entry = directory.FindUser(user);
    name = entry == nullptr ? "" : DefaultsOn(*entry, directory.cluster()).wckey;
  }
  if (enforced && directory.FindWckey(user, name) == nullptr) {
    if (by_default) return Fail("Invalid wckey specification: user {} has no default wckey", user);
    return Fail("Invalid wckey specification: user {} has no wckey {}", user, Quoted(name));
  }
  request.wckey = by_default ? "*" + name : ToLower(name);
  return {};
}

Reason AccessObstacle(const Cluster& cluster, const std::string& user, const JobRequest& request,
                      const Partition& partition) {
  const DirectoryIndex& directory = *cluster.directory();
  const Enforcement& enforce = cluster.config().scheduling->enforce;
  const Association* association = directory.ForJob(user, request.account, partition.name);
  if (association == nullptr && enforce.associations) return Reason::kInvalidAccount;
  if (!Allowed(partition.allow_accounts, partition.deny_accounts, [&](const std::string& name) {
        return EqualsIgnoreCase(name, request.account) ||
               (association != nullptr && directory.IsWithin(*association, name));
      }))
    return Reason::kAccountNotAllowed;

  if (directory.FindQos(request.qos) == nullptr && (enforce.qos || request.qos != kNormalQos))
    return Reason::kInvalidQos;
  if (enforce.qos && association != nullptr &&
      !std::ranges::binary_search(directory.Effective(*association).qos, request.qos))
    return Reason::kInvalidQos;
  return Allowed(partition.allow_qos, partition.deny_qos,
                 [&](const std::string& name) { return EqualsIgnoreCase(name, request.qos); })
             ? Reason::kNone
             : Reason::kQosNotAllowed;
}

Status CheckAccountAndQos(const Cluster& cluster, const std::string& user,
                          const JobRequest& request, const Partition& partition) {
  constexpr std::string_view kBadAccount =
      "Invalid account or account/partition combination specified";
  constexpr std::string_view kBadQos = "Invalid qos specification";
  switch (AccessObstacle(cluster, user, request, partition)) {
    case Reason::kInvalidAccount:
      if (request.account.empty()) return Fail("{}: user {} has no account", kBadAccount, user);
      return Fail("{}: user {} is not in account {} for partition {}", kBadAccount, user,
                  Quoted(request.account), partition.name);
    case Reason::kAccountNotAllowed:
      return Fail("{}: partition {} is not open to account {}", kBadAccount, partition.name,
                  Quoted(request.account));
    case Reason::kInvalidQos:
      if (cluster.directory()->FindQos(request.qos) == nullptr)
        return Fail("{}: there is no QOS {}", kBadQos, Quoted(request.qos));
      return Fail("{}: user {} may not use {} in account {}", kBadQos, user, Quoted(request.qos),
                  Quoted(request.account));
    case Reason::kQosNotAllowed:
      return Fail("{}: partition {} is not open to {}", kBadQos, partition.name,
                  Quoted(request.qos));
    default:
      return {};
  }
}

}  // namespace drover
