#include "container/cdi.h"

#include <gmock/gmock.h>

namespace drover {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(Cdi, ReadsJsonWithTabsAndWindowsLineEnds) {
  const Result<CdiSpec> spec = ParseCdi(
      "\xEF\xBB\xBF{\r\n\t\"kind\":\"nvidia.com\\/gpu\", \r\n"
      R"("devices":[{"name":"0","containerEdits":{"deviceNodes":[{"path":"/dev/nvidia0"}]}}],)"
      R"("containerEdits":{"mounts":[{"hostPath":"/a","containerPath":"/b","options":["ro"]}],)"
      R"("hooks":[{"args":["hook","create-symlinks","--link","libcuda.so.1::/lib/libcuda.so"]}]}})",
      "gpu.json");
  ASSERT_TRUE(spec.ok()) << spec.error().message;
  EXPECT_EQ(spec->kind, "nvidia.com/gpu");
  EXPECT_THAT(spec->common.mounts, ElementsAre(ContainerMount{"/a", "/b", true}));
  EXPECT_THAT(spec->common.links, ElementsAre(Pair("libcuda.so.1", "/lib/libcuda.so")));
  EXPECT_THAT(spec->devices.at("0").devices,
              ElementsAre(ContainerMount{"/dev/nvidia0", "/dev/nvidia0"}));
}

TEST(Cdi, RefusesWhatIsNoSpecification) {
  for (const char* text :
       {"", "[]", "kind: [", "kind: a/gpu\ncontainerEdits: {mounts: [{hostPath: /a}]}"}) {
    const Result<CdiSpec> spec = ParseCdi(text, "gpu.yaml");
    ASSERT_FALSE(spec.ok()) << text;
    EXPECT_THAT(spec.error().message, testing::HasSubstr("gpu.yaml"));
  }
}

}  // namespace
}  // namespace drover
