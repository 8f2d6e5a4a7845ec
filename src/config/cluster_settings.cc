#include "config/cluster_settings.h"

#include <string_view>
#include <vector>

#include "config/accounting_settings.h"
#include "config/auth_settings.h"
#include "config/cluster_values.h"
#include "config/etcd_settings.h"
#include "config/harmless_notes.h"
#include "config/hook_settings.h"
#include "config/job_container_conf.h"
#include "config/node_policy_settings.h"
#include "config/requeue_settings.h"
#include "config/retired_settings.h"
#include "config/scheduling_values.h"
#include "config/slurm_conf.h"
#include "config/task_settings.h"
#include "config/token_settings.h"
#include "model/limits.h"

namespace drover {
namespace {

using S = Setting<ClusterDraft>;
using Text = std::string_view;

constexpr S kSettings[] = {
    S::NotYet("AccountingStorageBackupHost"),
    S::Honoured("AccountingStorageEnforce", SetEnforcement).Default("none"),
    S::Honoured("AccountingStorageHost", SetStorageHost).Default("localhost"),
    S::NotYet("AccountingStorageExternalHost"),
    S::NotYet("AccountingStorageParameters"),
    S::Honoured("AccountingStoragePass", SetStoragePass,
                "The socket of the munged to use with slurmdbd")
        .Hidden(),
    S::Honoured("AccountingStoragePort", SetStoragePort).Number("6819"),
    S::Honoured("AccountingStorageTRES", SetTrackedResources,
                "Types other than gres/ and license/ are not yet in effect")
        .Default("cpu"),
    S::Honoured("AccountingStorageType", SetStorageType,
                "Unless it names slurmdbd, the controller keeps accounts and history itself")
        .Default("accounting_storage/slurmdbd"),
    S::Harmless("AccountingStorageUser", kOnlySlurmdbd).Default("N/A"),
    S::NotYet("AccountingStoreFlags").MetBy("job_comment"),
    S::NotYet("AcctGatherEnergyType"),
    S::NotYet("AcctGatherFilesystemType"),
    S::NotYet("AcctGatherInterconnectType").Formerly("AcctGatherInfinibandType"),
    S::Harmless("AcctGatherNodeFreq", "it paces the sampling of energy, which is not measured")
        .Number("0", "sec"),
    S::NotYet("AcctGatherProfileType"),
    S::Harmless("AllowSpecResourcesUsage", "no cores are set aside for the system")
        .Default("No", Form::kYesNo),
    S::Honoured("AuthAltTypes", SetAltAuthTypes, "auth/jwt, which is on without this too"),
    S::Honoured("AuthAltParameters", SetAltAuthParameters,
                "jwt_key, jwks, userclaimfield, max_token_lifespan and disable_token_creation"),
    S::Honoured(
        "AuthInfo", [](ClusterDraft& d, Text v, Remarks&) { return SetAuthInfo(d.config.auth, v); },
        "socket and ttl; cred_expire and use_client_ids are harmless"),
    S::Honoured(
        "AuthType", [](ClusterDraft& d, Text v, Remarks&) { return SetAuthType(d.config.auth, v); },
        "auth/munge, or auth/slurm for a key file; auth/none is read as auth/slurm"),
    S::Harmless("BatchStartTimeout", "agents report how each launch ended").Number("10", "sec"),
    S::NotYet("BcastExclude").Default("/lib,/usr/lib,/lib64,/usr/lib64"),
    S::NotYet("BcastParameters"),
    S::NotYet("BurstBufferType"),
    S::Harmless("CertgenParameters", kOwnProtocol),
    S::Harmless("CertgenType", kOwnProtocol),
    S::Harmless("CertmgrParameters", kOwnProtocol),
    S::Harmless("CertmgrType", kOwnProtocol),
    S::NotYet("CliFilterParameters"),
    S::NotYet("CliFilterPlugins"),
    S::Honoured("ClusterName", SetClusterName),
    S::NotYet("CommunicationParameters"),
    S::Harmless("CompleteWait", "the plan keeps room for a waiting job while others complete")
        .Number("0", "sec"),
    S::Refused("CpuFreqDef", "Drover does not set clock frequencies")
        .MetBy("Unknown,none")
        .Shown("Unknown"),
    S::Harmless("CpuFreqGovernors", "it only limits --cpu-freq, which is refused")
        .Default("OnDemand,Performance,UserSpace"),
    S::Harmless("CredType", kOwnProtocol).Default("cred/slurm").Formerly("CryptoType"),
    S::NotYet("DataParserParameters"),
    S::Harmless("DebugFlags", "it only adds traces of Slurm's own parts to the logs"),
    S::Honoured("DefCpuPerGPU",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetNumber(d.default_cpus_per_gpu, v, 0, kMaxTasks);
                })
        .Hidden(),
    S::Honoured("DefMemPerCPU",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetMebibytesInsteadOf(d.memory.default_per_cpu_mib,
                                               d.memory.default_per_node_mib, v);
                }),
    S::Honoured("DefMemPerGPU",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetMebibytes(d.memory.default_per_gpu_mib, v);
                })
        .Hidden(),
    S::Honoured("DefMemPerNode",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetMebibytesInsteadOf(d.memory.default_per_node_mib,
                                               d.memory.default_per_cpu_mib, v);
                })
        .Default("UNLIMITED"),
    S::Honoured("DependencyParameters", SetDependencyParameters,
                "kill_invalid_depend, disable_remote_singleton"),
    S::Honoured("DisableRootJobs",
                [](ClusterDraft& d, Text v, Remarks&) { return SetFlag(d.disable_root_jobs, v); })
        .Default("No", Form::kYesNo),
    S::Harmless("EioTimeout", kOwnProtocol).Number("60"),
    S::Honoured("EnforcePartLimits", SetEnforcedLimits).Default("NO"),
    S::Honoured("Epilog", AddEpilog),
    S::Harmless("EpilogMsgTime", kOwnProtocol).Number("2000", "usec"),
    S::Honoured("EpilogSlurmctld", AddControllerEpilog),
    S::Honoured("EpilogTimeout", SetEpilogTimeout).Number("65534"),
    S::Honoured("FairShareDampeningFactor",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetNumber(d.scheduling.priority.dampening, v, 1, UINT16_MAX);
                })
        .Number("1"),
    S::Honoured("FederationParameters", CheckFederationParameters),
    S::Honoured("FirstJobId", SetFirstJobId).Number("1"),
    S::NotYet("GetEnvTimeout").Number("2", "sec"),
    S::Honoured("GresTypes", SetGresTypes),
    S::NotYet("GpuFreqDef"),
    S::Harmless("GroupUpdateForce", kFreshGroups).Number("1"),
    S::Harmless("GroupUpdateTime", kFreshGroups).Number("600", "sec"),
    S::Harmless("HashPlugin", kOwnProtocol),
    S::Honoured("HealthCheckInterval", SetHealthInterval).Number("0", "sec"),
    S::Honoured("HealthCheckNodeState", SetHealthStates).Default("ANY"),
    S::Honoured("HealthCheckProgram", SetHealthProgram),
    S::NotYet("HttpParserType"),
    S::Honoured("InactiveLimit", [](ClusterDraft& d, Text v,
                                    Remarks&) { return SetSeconds(d.config.inactive_limit, v); })
        .Number("0", "sec"),
    S::Honoured("InteractiveStepOptions",
                [](ClusterDraft& d, Text v, Remarks&) -> Status {
                  d.interactive_step_options = v;
                  return {};
                })
        .Default("--interactive --preserve-env --pty $SHELL"),
    S::Honoured("JobAcctGatherFrequency", SetSampleInterval, "The interval for tasks")
        .Default("30"),
    S::Harmless("JobAcctGatherType", "every step's usage is measured"),
    S::NotYet("JobAcctGatherParams").MetBy("NoOverMemoryKill"),
    S::Harmless("JobCompHost", kNoCompletionServer).Default("localhost"),
    S::Honoured("JobCompLoc", SetCompletionPlace),
    S::Harmless("JobCompParams", kNoCompletionServer),
    S::Harmless("JobCompPass", kNoCompletionServer).Hidden(),
    S::Harmless("JobCompPort", kNoCompletionServer).Number("0"),
    S::Honoured("JobCompType", SetCompletionType, "jobcomp/filetxt and jobcomp/script"),
    S::Harmless("JobCompUser", kNoCompletionServer).Default("root"),
    S::Honoured("JobContainerType", SetNamespaceType, "job_container/tmpfs or none"),
    S::Honoured("JobFileAppend", [](ClusterDraft& d, Text v,
                                    Remarks&) { return SetFlag(d.config.job_file_append, v); })
        .Default("0", Form::kZeroOne),
    S::Honoured("JobRequeue",
                [](ClusterDraft& d, Text v, Remarks&) { return SetFlag(d.config.job_requeue, v); })
        .Default("1", Form::kZeroOne),
    S::Honoured("JobSubmitPlugins", SetSubmitPlugins, "lua, require_timelimit and all_partitions"),
    S::Honoured("KillOnBadExit",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetFlag(d.config.node_settings.kill_on_bad_exit, v);
                })
        .Default("0", Form::kZeroOne),
    S::Honoured("KillWait",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetSeconds(d.config.node_settings.kill_wait, v);
                })
        .Number("30", "sec"),
    S::Honoured("LaunchParameters", SetLaunchParameters,
                "use_interactive_step; those on groups, names and paths are harmless, and the rest "
                "not yet in effect"),
    S::Honoured("Licenses", SetLicenses),
    S::Honoured("LogTimeFormat", SetTimeFormat).Default("iso8601_ms"),
    S::Honoured("MailDomain", SetMailDomain),
    S::Honoured("MailProg", SetMailProgram).Default("/bin/mail"),
    S::Honoured("MaxArraySize",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetNumber(d.config.max_array_size, v, 0, kMaxArrayTaskId + 1);
                })
        .Number("1001"),
    S::Honoured("MaxBatchRequeue", SetMaxBatchRequeue, "counts failures of nodes and prologs")
        .Number("5"),
    S::Harmless("MaxDBDMsgs", "what slurmdbd has yet to get waits on disk, and none is dropped")
        .Number("10000"),
    S::Honoured("MaxJobCount", [](ClusterDraft& d, Text v,
                                  Remarks&) { return SetNumber(d.config.max_job_count, v, 1); })
        .Number("10000"),
    S::NotYet("MaxJobId", "job ids never wrap").Number("67043328"),
    S::Honoured("MaxMemPerCPU",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetMebibytesInsteadOf(d.memory.max_per_cpu_mib, d.memory.max_per_node_mib,
                                               v);
                }),
    S::Honoured("MaxMemPerNode",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetMebibytesInsteadOf(d.memory.max_per_node_mib, d.memory.max_per_cpu_mib,
                                               v);
                })
        .Default("UNLIMITED"),
    S::Honoured("MaxNodeCount", SetMaxNodeCount),
    S::Honoured("MaxStepCount", [](ClusterDraft& d, Text v,
                                   Remarks&) { return SetNumber(d.config.max_step_count, v, 1); })
        .Number("40000"),
    S::Honoured("MaxTasksPerNode",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetNumber(d.config.max_tasks_per_node, v, 1, kMaxTasks);
                })
        .Number("512"),
    S::Refused("MCSPlugin", "Drover has no security categories").MetBy("mcs/none,none").Shown(""),
    S::Harmless("MCSParameters", "it is for an MCSPlugin, which is refused"),
    S::Honoured("MessageTimeout", SetMessageTimeout).Number("10", "sec"),
    S::NotYet("MetricsType"),
    S::Honoured("MinJobAge", [](ClusterDraft& d, Text v,
                                Remarks&) { return SetSeconds(d.config.min_job_age, v); })
        .Number("300", "sec"),
    S::Honoured("MpiDefault", SetMpiDefault,
                "pmix, pmi2 or none. Without it, a step of several tasks is offered both"),
    S::Honoured("MpiParams", SetMpiParameters,
                "ports is harmless, since PMI opens none; the rest are not yet in effect"),
    S::Honoured("NamespaceType", SetNamespaceType, "namespace/tmpfs or none"),
    S::NotYet("NodeFeaturesPlugins"),
    S::Honoured("OverTimeLimit",
                [](ClusterDraft& d, Text v, Remarks&) { return SetMinutes(d.over_time_limit, v); })
        .Number("0", "min"),
    S::Harmless("PluginDir", kNoPlugins),
    S::Honoured("PlugStackConfig", SetPlugStack,
                "pyxis's line gives defaults for containers; no plugin is loaded"),
    S::Honoured("PreemptMode", SetPreemptMode,
                "GANG's time slicing and PRIORITY are not yet in effect")
        .Default("OFF", Form::kUpperCase),
    S::Honoured("PreemptParameters", SetPreemptParameters,
                "youngest_first and send_user_signal; reorder_count is harmless, and the rest not "
                "yet in effect"),
    S::Honoured("PreemptType", SetPreemptType),
    S::Honoured("PreemptExemptTime", SetPreemptExemptTime).Default("00:00:00", Form::kDuration),
    S::NotYet("PrEpParameters"),
    S::NotYet("PrEpPlugins").Default("prep/script"),
    S::NotYet("PriorityParameters"),
    S::NotYet("PrioritySiteFactorParameters"),
    S::NotYet("PrioritySiteFactorPlugin"),
    S::Honoured("PriorityDecayHalfLife", SetHalfLife).Default("7-00:00:00", Form::kDuration),
    S::Honoured("PriorityCalcPeriod", SetCalculationPeriod).Default("00:05:00", Form::kDuration),
    S::Honoured("PriorityFavorSmall",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetFlag(d.scheduling.priority.favor_small, v);
                })
        .Default("No", Form::kYesNo),
    S::Honoured("PriorityFlags", SetPriorityFlags),
    S::Honoured("PriorityMaxAge", SetMaxAge).Default("7-00:00:00", Form::kDuration),
    S::Honoured("PriorityUsageResetPeriod", SetResetPeriod).Default("NONE", Form::kUpperCase),
    S::Honoured("PriorityType", SetPriorityType).Default("priority/multifactor"),
    S::Honoured("PriorityWeightAge", SetPriorityWeight<&PriorityConfig::age_weight>).Number("0"),
    S::Honoured("PriorityWeightAssoc", SetPriorityWeight<&PriorityConfig::association_weight>)
        .Number("0"),
    S::Honoured("PriorityWeightFairShare", SetPriorityWeight<&PriorityConfig::fair_share_weight>)
        .Number("0"),
    S::Honoured("PriorityWeightJobSize", SetPriorityWeight<&PriorityConfig::size_weight>)
        .Number("0"),
    S::Honoured("PriorityWeightPartition", SetPriorityWeight<&PriorityConfig::partition_weight>)
        .Number("0"),
    S::Honoured("PriorityWeightQOS", SetPriorityWeight<&PriorityConfig::qos_weight>).Number("0"),
    S::Honoured("PriorityWeightTRES", SetTresPriorities),
    S::Honoured("PrivateData", SetPrivateData).Default("none"),
    S::Honoured("ProctrackType", SetProcessTracking,
                "With any value, every process of a job is tracked")
        .Default("proctrack/cgroup"),
    S::Honoured("Prolog", AddProlog, "It runs on all of a job's nodes when they are allocated"),
    S::Honoured("PrologEpilogTimeout", SetPrologEpilogTimeout).Number("65534"),
    S::Honoured("PrologSlurmctld", AddControllerProlog),
    S::Honoured("PrologFlags", SetPrologFlags),
    S::Honoured("PrologTimeout", SetPrologTimeout).Number("65534"),
    S::NotYet("PropagatePrioProcess").Number("0"),
    S::Honoured("PropagateResourceLimits", SetPropagatedLimits).Default("ALL", Form::kUpperCase),
    S::Honoured("PropagateResourceLimitsExcept", SetUnpropagatedLimits),
    S::Honoured("RebootProgram", SetRebootProgram),
    S::Honoured("ReconfigFlags", SetReconfigFlags,
                "KeepPowerSaveSettings is harmless, since scontrol does not change those"),
    S::Honoured("RequeueExit", SetRequeueExit),
    S::Honoured("RequeueExitHold", SetRequeueExitHold),
    S::Honoured("ResumeFailProgram", SetPowerProgram<&PowerPolicy::resume_fail_program>),
    S::Honoured("ResumeProgram", SetPowerProgram<&PowerPolicy::resume_program>),
    S::Honoured("ResumeRate", SetPowerRate<&PowerPolicy::resume_rate>).Number("300", "nodes/min"),
    S::Honoured("ResumeTimeout", SetPowerTimeout<&PowerPolicy::resume_timeout>).Number("60", "sec"),
    S::Honoured("ResvEpilog", SetControllerHook<&ControllerHooks::reservation_epilog>),
    S::Honoured("ResvOverRun",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetMinutes(d.scheduling.reservation_overrun, v);
                })
        .Number("0", "min"),
    S::Honoured("ResvProlog", SetControllerHook<&ControllerHooks::reservation_prolog>),
    S::Honoured("ReturnToService",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetNumber(d.config.return_to_service, v, 0, 2);
                })
        .Number("0"),
    S::Honoured(
        "SchedulerParameters", SetSchedulerParameters,
        "kill_invalid_depend, max_array_tasks, max_script_size, max_switch_wait, requeue_delay, "
        "enable_user_top, nohold_on_prolog_fail, assoc_limit_stop, pack_serial_at_end, "
        "bf_min_prio_reserve, "
        "preempt_youngest_first, and Drover's own promises, small_first and small_first_by; those "
        "that pace the scheduler or its backfill are harmless, and the rest not yet in effect"),
    S::NotYet("SchedulerTimeSlice").Number("30", "sec"),
    S::Honoured("SchedulerType", SetSchedulerType).Default("sched/backfill"),
    S::Honoured("ScronParameters", SetScronParameters),
    S::Honoured("SelectType", SetSelectType).Default("select/cons_tres"),
    S::Honoured(
        "SelectTypeParameters", SetSelectParameters,
        "CR_Core, CR_CPU and CR_Socket, each also with _Memory, CR_Memory, CR_LLN, CR_Pack_Nodes, "
        "CR_ONE_TASK_PER_CORE, CR_CORE_DEFAULT_DIST_BLOCK and ENFORCE_BINDING_GRES; the "
        "rest are not yet in effect")
        .Default("CR_CORE_MEMORY", Form::kUpperCase),
    S::Honoured("SlurmUser", SetSlurmUser).Default("root"),
    S::Honoured("SlurmctldAddr", SetControllerAddress),
    S::Honoured("SlurmctldDebug",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetLogDetail(d, d.config.controller_files.log_level, v);
                })
        .Default("info"),
    S::Honoured("SlurmctldHost", SetControllerHost).Formerly("ControlMachine"),
    S::Honoured("SlurmctldLogFile",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetDaemonPath(d, d.config.controller_files.log_file, v);
                }),
    S::Honoured("SlurmctldPort", SetControllerPort, "Of a range, the first").Default("6817"),
    S::Honoured("SlurmctldSyslogDebug",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetLogDetail(d, d.config.controller_files.syslog_level, v);
                }),
    S::Honoured("SlurmctldPrimaryOffProg",
                [](ClusterDraft& d, Text v, Remarks&) {
                  d.config.failover.primary_off_program = HookPath(d, v);
                  return Status();
                }),
    S::Honoured("SlurmctldPrimaryOnProg",
                [](ClusterDraft& d, Text v, Remarks&) {
                  d.config.failover.primary_on_program = HookPath(d, v);
                  return Status();
                }),
    S::Honoured(
        "SlurmctldTimeout",
        [](ClusterDraft& d, Text v, Remarks&) { return SetSeconds(d.config.failover.timeout, v); },
        "Only for a leader that is stuck but keeps its lock or lease; others are replaced sooner")
        .Number("120", "sec"),
    S::Honoured("SlurmctldParameters", SetControllerParameters,
                "enable_configless, cloud_reg_addrs, idle_on_node_suspend, reboot_from_controller "
                "and preempt_send_user_signal; cloud_dns and the power_save intervals are "
                "harmless; the rest are not yet in effect"),
    S::Honoured("SlurmdDebug",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetLogDetail(d, d.config.agent_files.log_level, v);
                })
        .Default("info"),
    S::Honoured("SlurmdLogFile",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetDaemonPath(d, d.config.agent_files.log_file, v);
                }),
    S::Honoured("SlurmdParameters", SetAgentParameters,
                "config_overrides, l3cache_as_socket and numa_node_as_socket; allow_ecores, "
                "contain_spank and "
                "conmgr_* are harmless, and the rest not yet in effect"),
    S::Honoured("SlurmdPidFile",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetDaemonPath(d, d.config.agent_files.pid_file, v);
                })
        .Default(kDefaultAgentPidFile),
    S::Honoured("SlurmdPort", SetAgentPort).Number("6818"),
    S::Honoured("SlurmdSpoolDir",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetDaemonPath(d, d.config.agent_files.folder, v);
                })
        .Default(kDefaultSpoolFolder),
    S::Honoured("SlurmdSyslogDebug",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetLogDetail(d, d.config.agent_files.syslog_level, v);
                }),
    S::Honoured("SlurmdTimeout",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetSeconds(d.config.node_settings.silence_limit, v);
                })
        .Number("300", "sec"),
    S::Harmless("SlurmdUser", "an agent runs as whoever starts it").Default("root(0)"),
    S::Harmless("SlurmSchedLogFile", kNoSchedulerLog),
    S::Harmless("SlurmSchedLogLevel", kNoSchedulerLog).Number("0"),
    S::Honoured("SlurmctldPidFile",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetDaemonPath(d, d.config.controller_files.pid_file, v);
                })
        .Default(kDefaultControllerPidFile),
    S::Honoured("SrunEpilog", SetNodeHook<&NodeHooks::srun_epilog>),
    S::Harmless("SrunPortRange", "srun opens no port").Default("0-0"),
    S::Honoured("SrunProlog", SetNodeHook<&NodeHooks::srun_prolog>),
    S::Honoured("StateSaveLocation",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetDaemonPath(d, d.config.controller_files.folder, v);
                })
        .Default(kDefaultStateFolder),
    S::Honoured("SuspendExcNodes", SetSparedNodes),
    S::Honoured("SuspendExcParts", SetSparedPartitions),
    S::Honoured("SuspendExcStates", SetSparedStates),
    S::Honoured("SuspendProgram", SetPowerProgram<&PowerPolicy::suspend_program>),
    S::Honoured("SuspendRate", SetPowerRate<&PowerPolicy::suspend_rate>).Number("60", "nodes/min"),
    S::Honoured("SuspendTime", SetSuspendTime).Default("INFINITE"),
    S::Honoured("SuspendTimeout", SetPowerTimeout<&PowerPolicy::suspend_timeout>)
        .Number("30", "sec"),
    S::Harmless("SwitchParameters", kNoFabric),
    S::Harmless("SwitchType", kNoFabric),
    S::Honoured("TaskEpilog", SetNodeHook<&NodeHooks::task_epilog>),
    S::Honoured("TaskPlugin", SetTaskPlugins, "task/affinity and task/cgroup"),
    S::Honoured("TaskPluginParam", SetTaskParameters,
                "None, Threads, Cores, Sockets, Autobind, Verbose and OOMKillStep; SlurmdOffSpec "
                "is harmless, and the rest not yet in effect")
        .Default("(null type)"),
    S::Honoured("TaskProlog", SetNodeHook<&NodeHooks::task_prolog>),
    S::Harmless("TCPTimeout", kOwnProtocol).Number("2", "sec"),
    S::Harmless("TLSParameters", kOwnProtocol),
    S::Harmless("TLSType", kOwnProtocol),
    S::Honoured("TmpFS", SetTmpFolder).Default("/tmp"),
    S::NotYet("TopologyParam"),
    S::Honoured("TopologyPlugin", SetTopologyPlugin, "topology/tree and topology/block")
        .Default("topology/default"),
    S::Honoured("TrackWCKey", SetWckeyTracking).Default("No", Form::kYesNo),
    S::Harmless("TreeWidth", kOwnProtocol).Number("16"),
    S::NotYet("UrlParserType"),
    S::Refused("UsePam", "jobs open no PAM session").MetBy("No").Shown("No", Form::kYesNo),
    S::Honoured("UnkillableStepProgram", SetNodeHook<&NodeHooks::unkillable_program>),
    S::Honoured("UnkillableStepTimeout", SetUnkillableTimeout).Number("60", "sec"),
    S::NotYet("VSizeFactor").Number("0", "percent"),
    S::Honoured("WaitTime",
                [](ClusterDraft& d, Text v, Remarks&) {
                  return SetSeconds(d.config.node_settings.wait_time, v);
                })
        .Number("0", "sec"),
    S::Harmless("X11Parameters", "XAUTHORITY names a file of the step's own"),

    // Drover's own.
    S::Honoured("DroverEtcdEndpoints", SetEtcdEndpoints,
                "Drover's own: the members of the etcd that holds the controllers' log")
        .Hidden(),
    S::Honoured("DroverEtcdParameters", SetEtcdParameters,
                "Drover's own: ca_file, cert_file, key_file, prefix, lease_ms and quota_mib")
        .Hidden(),
    S::Honoured("DroverKeyFile", SetKeyFile,
                "Drover's own: the key that the daemons share. By default drover.key or slurm.key "
                "beside slurm.conf")
        .Hidden(),
    S::Honoured(
        "DroverSocketDir",
        [](ClusterDraft& d, Text v,
           Remarks&) { return SetDaemonPath(d, d.config.socket_folder, v); },
        "Drover's own: the folder of the daemons' Unix sockets")
        .Hidden(),
};

}  // namespace

std::span<const Setting<ClusterDraft>> ClusterSettings() {
  static const std::vector<S> all = [] {
    std::vector<S> table(std::begin(kSettings), std::end(kSettings));
    const std::span<const S> retired = RetiredSettings();
    table.insert(table.end(), retired.begin(), retired.end());
    return table;
  }();
  return all;
}

}  // namespace drover
