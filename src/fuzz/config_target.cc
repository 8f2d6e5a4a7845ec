// slurm.conf and the files beside it.

#include <algorithm>
#include <set>

#include "base/host_list.h"
#include "base/text.h"
#include "config/cgroup_conf.h"
#include "config/container_conf.h"
#include "config/gres_conf.h"
#include "config/job_container_conf.h"
#include "config/settings.h"
#include "config/slurm_conf.h"
#include "config/slurmdbd_conf.h"
#include "config/topology_conf.h"
#include "fuzz/lab.h"
#include "fuzz/target.h"

namespace drover::fuzz {
namespace {

// Findings go to terminals and logs as they are.
bool HasNoError(const Findings& findings) {
  for (const ConfFinding& finding : findings.all())
    CHECK(!finding.message.empty() && Printable(finding.message) == finding.message);
  return Accepted(findings.ToStatus());
}

bool TrySlurmConf(std::string_view text) {
  Findings findings;
  const ClusterConfig config = ReadClusterConfig(text, "/lab/slurm.conf", findings);
  if (!HasNoError(findings)) return false;
  CHECK(std::ranges::is_sorted(config.nodes, HostLess, &NodeConfig::name));
  std::set<std::string_view> names;
  for (const NodeConfig& node : config.nodes) CHECK(names.insert(node.name).second);
  for (const Partition& partition : config.partitions) {
    for (const std::string& node : partition.nodes) CHECK(names.contains(node));
  }
  return true;
}

bool TryGresConf(std::string_view text) {
  const Result<GresConf> conf =
      ParseGresConf(text, "/lab/gres.conf", LabConfig(), LabConfig().nodes.front());
  CHECK(!conf.ok() || conf->entries.size() <= kMaxDevicesPerNode + text.size());
  return Accepted(conf);
}

template <Topology::Form kForm>
bool TryTopologyConf(std::string_view text) {
  Findings findings;
  const Topology topology =
      ParseTopology(text, "/lab/topology.conf", kForm, LabConfig().nodes, findings);
  if (!HasNoError(findings)) return false;
  for (const NodeConfig& node : LabConfig().nodes)
    CHECK(AddressOf(node.name, topology).address.ends_with(node.name));
  return true;
}

template <auto kRead>
bool TryConfFile(std::string_view text) {
  Findings findings;
  kRead(text, "/lab/other.conf", findings);
  return HasNoError(findings);
}

template <auto kRead>
bool TryContainerFile(std::string_view text) {
  Findings findings;
  ContainerSettings settings;
  kRead(text, "/lab/other.conf", settings, findings);
  return HasNoError(findings);
}

std::vector<std::string> SettingWords() {
  std::vector<std::string> words = Split(
      "Include more.conf|DEFAULT|ALL|UNLIMITED|YES|\\\n|[1-4]|4294967295|18446744073709551615|"
      "Name=|Type=|File=|Count=|Cores=|Links=|Flags=|AutoDetect=|SwitchName=|Switches=|BlockName=|"
      "BlockSizes=|shard|mps",
      '|');
  std::vector<std::vector<SettingSpec>> tables = {CgroupSettings(), ServerSettings(),
                                                  JobContainerSettings()};
  using enum SettingScope;
  for (const SettingScope scope : {kCluster, kNode, kPartition, kNodeSet, kDownNodes})
    tables.push_back(SettingsOf(scope));
  for (const std::vector<SettingSpec>& table : tables) {
    for (const SettingSpec& spec : table) {
      if (spec.support == SettingSupport::kHonoured) words.push_back(fmt::format("{}=", spec.name));
    }
  }
  return words;
}

constexpr const char* kSiteConf = R"(ClusterName=lab  # A comment.
SlurmctldHost=ctl(127.0.0.1)
Include more.conf
TopologyPlugin=topology/tree
SchedulerParameters=bf_window=60,default_queue_depth=5
PriorityType=priority/multifactor
PriorityDecayHalfLife=7-0
PriorityWeightTRES=cpu=1,gres/gpu=20
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
Licenses=lic:4
NodeName=DEFAULT RealMemory=1000 Weight=2
NodeName=n[1-2] NodeAddr=a[1-2] Port=[7001-7002] Sockets=2 CoresPerSocket=2 \
  Gres=gpu:x:2 Features="a,b"
NodeSet=fast Feature=a
DownNodes=n2 State=DRAIN Reason="a fan"
PartitionName=p Nodes=fast,m1 Default=YES MaxTime=1-0 OverSubscribe=FORCE:2
PartitionName=q Nodes=ALL TRESBillingWeights="CPU=1.0,Mem=0.25G"
)";

}  // namespace

Target ConfigTarget() {
  return {{{"slurm.conf",
            TrySlurmConf,
            {kSiteConf, "ClusterName=a\nSlurmctldHost=b\n"},
            {"NodeName=n[1-", "Include /dev/zero"}},
           {"gres.conf",
            TryGresConf,
            {"AutoDetect=off\nNodeName=n1 Name=gpu Type=x File=/dev/gpu[0-1] Cores=0-1\n"},
            {"Name=gpu Count=many"}},
           {"a tree of switches",
            TryTopologyConf<Topology::Form::kTree>,
            {"SwitchName=s0 Nodes=n1\nSwitchName=s1 Nodes=n2\nSwitchName=t Switches=s[0-1]\n"},
            {"SwitchName=s Switches=s"}},
           {"blocks",
            TryTopologyConf<Topology::Form::kBlock>,
            {"BlockName=b1 Nodes=n1\nBlockName=b2 Nodes=n2\nBlockSizes=1,2\n"},
            {"BlockName="}},
           {"cgroup.conf",
            TryConfFile<ReadCgroupConfig>,
            {"CgroupPlugin=cgroup/v2\nConstrainRAMSpace=yes\nAllowedRAMSpace=101.5\n"},
            {"AllowedRAMSpace=nan"}},
           {"slurmdbd.conf",
            TryConfFile<ReadServerConfig>,
            {"DbdHost=db\nStorageType=accounting_storage/mysql\nPurgeJobAfter=12months\n"},
            {"DbdPort=65536"}},
           {"job_container.conf",
            TryConfFile<ReadJobContainerConf>,
            {"AutoBasePath=true\nBasePath=/jobs/%n Dirs=/tmp\nNodeName=n[1-2] BasePath=/fast\n"},
            {"BasePath=jobs"}},
           {"containers.conf",
            TryContainerFile<ReadContainerConf>,
            {"MountHome=yes\nMounts=/a:/b:ro\n"},
            {"MountHome=perhaps"}},
           {"plugstack.conf",
            TryContainerFile<ReadPlugStack>,
            {"include /lab/*.conf\nrequired spank_pyxis.so execute_entrypoint=0\n"},
            {"required spank_pyxis.so remap_root=perhaps"}}},
          SettingWords()};
}

}  // namespace drover::fuzz
