#include "operator/config_text.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "config/setting_table.h"
#include "config/slurm_conf.h"
#include "model/scheduling_config.h"
#include "pod/contract.h"

namespace drover::kube {
namespace {

using Keys = std::set<std::string>;  // In lower case.

// Where a pod states no memory. It is small, since it must fit any host.
constexpr uint64_t kUsualMemoryPerCpuMib = 512;

// The pods, their mounts and the operator's care of the nodes depend on these.
constexpr std::string_view kOperatorsSettings =
    "AuthType,ClusterName,ControlAddr,ControlMachine,BackupController,DroverEtcdEndpoints,"
    "DroverEtcdParameters,DroverKeyFile,DroverSocketDir,ResumeProgram,SlurmctldAddr,SlurmctldHost,"
    "SlurmctldPort,SlurmdPort,SlurmdSpoolDir,SlurmUser,StateSaveLocation,SuspendProgram";

// The parser would read the operator's own files. The word may be split over continued lines.
bool HasIncludeLine(std::string text) {
  std::ranges::replace(text, '\r', '\n');
  std::string letters;
  std::vector<size_t> starts;
  for (const std::string& line : Split(text, '\n')) {
    starts.push_back(letters.size());
    for (const unsigned char letter : line.substr(0, line.find('#'))) {
      if (std::isalpha(letter) != 0) letters += static_cast<char>(letter);
    }
  }
  return std::ranges::any_of(starts, [&](size_t start) {
    return StartsWithIgnoreCase(std::string_view(letters).substr(start), "include");
  });
}

// Leaves out those of single partitions, which say nothing about the others.
Result<Keys> KeysStatedIn(const std::string& text, const std::string& field) {
  if (HasIncludeLine(text)) return Fail("{}: Include can't be used; put the lines here", field);
  Findings findings;
  Keys keys;
  for (const ConfLine& line : ReadConfLines(text, field, LinesWanted::kAll, findings)) {
    const bool of_one = EqualsIgnoreCase(line[0].key, "PartitionName") &&
                        !EqualsIgnoreCase(line[0].value, "DEFAULT");
    for (const ConfItem& item : line) {
      const std::string key = ToLower(item.key);
      if (ListHas(kOperatorsSettings, key))
        findings.AddError(item.where, fmt::format("the operator sets {}; leave it out", item.key));
      if (!of_one || (key == "default" && EqualsIgnoreCase(item.value, "YES"))) keys.insert(key);
    }
  }
  RETURN_IF_ERROR(findings.ToStatus());
  return keys;
}

// As `drover up` does, so that jobs that don't ask for memory can share a node.
std::string MemoryDefaults(const std::vector<const PoolSpec*>& pools) {
  uint64_t per_cpu = UINT64_MAX;
  uint64_t per_gpu = UINT64_MAX;
  for (const PoolSpec* pool : pools) {
    const auto& [cpus, memory, gpus] = pool->size;
    per_cpu = std::min(per_cpu, !memory ? kUsualMemoryPerCpuMib : cpus ? *memory / *cpus : 0);
    per_gpu = std::min(per_gpu, memory && gpus > 0U ? *memory / *gpus : 0);
  }
  return (per_cpu == 0 ? "" : fmt::format(" DefMemPerCPU={}", per_cpu)) +
         (per_gpu == 0 ? "" : fmt::format(" DefMemPerGPU={}", per_gpu));
}

Result<std::string> PartitionLines(const ClusterSpec& spec, const Keys& general) {
  std::string lines;
  Keys done;
  for (const PoolSpec& first : spec.pools) {
    lines += fmt::format("NodeSet={0} Feature={0}\n", first.name);
    if (!done.insert(first.partition).second) continue;
    std::vector<const PoolSpec*> pools;
    std::vector<std::string> sets;
    std::string extra;
    for (const PoolSpec& pool : spec.pools) {
      if (pool.partition != first.partition) continue;
      pools.push_back(&pool);
      sets.push_back(pool.name);
      if (!pool.partition_conf.empty()) extra += fmt::format(" {}", pool.partition_conf);
    }
    ASSIGN_OR_RETURN(Keys keys, KeysStatedIn(extra, "partitionConf of " + first.partition));
    if (keys.contains("nodes") || keys.contains("partitionname"))
      return Fail("partitionConf of {}: the operator sets PartitionName and Nodes",
                  first.partition);
    keys.insert(general.begin(), general.end());
    lines += fmt::format("PartitionName={} Nodes={}", first.partition, Join(sets, ","));
    const auto names_default = [](const PoolSpec& pool) {
      return ToLower(pool.partition_conf).find("default=") != std::string::npos;
    };
    if (done.size() == 1 && !keys.contains("default") &&
        std::ranges::none_of(spec.pools, names_default))
      lines += " Default=YES";
    if (!keys.contains("droverdefaultgpus")) lines += " DroverDefaultGpus=ALL";
    if (std::ranges::none_of(keys,
                             [](const std::string& key) { return key.starts_with("defmemper"); }))
      lines += MemoryDefaults(pools);
    lines += extra + '\n';
  }
  return lines;
}

std::string KeyPath() { return JoinPath(kPodKeyMount, kPodKeyName); }

std::string EtcdLines(const ClusterSpec& spec) {
  const Json& etcd = At(spec.stated, {"slurmctld", "etcd"});
  if (etcd.is_null()) return "";
  std::vector<std::string> endpoints;
  for (const Json& endpoint : At(etcd, {"endpoints"})) endpoints.push_back(TextAt(endpoint, {}));
  std::vector<std::string> parameters = SplitList(TextAt(etcd, {"parameters"}));
  if (etcd.contains("tlsSecretName")) {
    parameters.push_back(fmt::format(
        "ca_file={0}/ca.crt,cert_file={0}/tls.crt,key_file={0}/tls.key", kPodEtcdMount));
  }
  // Clusters of one name in different namespaces may share an etcd.
  if (std::ranges::none_of(
          parameters, [](const std::string& one) { return StartsWithIgnoreCase(one, "prefix="); }))
    parameters.push_back(fmt::format("prefix=/drover/{}.{}/", spec.name, spec.space));
  return fmt::format("DroverEtcdEndpoints={}\nDroverEtcdParameters={}\n", Join(endpoints, ","),
                     Join(parameters, ","));
}

// The user's lines come first, so that an error's line number is theirs.
Result<std::string> SlurmConfText(const ClusterSpec& spec) {
  const std::string extra = TextAt(spec.stated, {"extraConf"});
  ASSIGN_OR_RETURN(const Keys stated, KeysStatedIn(extra, "extraConf"));
  std::string text = extra.empty() ? "" : extra + "\n\n";
  text += fmt::format(
      "# The operator writes this file from the SlurmCluster "
      "{0}.\nClusterName={0}\nSlurmUser=root\n"
      "AuthType=auth/slurm\nDroverKeyFile={1}\nStateSaveLocation={2}/state\nSlurmdSpoolDir={3}\n",
      spec.name, KeyPath(), kPodStateMount, kPodSpoolFolder);
  for (uint32_t index = 0; index < spec.controllers; ++index)
    text += fmt::format("SlurmctldHost={0}({0}.{1}.svc)\n", spec.ControllerName(index), spec.space);
  text += EtcdLines(spec);
  if (spec.has_database()) {
    if (stated.contains("accountingstoragetype") || stated.contains("accountingstoragehost"))
      return Fail("extraConf: with spec.database, the operator says where the accounts are");
    text += fmt::format(
        "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost={}.{}.svc\n",
        spec.NameFor("accounting"), spec.space);
  }
  for (const std::string_view line :
       {"SelectType=select/cons_tres", "SelectTypeParameters=CR_CPU_Memory", "GresTypes=gpu",
        "AccountingStorageTRES=gres/gpu", "MaxNodeCount=65536", "ReturnToService=2",
        "SlurmdParameters=config_overrides"}) {
    if (!stated.contains(ToLower(line.substr(0, line.find('=')))))
      text += fmt::format("{}\n", line);
  }
  ASSIGN_OR_RETURN(const std::string partitions, PartitionLines(spec, stated));
  return text + partitions;
}

// `drover pod` adds the password.
std::string ServerConfText(const ClusterSpec& spec) {
  const Json& database = At(spec.stated, {"database"});
  return fmt::format(
      "AuthType=auth/slurm\nDroverKeyFile={}\nSlurmUser=root\nDbdHost={}\n"
      "StorageType=accounting_storage/mysql\nStorageHost={}\nStoragePort={}\nStorageLoc={}\n"
      "StorageUser={}\n",
      KeyPath(), spec.NameFor("accounting"), TextAt(database, {"host"}),
      NumberAt(database, {"port"}), TextAt(database, {"name"}), TextAt(database, {"user"}));
}

Status WriteUsers(const ClusterSpec& spec, std::string& passwd, std::string& group) {
  std::set<int64_t> uids;
  std::set<int64_t> gids;
  for (const Json& user : At(spec.stated, {"users"})) {
    const std::string name = TextAt(user, {"name"});
    const std::string home = TextAt(user, {"home"});
    const int64_t uid = NumberAt(user, {"uid"});
    const int64_t gid = NumberAt(user, {"gid"}, uid);
    if (!uids.insert(uid).second) return Fail("users: {} has the uid of another, {}", name, uid);
    passwd += fmt::format("{}:*:{}:{}::{}:{}\n", name, uid, gid,
                          home.empty() ? "/home/" + name : home, TextAt(user, {"shell"}));
    if (gids.insert(gid).second) group += fmt::format("{}:x:{}:\n", name, gid);
  }
  return {};
}

}  // namespace

Result<ConfigText> WriteConfigText(const ClusterSpec& spec) {
  ConfigText text;
  ASSIGN_OR_RETURN(text.files["slurm.conf"], SlurmConfText(spec));
  ASSIGN_OR_RETURN(
      ClusterConfig parsed,
      ParseClusterConfig(text.files["slurm.conf"], JoinPath(kPodConfigMount, "slurm.conf")));
  text.notes = std::move(parsed.notes);
  text.enforces_limits = parsed.scheduling->enforce.limits;
  text.files["containers.conf"] = fmt::format("CacheFolder={}/images\n", kPodCacheMount);
  if (spec.has_database()) text.files["slurmdbd.conf"] = ServerConfText(spec);
  RETURN_IF_ERROR(WriteUsers(spec, text.files["passwd"], text.files["group"]));
  return text;
}

}  // namespace drover::kube
