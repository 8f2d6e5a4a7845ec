#include "operator/manifests.h"

#include <gmock/gmock.h>

#include "operator/pod_templates.h"
#include "operator/workers.h"

namespace drover::kube {
namespace {

using testing::HasSubstr;
using testing::Not;

ClusterSpec SpecFrom(std::string_view spec) {
  const Json cluster = ParseJson(fmt::format(
      R"({{"metadata": {{"name": "lab", "namespace": "hpc", "uid": "u"}}, "spec": {}}})", spec));
  EXPECT_TRUE(cluster.is_object());
  return ReadSpec(cluster, "drover:1");
}

// slurm.conf, or what is wrong.
std::string ConfFrom(std::string_view spec) {
  const Result<ConfigText> text = WriteConfigText(SpecFrom(spec));
  return text.ok() ? text->files.at("slurm.conf") : "error: " + text.error().message;
}

std::string WorkerFingerprint(std::string_view text) {
  const ClusterSpec spec = SpecFrom(text);
  return AnnotationOf(WorkerTemplate(spec, spec.pools.at(0), "cluster.local"), kTemplateAnnotation);
}

TEST(Quantities, AreReadAsKubernetesDoes) {
  EXPECT_EQ(ReadQuantity("1.5Gi"), 1.5 * (1 << 30));
  EXPECT_EQ(ReadQuantity("500m"), 0.5);
  EXPECT_EQ(ReadQuantity("2e3"), 2000);
  EXPECT_EQ(ReadQuantity("1E"), 1e18);
  EXPECT_EQ(ReadQuantity(3), 3);
  for (const char* bad : {"", "-1", "1K", "1ki", "1 ", "Gi", "inf"})
    EXPECT_FALSE(ReadQuantity(bad)) << bad;
}

TEST(Sizes, ComeFromLimitsThenRequestsThenTheSmallestHostThatFits) {
  const ClusterSpec spec = SpecFrom(R"({"slurmd": {"resources": {
      "limits": {"cpu": "2500m", "nvidia.com/gpu": 2}, "requests": {"cpu": 1}}},
      "nodePools": [{"name": "tiny", "resources": {"requests": {"cpu": "100m", "memory": "1G"}}}]})");
  std::vector<Object> hosts;
  for (const char* spare :
       {R"({"cpu": 4, "memory": "1Gi"})", R"({"cpu": 8, "memory": "8Gi", "nvidia.com/gpu": "4"})"})
    hosts.push_back(std::make_shared<Json>(
        ParseJson(fmt::format(R"({{"status": {{"allocatable": {}}}}})", spare))));
  const NodeConfig main = ForeseenNode(spec.pools[0], hosts);
  EXPECT_EQ(main.hardware.cpus, 2);
  EXPECT_EQ(main.hardware.memory_mib, 8192);
  EXPECT_EQ(FormatGresList(main.gres), "gpu:2");
  const NodeConfig tiny = ForeseenNode(spec.pools[1], hosts);
  EXPECT_EQ(tiny.hardware.cpus, 1);
  EXPECT_EQ(tiny.hardware.memory_mib, 953);
}

TEST(Names, AreTakenApartOnlyIfTheyAreTheClusters) {
  const ClusterSpec spec = SpecFrom("{}");
  EXPECT_EQ(PlaceOf(spec, "lab-gpu-a100-12")->pool, "gpu-a100");
  EXPECT_EQ(PlaceOf(spec, "lab-gpu-a100-12")->ordinal, 12);
  for (const char* other : {"lab-1", "lab-gpu-01", "lob-gpu-1", "lab-gpu-x", "n1", ""})
    EXPECT_FALSE(PlaceOf(spec, other)) << other;
}

