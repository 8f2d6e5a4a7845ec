// Logins, and the cache with squashfs files as its images. tests/e2e/images-*.sh have registries.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/folder_tree.h"
#include "image/containers.h"
#include "image/inventory.h"
#include "image/logins.h"
#include "image/obtain.h"
#include "image/shelves.h"
#include "image/squashfs.h"
#include "image/tool.h"

namespace drover {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class FolderTest : public testing::Test {
 protected:
  static std::string MakeFolder() {
    std::string folder = testing::TempDir() + "image-XXXXXX";
    return mkdtemp(folder.data());
  }
  void TearDown() override { EXPECT_TRUE(RemoveTree(top_).ok()); }

  std::string Put(const std::string& name, std::string_view text, mode_t mode = 0644) {
    const std::string path = JoinPath(top_, name);
    EXPECT_TRUE(MakeFolders(ParentFolder(path), 0755).ok() && ReplaceFile(path, text, mode).ok());
    return path;
  }
  static bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

  const std::string top_ = MakeFolder();
};

TEST_F(FolderTest, RemovesDeepAndLockedTreesButFollowsNoLink) {
  const std::string outside = Put("outside/file", "x");
  Put("tree/locked/file", "x");
  ASSERT_EQ(symlink("../outside", (top_ + "/tree/link").c_str()), 0);
  ASSERT_EQ(chmod((top_ + "/tree/locked").c_str(), 0), 0);
  Fd level = *OpenFile(top_ + "/tree", O_PATH);
  for (int depth = 0; depth < 3000; ++depth) {
    ASSERT_EQ(mkdirat(level.get(), "deeper", 0700), 0);
    level.Reset(openat(level.get(), "deeper", O_PATH));
  }
  EXPECT_TRUE(RemoveTree(top_ + "/tree").ok());
  EXPECT_THAT(NamesIn(top_), ElementsAre("outside"));
  EXPECT_TRUE(Exists(outside));
}

class LoginTest : public FolderTest {
 protected:
  // USER:PASSWORD, "none", or the error.
  std::string For(const std::string& image, std::vector<std::string> environment = {}) {
    environment.insert(environment.end(), {"HOME=" + top_, "PATH=" + top_ + ":/usr/bin:/bin"});
    const Result<FoundLogin> found = FindLogin(*ParseImageReference(image), environment);
    if (!found.ok()) return found.error().message;
    if (!found->login) return "none";
    return found->login->user + ':' + found->login->password + found->login->identity_token;
  }
  void Netrc(std::string_view text) { Put(".config/enroot/.credentials", text); }
};

TEST_F(LoginTest, MatchesHostPortAndUser) {
  EXPECT_EQ(For("nvcr.io#a"), "none");
  Netrc(
      "# NGC\nmachine nvcr.io login $oauthtoken password k#y # the key\n"
      "machine auth.docker.io login hub password h\n"
      "machine lab login ann password a\nmachine lab\n  login bob\n  password \"b \\\"b\"\n"
      "machine lab:5000 login port password p\n");
  EXPECT_EQ(For("nvcr.io#a", {"oauthtoken=x"}), "$oauthtoken:k#y");
  EXPECT_EQ(For("ubuntu"), "hub:h");
  EXPECT_EQ(For("lab:1#a"), "ann:a");
  EXPECT_EQ(For("bob@lab#a"), "bob:b \"b");
  EXPECT_EQ(For("lab:5000#a"), "port:p");
  EXPECT_EQ(For("lab.example.org#a"), "none");
  EXPECT_THAT(For("cy@lab#a"), HasSubstr("no login for that user"));
}

TEST_F(LoginTest, ReadsFilesAsEditorsSaveThem) {
  for (const char* text :
       {"machine lab login a password b", "\xEF\xBB\xBFmachine lab login a password b\r\n",
        "\r\n\tmachine\tLAB  password b login a  \r\n\r\n#", "default login a password b\n"}) {
    Netrc(text);
    EXPECT_EQ(For("lab#x"), "a:b") << text;
  }
  Netrc("");
  Put(".docker/config.json", "\xEF\xBB\xBF{\"auths\": {\r\n\"lab\": {\"auth\": \"YTpi\"}}} \r\n");
  EXPECT_EQ(For("lab#x"), "a:b");
}

TEST_F(LoginTest, ExpandsVariablesAndCommands) {
  Put("elsewhere/.credentials",
      "machine a login $WHO password $KEY\nmachine b login u password ${KEY}\n"
      "machine c login u password $(echo \"$KEY)\" | tr k K) # why\n"
      "machine d login u password $2y$x\nmachine e login u password $(echo hunter2 >&2; exit 3)\n"
      "machine f login u password $hunter2\n");
  const std::vector<std::string> job = {"ENROOT_CONFIG_PATH=" + top_ + "/elsewhere", "KEY=k y",
                                        "WHO=ann"};
  EXPECT_EQ(For("a#x", job), "ann:k y");
  EXPECT_EQ(For("b#x", job), "u:k y");
  EXPECT_EQ(For("c#x", job), "u:K y)");
  EXPECT_EQ(For("d#x", job), "u:$2y$x");
  EXPECT_THAT(For("e#x", job), AllOf(HasSubstr("status 3"), Not(HasSubstr("hunter2"))));
  EXPECT_THAT(For("f#x", job), AllOf(HasSubstr("line 6: "), Not(HasSubstr("hunter2"))));
}

TEST_F(LoginTest, BadFilesAreNamedButNotQuoted) {
  Netrc("\nmachine lab login a password two hunter2\nmachine b");
  EXPECT_THAT(For("lab#x"), AllOf(HasSubstr(".credentials: line 2:"), Not(HasSubstr("hunter2"))));
  Netrc("");
  Put(".docker/config.json", R"({"auths": {"lab": {"password": hunter2)");
  EXPECT_THAT(For("lab#x"), AllOf(HasSubstr("config.json: "), Not(HasSubstr("hunter2"))));
}

TEST_F(LoginTest, ReadsDockersEntriesAndAsksItsHelpers) {
  Put(".docker/config.json", R"({"credsStore": "store", "credHelpers": {"cloud": "absent"},
      "auths": {"https://index.docker.io/v1/": {"auth": "aHViOmE6Yg=="}, "kept": {},
                "lab": {"username": "all", "password": "1"}, "lab/team": {"auth": "dGVhbToy"}}})");
  Put("docker-credential-store",
      R"sh(#!/bin/sh
      [ "$1 $(cat)" = "get kept" ] && echo '{"Username": "k", "Secret": "s"}')sh",
      0755);
  EXPECT_EQ(For("ubuntu"), "hub:a:b");
  EXPECT_EQ(For("lab#team/app"), "team:2");
  EXPECT_EQ(For("lab#teams/app"), "all:1");
  EXPECT_EQ(For("kept#app"), "k:s");
  EXPECT_EQ(For("other#app"), "none");
  EXPECT_THAT(For("cloud#app"), HasSubstr("docker-credential-absent"));
  EXPECT_EQ(FormatAuthFile("h", {"hub", "a:b"}), R"({"auths":{"h":{"auth":"aHViOmE6Yg=="}}})");
}

