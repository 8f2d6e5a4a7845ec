#include "config/container_conf.h"

#include <gmock/gmock.h>

#include "model/container_mounts.h"

namespace drover {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(ContainerConf, IsReadAsAnEditorOnWindowsLeavesIt) {
  ContainerSettings settings;
  Findings findings;
  ReadContainerConf(
      "\xEF\xBB\xBF"
      "CacheSize=2G \r\nmounthome=no\r\nMounts=/a,tmpfs:/b\r\nMounts=/c:/d:ro+rprivate\r\n"
      "TagLifetime=0 PlainHttpRegistries=Lab:5000",
      "containers.conf", settings, findings);
  ASSERT_TRUE(findings.ToStatus().ok()) << findings.ToStatus().error().message;
  EXPECT_EQ(settings.cache_mib, 2048U);
  EXPECT_EQ(settings.defaults.mount_home, false);
  EXPECT_EQ(settings.tag_lifetime, Duration());
  EXPECT_EQ(FormatContainerMounts(settings.mounts), "/a:/a,tmpfs:/b,/c:/d:ro");
  EXPECT_THAT(settings.plain_http_registries, ElementsAre("lab:5000"));
}

TEST(ContainerConf, NamesWhatIsWrong) {
  for (const char* line : {"CacheFolder=cache", "Mounts=data:/data", "Mounts=tmpfs",
                           "Writable=maybe", "PlainHttpRegistries=http://lab", "CacheSise=1G"}) {
    ContainerSettings settings;
    Findings findings;
    ReadContainerConf(line, "containers.conf", settings, findings);
    ASSERT_FALSE(findings.ToStatus().ok()) << line;
    EXPECT_THAT(findings.ToStatus().error().message, HasSubstr("containers.conf:1"));
  }
}

TEST(PlugStack, GivesPyxissDefaultsAndNamesWhatIsNotInEffect) {
  ContainerSettings settings;
  Findings findings;
  ReadPlugStack(
      "\xEF\xBB\xBF# Plugins\r\noptional x11.so\r\n"
      "required\t/lib/spank_pyxis.so runtime_path=/run/p container_scope=job remap_root=1 \r",
      "plugstack.conf", settings, findings);
  EXPECT_TRUE(findings.ToStatus().ok());
  EXPECT_EQ(settings.defaults.remap_root, true);
  EXPECT_THAT(findings.notes(), ElementsAre(HasSubstr("x11.so"), HasSubstr("container_scope")));
}

}  // namespace
}  // namespace drover