TEST(SlurmConf, PoolsMayShareAPartition) {
  const std::string text = ConfFrom(R"({"nodePools": [
      {"name": "a", "partition": "gpu", "resources": {"limits": {"cpu": 4, "memory": "8Gi", "nvidia.com/gpu": 2}}},
      {"name": "b", "partition": "gpu", "partitionConf": "MaxTime=60",
       "resources": {"limits": {"cpu": 8, "memory": "8Gi", "nvidia.com/gpu": 1}}},
      {"name": "c", "partitionConf": "DefMemPerNode=100 DroverDefaultGpus=NONE"}]})");
  EXPECT_THAT(text, HasSubstr("PartitionName=gpu Nodes=a,b Default=YES DroverDefaultGpus=ALL "
                              "DefMemPerCPU=1024 DefMemPerGPU=4096 MaxTime=60\n"));
  EXPECT_THAT(text,
              HasSubstr("PartitionName=c Nodes=c DefMemPerNode=100 DroverDefaultGpus=NONE\n"));
}

TEST(SlurmConf, ExtraLinesReplaceTheDefaults) {
  const std::string text = ConfFrom(R"({"slurmd": {},
      "extraConf": "ReturnToService=1\nPartitionName=short Nodes=slurmd Default=YES"})");
  EXPECT_THAT(text, Not(HasSubstr("ReturnToService=2")));
  EXPECT_THAT(text, HasSubstr("PartitionName=main Nodes=slurmd DroverDefaultGpus=ALL"));
}

TEST(SlurmConf, RefusesWhatWouldBreakTheCluster) {
  const auto with = [](std::string_view extra) {
    return ConfFrom(fmt::format(R"({{"slurmd": {{}}, "extraConf": "{}"}})", extra));
  };
  EXPECT_THAT(with(R"(KillWait=5\nKilWait=5)"), HasSubstr("slurm.conf:2"));
  EXPECT_THAT(with("statesavelocation=/tmp"), HasSubstr("the operator sets statesavelocation"));
  EXPECT_THAT(with("include more.conf"), HasSubstr("Include can't be used"));
  EXPECT_THAT(with(R"(Incl\\ # so\nude more.conf)"), HasSubstr("Include can't be used"));
  EXPECT_THAT(with(R"(# include nothing\nProlog=/shared/include/prolog)"), Not(HasSubstr("error")));
  EXPECT_THAT(ConfFrom(R"({"users": [{"name": "a", "uid": 7}, {"name": "b", "uid": 7}]})"),
              HasSubstr("b has the uid of another"));
}

TEST(SlurmConf, SaysWhetherLimitsAreEnforced) {
  EXPECT_FALSE(WriteConfigText(SpecFrom("{}"))->enforces_limits);
  EXPECT_TRUE(WriteConfigText(SpecFrom(R"({"extraConf": "AccountingStorageEnforce=safe"})"))
                  ->enforces_limits);
}

TEST(SpecRecords, AreReadOnlyByTheClusterThatTheyWereMadeFor) {
  const Json record = SpecRecord(SpecFrom(R"({"slurmd": {"replicas": 3}})")).object;
  const auto read_by = [](const char* uid, const Json& found) {
    return WithRecordedSpec({{"metadata", {{"uid", uid}}}, {"spec", {{"image", "bad"}}}}, found);
  };
  EXPECT_EQ(JsonText(At(read_by("u", record), {"spec"})), R"({"slurmd":{"replicas":3}})");
  EXPECT_TRUE(read_by("other", record).is_null());
  for (const char* key : {"spec", "apiVersion"}) {
    Json damaged = record;
    damaged["data"][key] = "[1";
    EXPECT_TRUE(read_by("u", damaged).is_null()) << key;
  }
}

