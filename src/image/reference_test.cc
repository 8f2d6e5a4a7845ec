#include "image/reference.h"

#include <gmock/gmock.h>

#include "image/documents.h"
#include "image/registry.h"

namespace drover {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kDigest = "sha256:" + std::string(64, 'a');

std::string Spelt(const std::string& text) {
  const Result<ImageReference> reference = ParseImageReference(text);
  if (!reference.ok()) return reference.error().message;
  const std::string spelt = FormatImageReference(*reference);
  const Result<ImageReference> again = ParseImageReference(spelt);
  EXPECT_TRUE(again.ok() && again->kind == reference->kind && FormatImageReference(*again) == spelt)
      << spelt;
  return spelt;
}

TEST(ReferenceTest, FillsInDefaults) {
  const std::pair<std::string, std::string> cases[] = {
      {"ubuntu", "docker.io#library/ubuntu:latest"},
      {"ubuntu:22.04", "docker.io#library/ubuntu:22.04"},
      {"docker://pytorch/pytorch", "docker.io#pytorch/pytorch:latest"},
      {"index.docker.io/ubuntu", "docker.io#library/ubuntu:latest"},
      {"nvcr.io/nvidia/cuda:11.2.2-devel", "nvcr.io#nvidia/cuda:11.2.2-devel"},
      {"NVCR.io#nvidia/cuda", "nvcr.io#nvidia/cuda:latest"},
      {"registry.example.org:5000\\#team/app:1", "registry.example.org:5000#team/app:1"},
      {"localhost/app", "localhost#app:latest"},
      {"host:5000/a__b/c--d.e", "host:5000#a__b/c--d.e:latest"},
      {"[::1]:5000/app", "[::1]:5000#app:latest"},
      {"docker://$oauthtoken@nvcr.io#a/b", "$oauthtoken@nvcr.io#a/b:latest"},
      {"ann@example.org@host#app", "ann@example.org@host#app:latest"},
      {"ubuntu@" + kDigest, "docker.io#library/ubuntu@" + kDigest},
      {"ann@host:1#app:2@" + kDigest, "ann@host:1#app:2@" + kDigest},
      {"docker://app:1.tar", "docker://docker.io#library/app:1.tar"},
  };
  for (const auto& [text, spelt] : cases) EXPECT_EQ(Spelt(text), spelt);
}

TEST(ReferenceTest, KnowsFiles) {
  for (const char* text : {"env.sqsh", "./ubuntu", "../a b/c", "/a:b#c", "nvidia+cuda+11.sqsh",
                           "a.tar.gz", "oci-archive:x", "docker-archive:/x"}) {
    EXPECT_EQ(Spelt(text), text);
    EXPECT_NE(ParseImageReference(text)->kind, ImageReference::Kind::kRegistry) << text;
  }
  EXPECT_EQ(LocateImage("./env.sqsh", "/w")->path, "/w/env.sqsh");
  EXPECT_EQ(LocateImage("oci-archive:a/b", "/w")->path, "/w/a/b");
  EXPECT_EQ(LocateImage("/env.sqsh", "/w")->path, "/env.sqsh");
  EXPECT_EQ(LocateImage("bin", "/")->repository, "library/bin");
}

TEST(ReferenceTest, SaysWhatIsWrong) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "names no image"},
      {"host#", "names no image"},
      {"Ubuntu", "lower case"},
      {"a:", "not a tag"},
      {"a:-b", "not a tag"},
      {"a//b", "not an image's name"},
      {"a/../b", "not an image's name"},
      {"--all", "not an image's name"},
      {"a b", "not an image's name"},
      {"#a", "not a registry"},
      {"h:99999#a", "not a registry"},
      {"a@sha256:12", "64 lower-case"},
      {"@a", "user"},
      {"dockerd://a", "not a source"},
      {"oci-archive:", "not the path"},
  };
  for (const auto& [text, cause] : cases) EXPECT_THAT(Spelt(text), HasSubstr(cause)) << text;
}

TEST(ReferenceTest, NeverRepeatsPassword) {
  for (const char* text :
       {"ann:hunter2@host#a", "docker://ann:hunter2@host/a:1", "https://ann:hunter2@host/a"}) {
    EXPECT_THAT(Spelt(text), AllOf(HasSubstr(".credentials"), Not(HasSubstr("hunter2"))));
  }
}

TEST(ReferenceTest, ContainerNameIsOneFileName) {
  EXPECT_TRUE(CheckContainerName("cuda-11.2.2").ok());
  for (const char* name : {"", ".", "..", "a/b", "a:b", "a\nb"}) {
    EXPECT_FALSE(CheckContainerName(name).ok()) << name;
  }
}

TEST(RegistryTest, PlainHttpIsForLoopbackAndListedHosts) {
  const ImageCache cache{.plain_http_registries = {"Lab", "store:5000"}};
  for (const char* host :
       {"localhost:1", "127.0.0.1", "127.9.9.9:5", "[::1]", "[::1]:5", "lab:80", "store:5000"}) {
    EXPECT_TRUE(AllowsPlainHttp(cache, host)) << host;
  }
  for (const char* host : {"127.0.0.1.example.org", "localhost.example.org", "128.0.0.1", "store",
                           "store:1", "lab2"}) {
    EXPECT_FALSE(AllowsPlainHttp(cache, host)) << host;
  }
}

TEST(ManifestTest, ChoosesPlainestVariantForThisArchitecture) {
  const Manifest index{{{"1", "linux", "amd64", "v3"},
                        {"2", "windows", "amd64"},
                        {"3", "linux", "amd64"},
                        {"4", "linux", "arm64", "v8"},
                        {"5", "unknown", "unknown"}}};
  EXPECT_EQ(*ChooseManifest(index, "amd64"), "3");
  EXPECT_EQ(*ChooseManifest(index, "arm64"), "4");
  EXPECT_THAT(ChooseManifest(index, "s390x").error().message,
              AllOf(HasSubstr("linux/arm64"), Not(HasSubstr("unknown"))));
}

TEST(ManifestTest, SurvivesNonsense) {
  EXPECT_FALSE(ParseManifest("<html>").ok());
  EXPECT_FALSE(ParseManifest(R"({"manifests": [{"digest": "sha256:../../x"}]})").ok());
  EXPECT_EQ(
      ParseManifest(R"({"layers": [1, {"size": "2"}, {"size": 3}], "config": 4})")->layer_bytes,
      3U);
  EXPECT_THAT(ParseImageDescription(R"({"config": {"Env": ["A=b", "C", 1, "=d"], "Cmd": null}})")
                  ->config.environment,
              testing::ElementsAre("A=b"));
}

}  // namespace
}  // namespace drover
