#include <gmock/gmock.h>

#include "base/text.h"
#include "directory/change.h"
#include "directory/flat_file.h"
#include "directory/listing.h"
#include "directory/merge.h"

namespace drover::directory {
namespace {

using testing::HasSubstr;

class FederationsTest : public testing::Test {
 protected:
  using Verb = ChangeDirectory::Verb;

  void SetUp() override {
    ASSERT_EQ(Change(Verb::kAdd, Entity::kCluster, "name=a,b,c"), "ok");
    ASSERT_EQ(Change(Verb::kAdd, Entity::kFederation, "name=f clusters=b,a"), "ok");
  }

  std::string Change(Verb verb, Entity entity, const std::string& where,
                     const std::string& set = "") {
    ChangeDirectory request{verb, entity};
    for (const std::string& word : Split(where, ' ')) request.where.push_back(ParseClause(word));
    for (const std::string& word : Split(set, ' ')) request.set.push_back(ParseClause(word));
    const Result<Proposal> proposal = Propose(directory_, site_, {actor_}, request);
    if (!proposal.ok()) return proposal.error().message;
    if (!proposal->outcome.found) return "nothing";
    directory_ = Share(Changed(*directory_, Difference(*directory_, proposal->next)));
    return "ok";
  }
  std::string SetMembers(const std::string& set) {
    return Change(Verb::kModify, Entity::kFederation, "name=f", set);
  }
  std::string SetCluster(const std::string& name, const std::string& set) {
    return Change(Verb::kModify, Entity::kCluster, "name=" + name, set);
  }
  std::string Shown() const {
    const ListDirectory request{.entity = Entity::kFederation,
                                .columns = {"Federation", "Cluster", "ID", "FedState", "Features"}};
    const Result<DirectoryRows> page = (*Listing::Make(directory_, {}, request))->NextPage();
    Names lines;
    for (const auto& row : page->rows) lines.push_back(Join(row.items, "|"));
    return Join(lines, " ");
  }

  Shared<Directory> directory_ = Share(InitialDirectory("a"));
  Site site_{.cluster = "a", .shared = true};
  std::string actor_ = "root";
};

TEST_F(FederationsTest, MembersGetTheLowestFreeIdAndKeepIt) {
  EXPECT_EQ(Shown(), "f|a|2|ACTIVE| f|b|1|ACTIVE|");
  EXPECT_EQ(SetMembers("clusters=c,a"), "ok");
  EXPECT_EQ(Shown(), "f|a|2|ACTIVE| f|c|1|ACTIVE|");
  EXPECT_EQ(SetMembers("clusters+=a"), "nothing");
  EXPECT_EQ(SetMembers("clusters+=b clusters-=a"), "ok");
  EXPECT_EQ(Shown(), "f|b|3|ACTIVE| f|c|1|ACTIVE|");
  EXPECT_THAT(SetMembers("clusters-=a"), HasSubstr("isn't assigned"));
  EXPECT_THAT(SetMembers("clusters+=nope"), HasSubstr("doesn't exist"));
  EXPECT_EQ(SetMembers("clusters="), "ok");
  EXPECT_EQ(Shown(), "f||||");
}

TEST_F(FederationsTest, HoldsSixtyThreeClusters) {
  Names more;
  for (int i = 3; i <= 63; ++i) more.push_back(fmt::format("n{}", i));
  ASSERT_EQ(Change(Verb::kAdd, Entity::kCluster, "name=" + Join(more, ","), "federation=f"), "ok");
  EXPECT_EQ(FederationOf(*directory_, "a").back()->membership.id, 63);
  EXPECT_THAT(SetMembers("clusters+=c"), HasSubstr("at most 63"));
  EXPECT_THAT(SetCluster("c", "federation=f"), HasSubstr("at most 63"));
}

TEST_F(FederationsTest, FeaturesOutlastTheFederation) {
  EXPECT_EQ(SetCluster("a", "features=Y,x features+=z features-=y"), "ok");
  EXPECT_THAT(SetCluster("a", "features=!x"), HasSubstr("can't begin"));
  EXPECT_EQ(Change(Verb::kDelete, Entity::kFederation, "name=f"), "ok");
  EXPECT_EQ(Shown(), "");
  EXPECT_EQ(FindCluster(*directory_, "a")->membership, Membership());
  EXPECT_EQ(FindCluster(*directory_, "a")->features, (Names{"x", "z"}));
}

TEST_F(FederationsTest, DrainingEndsDrainedOrRemoved) {
  EXPECT_THAT(SetCluster("c", "fedstate=drain"), HasSubstr("in no federation"));
  EXPECT_THAT(SetCluster("a", "fedstate=drained"), HasSubstr("Invalid FedState"));
  EXPECT_EQ(WithDrained(*directory_, "a")->version, directory_->version);
  ASSERT_EQ(SetCluster("a", "fedstate=drain"), "ok");
  ASSERT_EQ(SetCluster("b", "fedstate=drain+remove"), "ok");
  EXPECT_EQ(Shown(), "f|a|2|DRAIN| f|b|1|DRAIN+REMOVE|");
  directory_ = Share(*WithDrained(*WithDrained(*directory_, "a"), "b"));
  EXPECT_EQ(Shown(), "f|a|2|DRAINED|");
}

TEST_F(FederationsTest, AControllersNewAddressLeavesItsPlace) {
  directory_ = Share(*WithCluster(*directory_, {.name = "a", .contact = {"host", 7}}, ""));
  EXPECT_EQ(Shown(), "f|a|2|ACTIVE| f|b|1|ACTIVE|");
}

TEST_F(FederationsTest, AnEmptyStoreGetsItBackFromAController) {
  Names conflicts;
  directory_ = Share(*Merge(Share(WithoutClusters()), *directory_, "a", conflicts));
  EXPECT_EQ(Shown(), "f|a|2|ACTIVE| f|b|1|ACTIVE|");
  EXPECT_EQ(conflicts, Names());
}

TEST_F(FederationsTest, NeedsAnAdministratorAndASharedStore) {
  ASSERT_EQ(Change(Verb::kAdd, Entity::kUser, "name=op account=root", "adminlevel=operator"), "ok");
  actor_ = "op";
  EXPECT_THAT(SetMembers("clusters+=c"), HasSubstr("only administrators"));
  EXPECT_THAT(SetCluster("a", "fedstate=drain"), HasSubstr("only administrators"));
  actor_ = "root";
  site_.shared = false;
  EXPECT_THAT(SetMembers("clusters+=c"), HasSubstr("share one slurmdbd"));
  EXPECT_EQ(SetMembers("clusters-=a"), "ok");
}

}  // namespace
}  // namespace drover::directory