TEST(Storage, AChoiceOutlastsTheStorageClasses) {
  const ClusterSpec spec = SpecFrom("{}");
  const auto choose = [&](const StorageFacts& facts) {
    return StorageRecord(ChooseStorage(spec, facts));
  };
  const Json claim = choose({.has_default_class = true});
  EXPECT_EQ(TextAt(claim, {"claimName"}), "drover-state-lab-controller-0");
  EXPECT_EQ(choose({.recorded = claim}), claim);
  EXPECT_EQ(choose({.has_own_claim = true}), claim);
  const Json folder = choose({.controller_host = "first"});
  EXPECT_EQ(JsonText(folder), R"({"host":"first","hostPath":"/var/lib/drover/hpc"})");
  EXPECT_EQ(choose({.recorded = folder, .has_default_class = true, .controller_host = "second"}),
            folder);
}

TEST(Templates, HoldingTheControllerToItsHostDoesNotRestartIt) {
  StateStorage storage = {StateStorage::Kind::kHostPath, "/state"};
  const Json free = ControllerTemplate(SpecFrom("{}"), storage, "");
  storage.host = "first";
  const Json held = ControllerTemplate(SpecFrom("{}"), storage, "");
  EXPECT_THAT(JsonText(At(held, {"spec", "affinity", "nodeAffinity"})),
              HasSubstr(R"("values":["first"])"));
  EXPECT_THAT(JsonText(At(held, {"spec", "tolerations"})),
              HasSubstr("node.kubernetes.io/unschedulable"));
  EXPECT_TRUE(At(free, {"spec", "tolerations"}).is_null());
  EXPECT_EQ(AnnotationOf(free, kTemplateAnnotation), AnnotationOf(held, kTemplateAnnotation));
}

TEST(Templates, TheLoginPodDoesNotPropagateMountsToItsHost) {
  const ClusterSpec spec = SpecFrom(R"({"slurmd": {"privileged": true, "volumeMounts":
      [{"name": "data", "mountPath": "/data", "mountPropagation": "Bidirectional"}]}})");
  EXPECT_TRUE(CheckPodFields(spec).ok());
  EXPECT_THAT(JsonText(WorkerTemplate(spec, spec.pools[0], "")), HasSubstr("Bidirectional"));
  EXPECT_THAT(JsonText(LoginTemplate(spec, "")), HasSubstr("HostToContainer"));
}

TEST(Templates, OnlyAChangeToThePodOutdatesAWorker) {
  const std::string plain = WorkerFingerprint(R"({"slurmd": {}})");
  EXPECT_EQ(
      WorkerFingerprint(
          R"({"extraConf": "KillWait=1", "users": [], "slurmd": {"replicas": 9, "partition": "p"}})"),
      plain);
  EXPECT_NE(WorkerFingerprint(R"({"image": "drover:2", "slurmd": {}})"), plain);
}

TEST(Templates, FieldsThatWouldHaveNoEffectAreRefused) {
  const auto check = [](std::string_view spec) {
    const Status status = CheckPodFields(SpecFrom(spec));
    return status.ok() ? "ok" : status.error().message;
  };
  EXPECT_THAT(check(R"({"slurmd": {}, "volumes": [{"name": "data"}]})"),
              HasSubstr("no pool's volumeMounts has"));
  EXPECT_THAT(check(R"({"slurmd": {"gpuType": "a100"}})"), HasSubstr("gpuType needs GPUs"));
  EXPECT_THAT(check(R"({"slurmd": {"features": ["gpu"]}, "nodePools": [{"name": "gpu"}]})"),
              HasSubstr("pool slurmd: the feature gpu"));
  EXPECT_EQ(check(R"({"nodePools": [{"name": "gpu", "features": ["gpu", "ib"]}]})"), "ok");
  EXPECT_THAT(check(R"({"slurmd": {"partition": "default"}})"), HasSubstr("can't be named"));
  EXPECT_THAT(check(R"({"slurmd": {"volumeMounts": [{"mountPropagation": "Bidirectional"}]}})"),
              HasSubstr("needs privileged"));
  EXPECT_THAT(
      check(R"({"slurmd": {"privileged": true, "resources": {"limits": {"amd.com/gpu": 1}}}})"),
      HasSubstr("can't tell which"));
}

}  // namespace
}  // namespace drover::kube