class CacheTest : public FolderTest {
 protected:
  void SetUp() override {
    if (!FindTool({"mksquashfs", "squashfs-tools"}, {}).ok()) GTEST_SKIP() << "no mksquashfs";
    ASSERT_TRUE(MakeFolders(cache_.folder, 0700).ok());
  }

  void Pack(const std::string& name, const std::string& text = std::string(1 << 20, 'x')) {
    Put("tree/data", text);
    const Status saved = SaveSquashfs(top_ + "/tree", {{"A=b c"}, "/app", {"/init"}, {"sh"}},
                                      JoinPath(top_, name), {});
    ASSERT_TRUE(saved.ok()) << saved.error().message;
  }
  Result<Image> Get(const std::string& name) {
    said_.clear();
    return ObtainImage(cache_, {.reference = *LocateImage(name, top_),
                                .progress = [this](std::string_view line) { said_ += line; }});
  }
  bool IsCached(const std::string& name) {
    return TakeInventory(cache_, {"list"})->find('/' + name + '\t') != std::string::npos;
  }
  std::vector<std::string> Scratches() { return NamesIn(PathOf(cache_, Shelf::kScratch)); }

  ImageCache cache_{.folder = top_ + "/cache"};
  std::string said_;
};

TEST_F(CacheTest, SavedImageKeepsItsConfigurationAndAChangeIsNoticed) {
  Pack("ubuntu", "one");
  {
    const Result<Image> image = Get("ubuntu");
    ASSERT_TRUE(image.ok()) << image.error().message;
    EXPECT_THAT(said_, HasSubstr("unpacking"));
    EXPECT_THAT(NamesIn(image->root), ElementsAre("data"));
    EXPECT_THAT(image->config.environment, ElementsAre("A=b c"));
    EXPECT_EQ(image->config.workdir, "/app");
    EXPECT_THAT(image->config.entrypoint, ElementsAre("/init"));
    EXPECT_EQ(image->pinned, top_ + "/ubuntu");
    EXPECT_EQ(Get("ubuntu")->root, image->root);
    EXPECT_EQ(said_, "");
  }
  Pack("ubuntu", "two");
  EXPECT_EQ(*ReadFile(Get("ubuntu")->root + "/data", 9), "two");
  EXPECT_EQ(ListImages(cache_).size(), 1U);
  EXPECT_THAT(Scratches(), IsEmpty());
}

