// The command lines of `drover operator` and `drover pod`.
#include "base/log.h"
#include "base/text.h"
#include "cli/common/options_alone.h"
#include "cli/drover/commands.h"
#include "operator/daemon.h"
#include "pod/pod_init.h"

namespace drover {
namespace {

using kube::OperatorOptions;

template <class Settings, std::string Settings::* member>
Status KeepKubeText(Settings& settings, std::string_view value) {
  settings.*member = value;
  return {};
}

template <std::string OperatorOptions::* member>
constexpr auto kOperatorText = KeepKubeText<OperatorOptions, member>;

constexpr Option<OperatorOptions> kOperatorOptions[] = {
    {{"image", 0, "IMAGE", "For the pods of clusters that name none"},
     kOperatorText<&OperatorOptions::image>},
    {{"watch-namespace", 0, "NAME", "Look after only this namespace's clusters"},
     kOperatorText<&OperatorOptions::watched_space>},
    {{"cluster-domain", 0, "DOMAIN", "That of Kubernetes's DNS, if not cluster.local"},
     kOperatorText<&OperatorOptions::dns_domain>},
    {{"lease", 0, "NAME", "The Lease that chooses a leader, if not drover-operator"},
     kOperatorText<&OperatorOptions::lease_name>},
    {{"address", 0, "ADDRESS", "Serve /healthz, /readyz and /metrics on this address alone"},
     kOperatorText<&OperatorOptions::listen_address>},
    {{"port", 0, "PORT", "Serve them on this port, not on 8080"},
     [](OperatorOptions& options, std::string_view value) -> Status {
       ASSIGN_OR_RETURN(const uint64_t port, ParseUnsigned(value, UINT16_MAX));
       options.port = static_cast<uint16_t>(port);
       return {};
     }},
    {{"webhook", 0, "FOLDER", "Hear of evictions on port 8443. It has tls.crt, tls.key and token"},
     kOperatorText<&OperatorOptions::webhook_folder>},
    {{"server", 0, "URL", "The API server, outside a pod"},
     kOperatorText<&OperatorOptions::server>},
    {{"account", 0, "FOLDER", "Has a service account's token, ca.crt and namespace, outside a pod"},
     kOperatorText<&OperatorOptions::account_folder>},
    {{"verbose", 'v', "", "Log in detail"},
     [](OperatorOptions&, std::string_view) -> Status {
       SetLogLevel(LogLevel::kDebug);
       return {};
     }},
};

template <auto member>
Status KeepPodAmount(PodGrant& grant, std::string_view value) {
  ASSIGN_OR_RETURN(grant.*member, ParseUint32(value));
  return {};
}

constexpr Option<PodGrant> kPodOptions[] = {
    {{"cpus", 0, "N", "The node's CPUs"}, KeepPodAmount<&PodGrant::cpus>},
    {{"memory", 0, "MIB", "The node's memory"}, KeepPodAmount<&PodGrant::memory_mib>},
    {{"gpus", 0, "N", "How many GPUs the pod was given"}, KeepPodAmount<&PodGrant::gpus>},
    {{"gpu-type", 0, "TYPE", "As in Gres=gpu:TYPE:N"}, KeepKubeText<PodGrant, &PodGrant::gpu_type>},
    {{"features", 0, "LIST", "The node's features"}, KeepKubeText<PodGrant, &PodGrant::features>},
    {{"address", 0, "ADDRESS", "Where srun reaches the pod"},
     KeepKubeText<PodGrant, &PodGrant::address>},
    {{"service", 0, "NAME", "The controller's Service. Once DNS lacks it, jobs are not waited for"},
     KeepKubeText<PodGrant, &PodGrant::service>},
    {{"privileged", 0, "", "Fence each job with cgroups"},
     [](PodGrant& grant, std::string_view) -> Status {
       grant.privileged = true;
       return {};
     }},
};

Status OperatorMain(const Arguments& arguments) {
  OperatorOptions options;
  RETURN_IF_ERROR(
      ReadOptionsAlone<OperatorOptions>(kDroverOperator, kOperatorOptions, arguments, options));
  if (options.image.empty()) return Fail(ErrorCode::kUsage, "--image is needed");
  return kube::RunOperator(options);
}

Status PodMain(const Arguments& arguments) {
  PodGrant grant;
  ASSIGN_OR_RETURN(
      const Arguments operands,
      ReadOptions<PodGrant>(kDroverPod, kPodOptions, arguments, Operands::kMixWithOptions, grant));
  if (operands.size() != 1 || !IsListed({"slurmctld", "slurmd", "sackd", "slurmdbd"}, operands[0]))
    return Fail(ErrorCode::kUsage, "name one of slurmctld, slurmd, sackd and slurmdbd");
  if (operands[0] != "slurmd" && arguments.size() != 1)
    return Fail(ErrorCode::kUsage, "the options are only for slurmd");
  return RunPodInit(operands[0], grant);
}

}  // namespace

const Command kDroverOperator = {
    .name = "drover operator",
    .synopsis = "--image IMAGE [OPTION...]",
    .summary = "Runs a cluster on Kubernetes for each SlurmCluster",
    .details = "The Helm chart runs it. Of several, one leads. Jobs go on while it is away.",
    .options = [] { return SpecsOf<OperatorOptions>(kOperatorOptions); },
    .run =
        [](const Arguments& arguments) {
          return ExitStatusOf(kDroverOperator, OperatorMain(arguments));
        },
};

const Command kDroverPod = {
    .name = "drover pod",
    .synopsis = "DAEMON [OPTION...]",
    .summary = "The first process of each of the operator's pods",
    .details =
        "It keeps the pod's slurm.conf and users current, and runs slurmctld, slurmd, sackd or "
        "slurmdbd. On SIGTERM a worker drains its node and waits for its jobs.",
    .options = [] { return SpecsOf<PodGrant>(kPodOptions); },
    .run = [](const Arguments& arguments) { return ExitStatusOf(kDroverPod, PodMain(arguments)); },
};

}  // namespace drover
