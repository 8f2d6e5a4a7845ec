#include "accounting/directory_store.h"

#include "accounting/store_fixture.h"
#include "base/codec.h"

namespace drover {
namespace {

class DirectoryStoreTest : public StoreTest {
 protected:
  void Open(const std::string& name) {
    store_ = std::make_unique<DirectoryStore>(Connect(SchemaPart::kDirectory, name));
  }

  Shared<Directory> Restart(const Directory& copy = {}, const std::string& file = "db") {
    Open(file);
    return *store_->Register("lab", copy);
  }

  DirectoryStore::Applied AddAccount(const std::string& name, const std::string& request_id,
                                     bool preview = false) {
    const ChangeDirectory request{
        .entity = DirectoryEntity::kAccount, .where = {{"Name", name}}, .preview = preview};
    return *store_->Apply({"lab"}, {"root"}, request_id, request, Time());
  }

  std::unique_ptr<DirectoryStore> store_;
};

TEST_P(DirectoryStoreTest, RetryAfterRestartActsOnceAndIsAnsweredAsBefore) {
  Restart();
  const DirectoryStore::Applied first = AddAccount("x'); drop table transactions;", "1");
  EXPECT_EQ(EncodeMessage(*Restart()), EncodeMessage(*first.directory));
  const DirectoryStore::Applied again = AddAccount("x'); drop table transactions;", "1");
  EXPECT_TRUE(again.outcome.found);
  EXPECT_EQ(again.outcome.report, first.outcome.report);
  EXPECT_EQ(again.directory->version, first.directory->version);
  EXPECT_FALSE(AddAccount("x'); drop table transactions;", "2").outcome.found);
}

TEST_P(DirectoryStoreTest, PreviewChangesNothing) {
  const uint64_t version = Restart()->version;
  EXPECT_TRUE(AddAccount("a", "1", true).outcome.found);
  EXPECT_EQ(Restart()->version, version);
}

TEST_P(DirectoryStoreTest, EmptyStoreIsFilledFromTheControllersCopy) {
  Restart();
  const Shared<Directory> copy = AddAccount("a", "1").directory;
  Restart(*copy, "other");
  Directory filled = *Restart({}, "other");
  EXPECT_NE(std::exchange(filled.origin, copy->origin), copy->origin);
  filled.version = copy->version;
  EXPECT_EQ(EncodeMessage(filled), EncodeMessage(*copy));
}

TEST_P(DirectoryStoreTest, RestoredBackupWinsButUsesNoIdAgain) {
  Directory seen = *Restart();
  seen.version += 5;
  seen.last_association_id += 5;
  seen.accounts.insert(seen.accounts.begin(), Share(Account{"a"}));
  const Shared<Directory> copy = Share(seen);
  const Shared<Directory> restored = Restart(*copy);
  EXPECT_EQ(restored->accounts.size(), 1);
  EXPECT_GT(restored->version, copy->version);
  EXPECT_EQ(restored->last_association_id, copy->last_association_id);
}

TEST_P(DirectoryStoreTest, ASharedStoreTakesInWhatAClusterHadButOnlyOnce) {
  Restart({}, "own");
  const Shared<Directory> own = AddAccount("a", "1").directory;
  Open("shared");
  ASSERT_TRUE(store_->Enrol({"far"}, {}, "").ok());
  AddAccount("b", "1");
  const Shared<Directory> merged = *store_->Enrol({"lab", false, {"host", 7}}, *own, "");
  const DirectoryIndex lab(merged, "lab");
  ASSERT_NE(lab.OfAccount("a"), nullptr);
  EXPECT_EQ(lab.ParentOf(*lab.OfAccount("a")), lab.root());
  EXPECT_EQ(lab.OfAccount("b"), nullptr);
  EXPECT_NE(DirectoryIndex(merged, "far").OfAccount("b"), nullptr);
  EXPECT_EQ(merged->clusters.back()->contact.port, 7);

  const directory::Site site = {
      "lab", {}, [](const auto&) { return std::vector<directory::ActiveJob>(); }};
  const ChangeDirectory request = {
      ChangeDirectory::Verb::kDelete, DirectoryEntity::kAccount, {{"Name", "a"}}};
  ASSERT_TRUE(store_->Apply(site, {"root"}, "2", request, Time()).ok());
  EXPECT_EQ(DirectoryIndex(*store_->Enrol({"lab"}, *merged, ""), "lab").OfAccount("a"), nullptr);
}

RUN_ON_BOTH_STORES(DirectoryStoreTest);

}  // namespace
}  // namespace drover