TEST_F(CacheTest, ReadsEnrootsConfiguration) {
  Put("tree/etc/environment", "# note\r\nPATH=/opt/bin:/bin\r\nexport B=\"c d\"");
  Put("tree/etc/rc", "mkdir -p \"/my app\"\ncd \"/my app\" && unset OLDPWD || exit 1\n");
  ASSERT_TRUE(
      RunTool({{"mksquashfs", "p"}, {top_ + "/tree", top_ + "/e.sqsh", "-mem", "64M"}}).ok());
  const Result<Image> image = Get("e.sqsh");
  ASSERT_TRUE(image.ok()) << image.error().message;
  EXPECT_THAT(image->config.environment, ElementsAre("PATH=/opt/bin:/bin", "B=c d"));
  EXPECT_EQ(image->config.workdir, "/my app");
  EXPECT_THAT(image->config.entrypoint, ElementsAre("/bin/sh", "/etc/rc"));
}

TEST_F(CacheTest, EvictsLeastRecentlyUsedButNothingThatIsNeeded) {
  cache_.limit_bytes = (5 << 20) / 2;
  for (const char* name : {"a.sqsh", "b.sqsh", "c.sqsh"}) Pack(name);
  ASSERT_TRUE(Get("a.sqsh").ok() && Get("b.sqsh").ok());
  for (const ShelvedImage& image : ListImages(cache_)) {
    const timespec long_ago[2] = {{1, 0}, {1, 0}};  // File times are too coarse for a test.
    utimensat(AT_FDCWD, PathOf(cache_, Shelf::kImages, image.key).c_str(), long_ago, 0);
  }
  ASSERT_TRUE(Get("a.sqsh").ok() && Get("c.sqsh").ok());
  EXPECT_TRUE(IsCached("a.sqsh") && !IsCached("b.sqsh") && IsCached("c.sqsh"));

  ASSERT_TRUE(CreateContainer(cache_, "kept", *Get("a.sqsh")).ok());
  const Result<Image> leased = Get("c.sqsh");
  ASSERT_TRUE(Get("b.sqsh").ok());
  EXPECT_THAT(said_, HasSubstr("more than the cache's limit of 2.5 MiB"));
  EXPECT_TRUE(Evict(cache_, 0));
  EXPECT_TRUE(IsCached("a.sqsh") && !IsCached("b.sqsh") && IsCached("c.sqsh"));
}

