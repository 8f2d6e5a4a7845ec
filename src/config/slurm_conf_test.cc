#include "config/slurm_conf.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/host_list.h"
#include "base/text.h"
#include "config/client_config.h"
#include "config/settings.h"
#include "model/licenses.h"
#include "model/scheduling_config.h"

namespace drover {
namespace {

using std::chrono::minutes;
using std::chrono::seconds;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* kPath = "/etc/slurm/slurm.conf";

// Line 1 is taken.
Result<ClusterConfig> Parse(const std::string& text) {
  return ParseClusterConfig("ClusterName=Lab SlurmctldHost=head\n" + text, kPath);
}

ClusterConfig Good(const std::string& text) {
  Result<ClusterConfig> config = Parse(text);
  EXPECT_TRUE(config.ok()) << config.error().message;
  return config.ok() ? *std::move(config) : ClusterConfig();
}

std::string Errors(const std::string& text) { return Parse(text).error().message; }

std::string Shown(const ClusterConfig& config, const std::string& name) {
  for (const ShownSetting& setting : config.shown) {
    if (setting.name == name) return setting.value;
  }
  return "absent";
}

std::string Shape(const std::string& settings) {
  const Hardware h = Good("NodeName=n " + settings).nodes.at(0).hardware;
  return fmt::format("{}={}x{}x{}", h.cpus, h.sockets, h.cores_per_socket, h.threads_per_core);
}

TEST(SlurmConf, FillsInDefaults) {
  const ClusterConfig config = Good("NodeName=n");
  EXPECT_EQ(config.node_settings.cluster_name, "lab");
  EXPECT_EQ(config.controller_address, "head");
  EXPECT_EQ(config.controller_port, 6817);
  EXPECT_EQ(config.auth.key_file, "/etc/slurm/drover.key");
  EXPECT_EQ(config.node_settings.kill_wait, seconds(30));
  EXPECT_EQ(config.node_settings.propagated_limits.size(), 10U);
  EXPECT_EQ(config.nodes.at(0).port, 6818);
  EXPECT_EQ(config.nodes.at(0).hardware.memory_mib, 1U);
  EXPECT_THAT(config.notes, IsEmpty());
  EXPECT_EQ(Shown(config, "MinJobAge"), "300 sec");
  EXPECT_EQ(Shown(config, "SlurmUser"), "root(0)");
  EXPECT_EQ(Shown(config, "DefMemPerNode"), "UNLIMITED");
  EXPECT_EQ(Shown(config, "DefMemPerCPU"), "absent");
  EXPECT_EQ(Shown(config, "SlurmctldHost[0]"), "head");
}

TEST(SlurmConf, ReadsFilesAsPeopleWriteThem) {
  const Result<ClusterConfig> config = ParseClusterConfig(
      "\xEF\xBB\xBF# comment\r\n"
      "clustername = lab  SLURMCTLDHOST=head(10.0.0.1) # trailing\r\n"
      "killwait=5\tWaittime=7\xC2\xA0MinJobAge=\r\n"
      "nodename=a[1-2],\\ # more follow\r\n"
      "   b1 Features=x\\#y, z \\\r\n"
      "  State=drain Reason=\"fan #2 is loud\"\r\n"
      "Epilog= KillOnBadExit=yes\rPartitionName=p Nodes=ALL",
      kPath);
  ASSERT_TRUE(config.ok()) << config.error().message;
  EXPECT_EQ(config->controller_address, "10.0.0.1");
  EXPECT_EQ(config->node_settings.kill_wait, seconds(5));
  EXPECT_EQ(config->node_settings.wait_time, seconds(7));
  EXPECT_EQ(config->min_job_age, seconds(300));
  EXPECT_TRUE(config->node_settings.kill_on_bad_exit);
  EXPECT_THAT(config->partitions.at(0).nodes, ElementsAre("a1", "a2", "b1"));
  EXPECT_THAT(config->nodes.at(2).features, ElementsAre("x#y", "z"));
  EXPECT_EQ(config->nodes.at(2).initial_reason, "fan #2 is loud");
  EXPECT_EQ(config->nodes.at(2).initial_state, NodeConfig::InitialState::kDrain);
}

TEST(SlurmConf, ReadsOldNames) {
  const Result<ClusterConfig> config = ParseClusterConfig(
      "ClusterName=linux\nControlMachine=ctl\nControlAddr=10.1.1.1\nFastSchedule=2\n"
      "SelectType=select/cons_res\nSelectTypeParameters=CR_CPU\nSlurmctldDebug=5\nSlurmdDebug=2\n"
      "CryptoType=crypto/munge\nCacheGroups=0\nNodeName=c1 Procs=4 Feature=old\n"
      "PartitionName=p Nodes=c1 Shared=EXCLUSIVE Priority=50\n",
      kPath);
  ASSERT_TRUE(config.ok()) << config.error().message;
  EXPECT_EQ(config->controller_host, "ctl");
  EXPECT_EQ(config->controller_address, "10.1.1.1");
  EXPECT_TRUE(config->config_overrides);
  EXPECT_EQ(config->cpu_unit, ClusterConfig::CpuUnit::kCpu);
  EXPECT_FALSE(config->memory_is_consumed);
  EXPECT_EQ(config->controller_files.log_level, LogLevel::kDebug);
  EXPECT_EQ(Shown(*config, "SlurmdDebug"), "error");
  EXPECT_EQ(config->nodes.at(0).hardware.cpus, 4U);
  EXPECT_TRUE(config->partitions.at(0).exclusive);
  EXPECT_EQ(config->partitions.at(0).priority_tier, 50U);
  EXPECT_THAT(config->notes, Contains(HasSubstr(":2: ControlMachine is read as SlurmctldHost")));
}

TEST(SlurmConf, ListsControllersInOrderInEitherForm) {
  const std::vector<ControllerHost> expected = {{"head", "head"}, {"spare", "10.0.0.2"}};
  const ClusterConfig config = Good("SlurmctldHost=spare(10.0.0.2) SlurmctldAddr=vip\n");
  EXPECT_EQ(config.failover.hosts, expected);
  EXPECT_EQ(Shown(config, "SlurmctldHost[1]"), "spare(10.0.0.2)");
  EXPECT_THAT(LeaderAddresses(config.failover), testing::ElementsAre("head", "10.0.0.2", "vip"));
  EXPECT_EQ(Good("BackupAddr=10.0.0.2 BackupController=spare\n").failover.hosts, expected);
  EXPECT_THAT(LeaderAddresses(Good("SlurmctldAddr=vip\n").failover), testing::ElementsAre("vip"));
  for (const char* bad : {"BackupAddr=10.0.0.2", "SlurmctldHost=b(head)", "SlurmctldHost=b(",
                          "SlurmctldHost=b(1.1.1.1) SlurmctldHost=b(1.1.1.2)"}) {
    EXPECT_FALSE(
        ParseClusterConfig(std::string("ClusterName=a SlurmctldHost=head\n") + bad, kPath).ok())
        << bad;
  }
}

TEST(SlurmConf, DefaultLinesAccumulateAndListsPairUp) {
  const ClusterConfig config = Good(
      "NodeName=DEFAULT CPUs=8 RealMemory=100\nNodeName=n10\nNodeName=default RealMemory=2G\n"
      "NodeName=n[1-2] NodeHostname=box NodeAddr=10.0.0.[5-6] Port=7001-7002 Gres=gpu:a100:2\n");
  ASSERT_EQ(config.nodes.size(), 3U);
  const NodeConfig& second = config.nodes[1];
  EXPECT_EQ(fmt::format("{} {} {}:{}", second.name, second.hostname, second.address, second.port),
            "n2 box 10.0.0.6:7002");
  EXPECT_EQ(second.hardware.cpus, 8U);
  EXPECT_EQ(second.hardware.memory_mib, 2048U);
  EXPECT_EQ(config.nodes[2].hardware.memory_mib, 100U);
  EXPECT_THAT(config.gres_types, ElementsAre("gpu"));
}

TEST(SlurmConf, CompletesTheShapeOfANode) {
  EXPECT_EQ(Shape(""), "1=1x1x1");
  EXPECT_EQ(Shape("CPUs=16"), "16=16x1x1");
  EXPECT_EQ(Shape("CPUs=16 ThreadsPerCore=2"), "16=8x1x2");
  EXPECT_EQ(Shape("CPUs=16 Sockets=2"), "16=2x8x1");
  EXPECT_EQ(Shape("Boards=2 SocketsPerBoard=2 CoresPerSocket=4"), "16=4x4x1");
  EXPECT_EQ(Shape("CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2"), "8=2x4x2");
  EXPECT_EQ(Shape("CPUs=9 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2"), "16=2x4x2");
}

TEST(SlurmConf, PartitionsTakeSetsAndClusterDefaults) {
  const ClusterConfig config = Good(
      "PartitionName=DEFAULT MaxTime=60 Default=YES\nPartitionName=a Nodes=fast,n1\n"
      "PartitionName=b Nodes=\"\" DefMemPerNode=64 OverTimeLimit=UNLIMITED MaxNodes=2\n"
      "NodeName=n[1-2]\nNodeName=n[9-10] Features=fast\nNodeSet=fast Feature=fast Nodes=n1\n"
      "DownNodes=n2 Reason=gone\nDefMemPerCPU=500 OverTimeLimit=5\n");
  ASSERT_EQ(config.partitions.size(), 2U);
  const Partition& a = config.partitions[0];
  const Partition& b = config.partitions[1];
  EXPECT_THAT(a.nodes, ElementsAre("n1", "n9", "n10"));
  EXPECT_EQ(a.max_time, minutes(60));
  EXPECT_EQ(a.over_time_limit, minutes(5));
  EXPECT_EQ(a.memory.default_per_cpu_mib, 500U);
  EXPECT_EQ(a.own_memory.default_per_cpu_mib, 0U);
  EXPECT_FALSE(a.is_default);
  EXPECT_TRUE(b.is_default);
  EXPECT_THAT(b.nodes, IsEmpty());
  EXPECT_EQ(b.memory.default_per_cpu_mib, 0U);
  EXPECT_EQ(b.memory.default_per_node_mib, 64U);
  EXPECT_EQ(b.over_time_limit, kUnlimited);
  EXPECT_EQ(config.nodes.at(1).initial_state, NodeConfig::InitialState::kDown);
}

TEST(SlurmConf, NamesWhatIsNotYetInEffectAndNothingElse) {
  const ClusterConfig config = Good(
      "PriorityFlags=MAX_TRES,INCR_ONLY\nBurstBufferType=lua\nAccountingStoragePass=hunter2\n"
      "SchedulerParameters=defer,bf_continue,bf_busy_nodes,kill_invalid_depend\nSlurmctldHost="
      "spare\n"
      "PartitionName=p MaxCPUsPerSocket=2 PreemptMode=OFF\n"
      "SwitchType=switch/none MpiDefault=none PriorityWeightAge=0 ProctrackType=proctrack/pgid\n");
  EXPECT_THAT(config.notes, testing::UnorderedElementsAre(
                                HasSubstr(":3: BurstBufferType=lua is not yet"),
                                HasSubstr(":5: SchedulerParameters=bf_busy_nodes is not yet"),
                                HasSubstr(":7: MaxCPUsPerSocket=2 is not yet")));
  EXPECT_TRUE(config.kill_invalid_dependents);
  EXPECT_EQ(config.controller_host, "head");
  EXPECT_EQ(Shown(config, "AccountingStoragePass"), "absent");
}

TEST(SlurmConf, ReadsTheRarerValuesOfCommonSettings) {
  const ClusterConfig config = Good(
      "PriorityFlags=INCR_ONLY,MAX_TRES_GRES SelectTypeParameters=CR_Core,CR_Pack_Nodes\n"
      "SchedulerParameters=assoc_limit_stop,pack_serial_at_end,bf_min_prio_reserve=7\n"
      "TaskPluginParam=autobind=cores SlurmdParameters=l3cache_as_socket PrologFlags=RunInJob\n"
      "AccountingStoreJobComment=NO\n");
  const SchedulingConfig& scheduling = *config.scheduling;
  EXPECT_THAT(config.notes, IsEmpty());
  EXPECT_TRUE(scheduling.priority.only_rises && scheduling.stops_at_association_limit);
  EXPECT_TRUE(scheduling.serial_at_end && config.packs_nodes);
  EXPECT_EQ(scheduling.priority.billing, BillingRule::kLargestPlusGres);
  EXPECT_EQ(scheduling.backfill.least_priority, 7);
  EXPECT_EQ(config.node_settings.fallback_binding, CpuBinding::Kind::kCores);
  EXPECT_EQ(config.socket_unit, SocketUnit::kL3Cache);
  EXPECT_TRUE(config.node_settings.hooks.run_in_job);
  EXPECT_FALSE(config.accounting.stores_comments);
}

TEST(SlurmConf, WarnsOfValuesThatWouldMeanMoreToSlurm) {
  EXPECT_THAT(Good("AccountingStorageType=accounting_storage/filetxt").notes,
              ElementsAre(HasSubstr("for a text file too")));
  EXPECT_THAT(Good("PreemptType=preempt/qos PreemptMode=SUSPEND,GANG\n"
                   "PartitionName=own\nPartitionName=both OverSubscribe=FORCE:2")
                  .notes,
              ElementsAre(HasSubstr("partition both run at the same time")));
}

TEST(SlurmConf, TellsAllErrorsAtOnceWithLineAndRemedy) {
  const std::string errors = Errors(
      "KilWait=3\nReturnToService=7\nNodeName=n[1-3] \\\n RealMemory=lots\nNodeName=n2\n"
      "CPUs=4\nPartitionName=p Nodes=n[1-5] MaxTime=soon\nstray words\nFrontendName=f\n"
      "NodeName=m[1-3] NodeAddr=a,b\nNodeName=../x\nMailProg=\"open\n");
  EXPECT_THAT(
      Split(errors, '\n'),
      ElementsAre(
          HasSubstr("/etc/slurm/slurm.conf:2: unknown setting 'KilWait'; did you mean KillWait?"),
          HasSubstr(":3: ReturnToService: '7' is not valid; use a whole number from 0 to 2"),
          HasSubstr(":5: RealMemory: 'lots' is not valid"),
          HasSubstr(":6: NodeName: 'n2' is defined twice"),
          HasSubstr(":7: CPUs does not belong here; move it to a line that starts with NodeName="),
          HasSubstr(":8: MaxTime: 'soon' is not a time"),
          HasSubstr(":8: partition 'p': no NodeName line defines 'n[4-5]'"),
          HasSubstr(":9: 'stray' is not of the form Name=Value"),
          HasSubstr(":10: FrontendName: not supported"),
          HasSubstr(":11: NodeName: NodeAddr lists 2 for 3 nodes"),
          HasSubstr(":12: NodeName: '../x' is not a valid name"),
          HasSubstr(":13: 'MailProg': its quote is never closed")));
  EXPECT_THAT(ParseClusterConfig("", kPath).error().message, HasSubstr("ClusterName is not set"));
}

TEST(SlurmConf, RefusesWhatIsTooLargeOrNotText) {
  EXPECT_THAT(Errors("NodeName=n[1-999999999]"), HasSubstr(":2: NodeName:"));
  EXPECT_THAT(Errors("NodeName=n[1-100000] Reason=" + std::string(60'000, 'x')),
              HasSubstr("more than 512 MiB"));
  EXPECT_THAT(Errors("NodeName=n Sockets=60000 CoresPerSocket=60000"), HasSubstr("may have 65535"));
  EXPECT_THAT(Errors(std::string("K\0i\0", 4)), HasSubstr("UTF-16"));
  EXPECT_THAT(Errors("\x1b[2J=1"), Not(HasSubstr("\x1b")));
  std::string many;
  for (int i = 0; i < 300; ++i) many += "word\n";
  EXPECT_THAT(Errors(many), testing::EndsWith("and 100 more errors"));
}

TEST(SlurmConf, PropagatesTheChosenLimits) {
  EXPECT_THAT(Good("PropagateResourceLimits=core,STACK").node_settings.propagated_limits,
              testing::UnorderedElementsAre(RLIMIT_CORE, RLIMIT_STACK));
  EXPECT_THAT(Good("PropagateResourceLimitsExcept=MEMLOCK").node_settings.propagated_limits,
              testing::AllOf(testing::SizeIs(9), Not(Contains(RLIMIT_MEMLOCK))));
}

TEST(SlurmConf, ReadsHowTasksAreRun) {
  const ClusterConfig plain = Good("");
  EXPECT_FALSE(plain.task_affinity || plain.task_cgroup || plain.proctrack_cgroup);
  EXPECT_EQ(plain.node_settings.mpi_default, MpiType::kDefault);
  EXPECT_EQ(plain.node_settings.sample_interval, seconds(30));
  const ClusterConfig config = Good(
      "TaskPlugin=affinity,task/cgroup TaskPluginParam=Sched,cores,Verbose,OOMKillStep\n"
      "ProctrackType=proctrack/cgroup MpiDefault=pmix_v3 MpiParams=ports=12000-12999\n"
      "JobAcctGatherFrequency=energy=9,task=5 SchedulerParameters=max_switch_wait=60\n"
      "SelectTypeParameters=CR_Core,CR_ONE_TASK_PER_CORE,CR_CORE_DEFAULT_DIST_BLOCK,"
      "ENFORCE_BINDING_GRES\n");
  const NodeSettings& node = config.node_settings;
  EXPECT_THAT(config.notes, IsEmpty());
  EXPECT_TRUE(config.task_affinity && config.task_cgroup && config.proctrack_cgroup);
  EXPECT_TRUE(config.one_task_per_core && config.enforce_gres_binding && node.block_over_sockets);
  EXPECT_EQ(node.default_binding.kind, CpuBinding::Kind::kCores);
  EXPECT_TRUE(node.default_binding.verbose && node.oom_kills_step);
  EXPECT_EQ(node.mpi_default, MpiType::kPmix);
  EXPECT_EQ(node.sample_interval, seconds(5));
  EXPECT_EQ(config.max_switch_wait, seconds(60));
  EXPECT_THAT(Good("MpiDefault=openmpi").notes, ElementsAre(HasSubstr("both PMIx and PMI-2")));
  EXPECT_THAT(Errors("TaskPlugin=task/cgroups"), HasSubstr("use one of task/affinity"));
}

TEST(SlurmConf, ReadsEveryFormOfGres) {
  const NodeConfig node =
      Good("NodeName=n Gres=gpu:3090:2(S:0,1),gpu:3090:1,shard:12,bw:fs:no_consume:4G,nic:0")
          .nodes.at(0);
  EXPECT_THAT(node.gres, ElementsAre(Gres{"gpu", "3090", 3}, Gres{"shard", "", 12},
                                     Gres{"bw", "fs", uint64_t{4} << 30}));
  EXPECT_THAT(node.unconsumed_gres, ElementsAre("bw"));
  EXPECT_THAT(Errors("NodeName=n Gres=gpu:no_consume:1"), HasSubstr("not supported for gpu"));
  EXPECT_THAT(Errors("NodeName=n Gres=mps:100"), HasSubstr("parts of GPUs"));
}

TEST(SlurmConf, ReadsPriorities) {
  const ClusterConfig config = Good(
      "PriorityType=priority/multifactor PriorityDecayHalfLife=14-0 PriorityCalcPeriod=1\n"
      "PriorityWeightFairshare=100000 PriorityWeightAge=1000 PriorityMaxAge=1-0\n"
      "PriorityWeightTRES=CPU=1000,Mem=2000,GRES/GPU=3000 PriorityFavorSmall=YES\n"
      "PriorityFlags=fair_tree,NO_NORMAL_ALL PriorityUsageResetPeriod=monthly\n");
  const PriorityConfig& priority = config.scheduling->priority;
  EXPECT_THAT(config.notes, IsEmpty());
  EXPECT_EQ(priority.half_life, std::chrono::days(14));
  EXPECT_EQ(priority.period, minutes(1));
  EXPECT_EQ(priority.max_age, std::chrono::days(1));
  EXPECT_EQ(priority.fair_share_weight, 100'000U);
  EXPECT_EQ(priority.age_weight, 1000U);
  EXPECT_EQ(priority.tres_weights.at(2).name, "gres/gpu");
  EXPECT_EQ(priority.tres_weights.at(2).weight, 3000);
  EXPECT_EQ(priority.reset_period, PriorityConfig::ResetPeriod::kMonthly);
  EXPECT_TRUE(priority.favor_small && priority.fair_tree && !priority.normalize_qos);
  EXPECT_FALSE(Good("PriorityType=priority/basic").scheduling->priority.multifactor);
  EXPECT_THAT(Errors("PriorityCalcPeriod=0"), HasSubstr("is not a period"));
  EXPECT_THAT(Errors("PriorityFlags=FAIR"), HasSubstr("use one of"));
  EXPECT_THAT(Errors("PriorityWeightTRES=GPU=1"), HasSubstr("is not a resource"));
  EXPECT_THAT(Errors("PriorityWeightTRES=CPU=nan"), HasSubstr("is not a weight"));
}

TEST(SlurmConf, AWordOfEnforcementImpliesOthers) {
  EXPECT_EQ(Shown(Good("AccountingStorageEnforce=safe"), "AccountingStorageEnforce"),
            "associations,limits,safe");
  const ClusterConfig config = Good("AccountingStorageEnforce=wckeys PrivateData=Usage,job,cloud");
  EXPECT_TRUE(config.scheduling->enforce.associations && config.tracks_wckeys);
  EXPECT_FALSE(config.scheduling->enforce.limits);
  EXPECT_TRUE(config.privacy.jobs && config.privacy.usage && !config.privacy.nodes);
  EXPECT_THAT(Errors("PrivateData=secrets"), HasSubstr("use some of"));
}

TEST(SlurmConf, ReadsBackfillPreemptionAndLicences) {
  const ClusterConfig config = Good(
      "SchedulerParameters=bf_window=2880,promises=8,small_first,small_first_by=history\n"
      "PreemptType=preempt/qos PreemptMode=suspend,gang PreemptExemptTime=-1\n"
      "Licenses=solver:3,viewer,solver*2 AccountingStorageTRES=gres/gpu,license/solver\n");
  const SchedulingConfig& scheduling = *config.scheduling;
  EXPECT_THAT(config.notes, IsEmpty());
  EXPECT_EQ(scheduling.backfill.promises, 8U);
  EXPECT_EQ(scheduling.backfill.small_first, std::chrono::days(1));
  EXPECT_EQ(scheduling.backfill.estimate, BackfillConfig::Estimate::kHistory);
  EXPECT_EQ(scheduling.preemption.kind, PreemptionConfig::Kind::kQos);
  EXPECT_EQ(scheduling.preemption.mode, PreemptMode::kSuspend);
  EXPECT_EQ(scheduling.preemption.exempt_time, Duration());
  EXPECT_EQ(Shown(config, "PreemptMode"), "GANG,SUSPEND");
  EXPECT_EQ(FormatLicenses(scheduling.licenses), "solver:5,viewer:1");
  EXPECT_THAT(config.tracked_gres, ElementsAre("gpu", "license/solver"));
  EXPECT_THAT(Errors("PreemptMode=CANCEL,REQUEUE"), HasSubstr("more than one way"));
  EXPECT_THAT(Errors("SchedulerParameters=promises=0"), HasSubstr("promises: "));
  EXPECT_THAT(Errors("SchedulerParameters=small_first_by=history"), HasSubstr("add that"));
  EXPECT_THAT(Errors("Licenses=solver:many"), HasSubstr("is not NAME or NAME:COUNT"));
  const ClusterConfig limited = Good("SchedulerParameters=max_array_tasks=5,max_script_size=99");
  EXPECT_EQ(limited.scheduling->max_array_tasks, 5U);
  EXPECT_EQ(limited.scheduling->max_script_bytes, 99U);
}

TEST(SlurmConf, ReadsAPartitionsPolicies) {
  const ClusterConfig config = Good(
      "PartitionName=DEFAULT Shared=FORCE\n"
      "PartitionName=a QOS=Short TRESBillingWeights=\"CPU=1.0,Mem=0.25G,GRES/gpu=2\"\n"
      "PartitionName=b OverSubscribe=YES:2 PreemptMode=cancel GraceTime=30 ReqResv=YES\n");
  const Partition& a = config.partitions.at(0);
  const Partition& b = config.partitions.at(1);
  EXPECT_EQ(a.qos, "short");
  EXPECT_EQ(a.billing_weights.at(1).weight, 0.25 / 1024);
  EXPECT_TRUE(a.forces_oversubscription && !a.preempt_mode);
  EXPECT_EQ(a.jobs_per_cpu, 4U);
  EXPECT_TRUE(!b.forces_oversubscription && b.requires_reservation);
  EXPECT_EQ(b.jobs_per_cpu, 2U);
  EXPECT_EQ(b.preempt_mode, PreemptMode::kCancel);
  EXPECT_EQ(b.grace_time, seconds(30));
}

TEST(SlurmConf, AnUpdateOfAPartitionIsWholeOrNothing) {
  Partition partition;
  EXPECT_TRUE(SetPartitionValue(partition, "maxtime", "1:30:00").ok());
  EXPECT_EQ(partition.max_time, minutes(90));
  partition.exclusive = true;
  EXPECT_THAT(SetPartitionValue(partition, "OverSubscribe", "FORCE:0").error().message,
              HasSubstr("from 1 to"));
  EXPECT_THAT(SetPartitionValue(partition, "CpuBind", "core").error().message,
              HasSubstr("not yet in effect"));
  EXPECT_TRUE(partition.exclusive);
  EXPECT_THAT(SetPartitionValue(partition, "Stat", "UP").error().message, HasSubstr("State?"));
}

TEST(Settings, EachIsListedOnceAndSaysWhyItIsHarmlessOrRefused) {
  for (const SettingScope scope :
       {SettingScope::kCluster, SettingScope::kNode, SettingScope::kPartition}) {
    std::set<std::string> names;
    for (const SettingSpec& spec : SettingsOf(scope)) {
      for (const std::string& name : SplitList(fmt::format("{},{}", spec.name, spec.old_names))) {
        EXPECT_TRUE(names.insert(ToLower(name)).second) << name;
      }
      if (spec.support == SettingSupport::kHarmless || spec.support == SettingSupport::kRefused) {
        EXPECT_FALSE(spec.note.empty()) << spec.name;
      }
    }
  }
}

class FilesOnDisk : public testing::Test {
 protected:
  FilesOnDisk() { CHECK(mkdtemp(folder_.data()) != nullptr); }
  ~FilesOnDisk() override {
    for (const std::string& path : paths_) unlink(path.c_str());
    rmdir(folder_.c_str());
  }

  std::string Write(const std::string& name, const std::string& text) {
    paths_.push_back(JoinPath(folder_, name));
    EXPECT_TRUE(ReplaceFile(paths_.back(), text, 0600).ok());
    return paths_.back();
  }

  std::string folder_ = testing::TempDir() + "drover-config-XXXXXX";
  std::vector<std::string> paths_;
};

TEST_F(FilesOnDisk, IncludeServesDaemonsAndCommandsAlike) {
  Write("lab.conf", "ControlMachine=head\nMessageTimeout=3 DroverSocketDir=run\nNodeName=n[1-2]\n");
  const std::string path = Write("slurm.conf", "ClusterName=LAB\ninclude \"%c.conf\" # nodes\n");
  const Result<ClusterConfig> whole = LoadClusterConfig(path);
  const Result<ClientConfig> brief = LoadClientConfig(path);
  ASSERT_TRUE(whole.ok() && brief.ok());
  EXPECT_EQ(whole->nodes.size(), 2U);
  EXPECT_EQ(whole->socket_folder, folder_ + "/run");
  EXPECT_EQ(brief->socket_folder, whole->socket_folder);
  EXPECT_EQ(brief->cluster_name, "lab");
  EXPECT_EQ(brief->controller_host, "head");
  EXPECT_EQ(brief->message_timeout, seconds(3));
}

TEST_F(FilesOnDisk, DefaultStorageHoldsWhereNothingElseIsSet) {
  const std::string path = Write("slurm.conf",
                                 "ClusterName=lab SlurmctldHost=head AccountingStorageHost=db\n"
                                 "DefaultStorageHost=other DefaultStoragePort=7031\n");
  const Result<ClusterConfig> whole = LoadClusterConfig(path);
  const Result<ClientConfig> brief = LoadClientConfig(path);
  ASSERT_TRUE(whole.ok() && brief.ok());
  EXPECT_EQ(whole->accounting.host, "db");
  EXPECT_EQ(brief->accounting_host, "db");
  EXPECT_EQ(whole->accounting.port, 7031);
  EXPECT_EQ(brief->accounting_port, 7031);
}

TEST_F(FilesOnDisk, ErrorsNameTheIncludedFileAndDoNotStopCommands) {
  Write("more.conf", "\nNodeName=n CPUs=x\nInclude slurm.conf\nInclude absent.conf\n");
  const std::string path = Write("slurm.conf", "ClusterName=a SlurmctldHost=b\nInclude more.conf");
  EXPECT_THAT(Split(LoadClusterConfig(path).error().message, '\n'),
              ElementsAre(HasSubstr("more.conf:2: CPUs"), HasSubstr("includes itself"),
                          HasSubstr("more.conf:4: Include")));
  EXPECT_TRUE(LoadClientConfig(path).ok());
}

TEST_F(FilesOnDisk, TopologyIsReadOnlyIfItsPluginIsNamed) {
  const auto load = [&](const std::string& more) {
    return *LoadClusterConfig(
        Write("slurm.conf", "ClusterName=a SlurmctldHost=b\nNodeName=n\n" + more));
  };
  EXPECT_THAT(load("TopologyPlugin=topology/tree").notes, ElementsAre(HasSubstr("no such file")));
  Write("topology.conf", "SwitchName=s Nodes=n");
  Write("gres.conf", "");
  Write("cgroup.conf", "");
  EXPECT_THAT(load("").notes, ElementsAre(HasSubstr("only with TopologyPlugin")));
  EXPECT_EQ(load("").topology.form, Topology::Form::kFlat);
  EXPECT_THAT(load("TopologyPlugin=topology/tree").notes, IsEmpty());
  EXPECT_EQ(load("TopologyPlugin=tree").topology.switches.size(), 1U);
}

TEST(SlurmConf, TheExampleIsValid) {
  const Result<ClusterConfig> config = LoadClusterConfig("examples/slurm.conf");
  ASSERT_TRUE(config.ok()) << config.error().message;
  EXPECT_EQ(CompressHostList(config->partitions.at(1).nodes), "gpu[01-02]");
  EXPECT_THAT(config->notes, IsEmpty());
}

}  // namespace
}  // namespace drover