TEST_F(CacheTest, NamedContainerLastsUntilItIsRemoved) {
  Pack("a.sqsh");
  Pack("b.sqsh");
  EXPECT_EQ(OpenContainer(cache_, "dev").error().code, ErrorCode::kNotFound);
  Result<StoredContainer> first = CreateContainer(cache_, "dev", *Get("a.sqsh"));
  ASSERT_TRUE(first.ok() && first->created);
  {
    const Result<StoredContainer> second = CreateContainer(cache_, "dev", *Get("b.sqsh"));
    ASSERT_TRUE(second.ok() && !second->created);
    EXPECT_EQ(second->image.pinned, top_ + "/a.sqsh");
  }
  ASSERT_TRUE(CopyImageInto(*first).ok());
  EXPECT_TRUE(Exists(first->copy + "/data"));
  EXPECT_EQ(OpenContainer(cache_, "dev")->copy, first->copy);
  EXPECT_EQ(*TakeInventory(cache_, {"remove", "dev"}), "kept\tdev\tit is in use\n");
  ASSERT_TRUE(ReleaseContainer(*std::move(first)).ok());
  EXPECT_THAT(*TakeInventory(cache_, {"remove", top_ + "/a.sqsh"}), HasSubstr("dev needs it"));
  EXPECT_THAT(*TakeInventory(cache_, {"prune"}),
              AllOf(HasSubstr("b.sqsh"), Not(HasSubstr("a.sqsh"))));
  EXPECT_THAT(*TakeInventory(cache_, {"remove", top_ + "/a.sqsh", "dev"}), Not(HasSubstr("kept")));
  EXPECT_EQ(*TakeInventory(cache_, {"list"}), "");
}

TEST_F(CacheTest, UnnamedContainerIsSweptOnceNobodyHoldsIt) {
  Pack("a.sqsh");
  Result<StoredContainer> container = CreateContainer(cache_, "", *Get("a.sqsh"));
  Put(container->upper + "/written", "x");
  EXPECT_THAT(CopyImageInto(*container).error().message, HasSubstr("needs an overlay"));
  SweepCache(cache_);
  EXPECT_TRUE(Exists(container->upper));
  container->lease.Reset();
  SweepCache(cache_);
  EXPECT_THAT(Scratches(), IsEmpty());
}

TEST_F(CacheTest, DamagedEntryIsMadeAnewAndBadFileLeavesNothing) {
  Pack("a.sqsh");
  const std::string record = RecordIn(ParentFolder(Get("a.sqsh")->root));
  Put(record, "");
  EXPECT_TRUE(Get("a.sqsh").ok());
  Put("cut.sqsh", ReadFile(top_ + "/a.sqsh", 1 << 20)->substr(0, 200));
  EXPECT_THAT(Get("cut.sqsh").error().message, HasSubstr("unsquashfs: "));
  EXPECT_THAT(Get("no.sqsh").error().message, HasSubstr("No such file"));
  EXPECT_THAT(Get("./tree").error().message, HasSubstr("not a regular file"));
  EXPECT_EQ(ListImages(cache_).size(), 1U);
  EXPECT_THAT(Scratches(), IsEmpty());
}

TEST_F(FolderTest, FencedToolWritesOnlyInsideItsFence) {
  if (syscall(SYS_landlock_create_ruleset, nullptr, 0, 1) < 2) GTEST_SKIP() << "no Landlock";
  const std::string inside = ParentFolder(Put("inside/old", ""));
  EXPECT_FALSE(RunTool({.tool = {"touch", "coreutils"},
                        .arguments = {inside + "/new", inside + "/../new"},
                        .fence = inside})
                   .ok());
  EXPECT_TRUE(Exists(inside + "/new"));
  EXPECT_FALSE(Exists(top_ + "/new"));
}

TEST_F(FolderTest, MissingToolIsNamedByItsPackage) {
  EXPECT_EQ(RunTool({{"no-such-tool", "its-package"}}).error().message,
            "this node lacks no-such-tool; install the package its-package");
}

}  // namespace
}  // namespace drover
