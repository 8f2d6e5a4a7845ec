#include <gmock/gmock.h>

#include "base/text.h"
#include "directory/change.h"
#include "directory/flat_file.h"
#include "directory/listing.h"

namespace drover::directory {
namespace {

using testing::HasSubstr;
using Verb = ChangeDirectory::Verb;
using enum Entity;

constexpr const char* kSite = R"(QOS - short
QOS - big
Cluster - lab
Account - science:MaxJobs=10:GrpTRES=cpu=100:QOS=normal,short
Account - art
Parent - science
User - boss:Coordinator=science:MaxWall=1:00:00
Account - chem:MaxJobs=4
Account - physics
Parent - chem
User - ann:MaxJobs=2:GrpTRES=gres/gpu:a100=1
Parent - art
User - bob:Partition=gpu:WCKeys='a,b'
User - op:AdminLevel=Operator
User - adm:AdminLevel=Admin
)";

std::vector<Clause> Clauses(std::string_view text) {
  std::vector<Clause> clauses;
  for (const std::string& word : Split(text, ' ')) clauses.push_back(ParseClause(word));
  return clauses;
}

class DirectoryTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(Load(kSite), "ok"); }

  std::string Apply(const std::string& actor, const ChangeDirectory& request) {
    const Site site{"lab", {"gpu", "gpu:a100"}, [&](const DirectoryIndex&) { return busy_; }};
    const Result<Proposal> proposal = Propose(directory_, site, {actor}, request);
    if (!proposal.ok())
      return proposal.error().code == ErrorCode::kDenied ? "denied" : proposal.error().message;
    if (!proposal->outcome.found) return "nothing";
    directory_ = Share(Changed(*directory_, Difference(*directory_, proposal->next)));
    return "ok";
  }
  std::string Load(std::string text, bool clean = false) {
    return Apply("root", {.verb = Verb::kLoad, .flat_file = std::move(text), .clean = clean});
  }
  std::string Add(const char* actor, Entity entity, const char* where, const char* set = "") {
    return Apply(actor, {Verb::kAdd, entity, Clauses(where), Clauses(set)});
  }
  std::string Modify(const char* actor, Entity entity, const char* where, const char* set) {
    return Apply(actor, {Verb::kModify, entity, Clauses(where), Clauses(set)});
  }
  std::string Delete(const char* actor, Entity entity, const char* where) {
    return Apply(actor, {Verb::kDelete, entity, Clauses(where)});
  }
  std::string List(Entity entity, const char* where, const char* columns, Viewpoint view = {}) {
    view.cluster = "lab";
    const auto listing =
        Listing::Make(directory_, view, {entity, Clauses(where), SplitList(columns)});
    const Result<DirectoryRows> page = (*listing)->NextPage();
    Names lines;
    for (const auto& row : page->rows) lines.push_back(Join(row.items, "|"));
    return Join(lines, " ");
  }
  DirectoryIndex Index() const { return {directory_, "lab"}; }

  Shared<Directory> directory_ = Share(InitialDirectory("Lab"));
  std::vector<ActiveJob> busy_;
};

TEST_F(DirectoryTest, LimitsAndQosAreInherited) {
  EXPECT_EQ(Modify("root", kUser, "name=ann", "qos+=big qos-=normal maxjobs=-1"), "ok");
  EXPECT_EQ(Modify("root", kAccount, "name=science", "maxtres=cpu=8,mem=2g"), "ok");
  EXPECT_EQ(Modify("root", kAccount, "name=chem", "maxcpus=2"), "ok");
  EXPECT_EQ(List(kAssociation, "user=ann", "maxjobs,qos,maxtres,grptres"),
            "4|big,short|cpu=2,mem=2G|gres/gpu:a100=1");
}

TEST_F(DirectoryTest, JobRunsUnderItsPartitionsAssociation) {
  EXPECT_EQ(Index().ForJob("bob", "", "debug"), nullptr);
  EXPECT_EQ(Add("root", kUser, "name=bob account=art"), "ok");
  EXPECT_EQ(Index().ForJob("bob", "", "debug")->partition, "");
  EXPECT_EQ(Index().ForJob("bob", "ART", "gpu")->partition, "gpu");
}

TEST_F(DirectoryTest, IdsAreNotUsedAgain) {
  const AssociationId first = Index().OfAccount("physics")->id;
  EXPECT_EQ(Delete("root", kAccount, "name=physics"), "ok");
  EXPECT_EQ(Add("root", kAccount, "name=physics"), "ok");
  EXPECT_GT(Index().OfAccount("physics")->id, first);
}

TEST_F(DirectoryTest, RefusesWhatWouldBeInconsistent) {
  EXPECT_THAT(Modify("root", kAccount, "name=science", "parent=chem"), HasSubstr("beneath itself"));
  EXPECT_THAT(Modify("root", kUser, "name=ann", "defaultqos=big"), HasSubstr("default qos"));
  EXPECT_THAT(Modify("root", kUser, "name=ann", "defaultaccount=art"),
              HasSubstr("aren't associated"));
  EXPECT_THAT(Modify("root", kQos, "name=big,short", "preempt=big,short"), HasSubstr("loop"));
  EXPECT_THAT(Add("root", kAccount, "name=a\033[2J"), HasSubstr("control character"));
  busy_ = {{JobId{7}, Index().ForJob("ann", "", "")->id}};
  EXPECT_THAT(Delete("root", kAccount, "name=science"), HasSubstr("Job(s) active"));
  EXPECT_EQ(Delete("root", kAccount, "name=physics"), "ok");
}

TEST_F(DirectoryTest, DeletingAnAccountLeavesNothingThatRefersToIt) {
  EXPECT_EQ(Add("root", kUser, "name=ann account=art"), "ok");
  EXPECT_EQ(Delete("root", kAccount, "name=science"), "ok");
  EXPECT_EQ(List(kAccount, "", "account"), "art root");
  EXPECT_EQ(List(kUser, "name=ann,boss", "user,defaultaccount"), "ann|art boss|");
  EXPECT_TRUE(Index().FindUser("boss")->coordinator_of.empty());
}

TEST_F(DirectoryTest, ResettingUsageReachesThoseBeneath) {
  EXPECT_EQ(Modify("op", kAccount, "name=science", "rawusage=0"), "ok");
  EXPECT_EQ(Index().ForJob("ann", "", "")->usage_resets, 1);
  EXPECT_EQ(Index().OfAccount("art")->usage_resets, 0);
}

TEST_F(DirectoryTest, CoordinatorManagesWhatIsBeneath) {
  EXPECT_EQ(Add("boss", kAccount, "name=bio", "parent=science"), "ok");
  EXPECT_EQ(Add("boss", kUser, "name=cy account=bio", "maxjobs=10 maxwall=60"), "ok");
  EXPECT_EQ(Add("boss", kCoordinator, "name=cy account=bio"), "ok");
  EXPECT_EQ(Modify("boss", kUser, "name=ann", "maxjobs=-1 fairshare=5 maxwall=30"), "ok");
  EXPECT_EQ(Modify("boss", kAccount, "name=physics", "parent=chem"), "ok");
  EXPECT_EQ(Delete("boss", kUser, "name=ann account=chem"), "ok");
  EXPECT_EQ(Delete("boss", kAccount, "name=bio"), "ok");
}

TEST_F(DirectoryTest, CoordinatorRaisesNobodyAboveTheirOwnRights) {
  ASSERT_EQ(Modify("root", kAccount, "name=chem", "maxwall=30"), "ok");
  for (const char* set : {"maxjobs=11", "grptres=cpu=101", "qos+=big", "qos=big", "priority=1",
                          "maxwall=61", "adminlevel=operator", "rawusage=0", "newname=eve"})
    EXPECT_EQ(Modify("boss", kUser, "name=ann", set), "denied") << set;
  for (const char* set : {"maxwall=-1", "maxwall=61", "fairshare=2", "adminlevel=admin"})
    EXPECT_EQ(Modify("boss", kUser, "name=boss", set), "denied") << set;
  for (const char* set : {"maxjobs=-1", "maxjobs=1", "parent=art"})
    EXPECT_EQ(Modify("boss", kAccount, "name=science", set), "denied") << set;
  EXPECT_EQ(Modify("boss", kAccount, "name=chem", "maxwall=-1"), "denied");
  EXPECT_EQ(Modify("boss", kAccount, "name=chem", "parent=root"), "denied");
  EXPECT_EQ(Modify("boss", kAccount, "name=art", "parent=science"), "denied");
  EXPECT_EQ(Modify("boss", kAccount, "name=art", "description=x"), "denied");
  EXPECT_EQ(Modify("boss", kUser, "name=bob", "defaultwckey=b"), "denied");
  EXPECT_EQ(Modify("boss", kUser, "adminlevel=none", "adminlevel=none"), "denied");
  EXPECT_EQ(Modify("boss", kQos, "name=short", "priority=9"), "denied");
  EXPECT_EQ(Add("boss", kUser, "name=boss account=physics"), "denied");
  EXPECT_EQ(Add("boss", kUser, "name=eve account=chem", "adminlevel=operator"), "denied");
  EXPECT_EQ(Add("boss", kUser, "name=eve account=art"), "denied");
  EXPECT_EQ(Add("boss", kCoordinator, "name=boss account=root"), "denied");
  EXPECT_EQ(Delete("boss", kUser, "name=boss account=science"), "denied");
  EXPECT_EQ(Delete("boss", kUser, "name=bob"), "denied");
  EXPECT_EQ(Delete("boss", kAccount, "name=science"), "denied");
}

TEST_F(DirectoryTest, CoordinatorMakesNoneWhoCouldGrantMore) {
  ASSERT_EQ(Add("boss", kUser, "name=cy account=science"), "ok");
  EXPECT_EQ(Add("boss", kCoordinator, "name=cy account=science"), "denied");
  ASSERT_EQ(Modify("boss", kUser, "name=cy", "maxwall=60"), "ok");
  EXPECT_EQ(Add("boss", kCoordinator, "name=cy account=science"), "ok");
  EXPECT_EQ(Modify("cy", kUser, "name=boss", "maxwall=-1"), "denied");
  EXPECT_EQ(Delete("boss", kUser, "name=cy account=science"), "denied");
  ASSERT_EQ(Add("root", kCoordinator, "name=ann account=chem"), "ok");
  EXPECT_EQ(Modify("boss", kUser, "name=ann", "maxjobs=1"), "ok");
}

TEST_F(DirectoryTest, CoordinatorTakesNoSharesFromOtherAccounts) {
  ASSERT_EQ(Modify("root", kAccount, "name=science", "fairshare=parent"), "ok");
  EXPECT_EQ(Modify("boss", kAccount, "name=chem", "fairshare=1000"), "denied");
  EXPECT_EQ(Add("boss", kUser, "name=cy account=science", "fairshare=1000"), "denied");
  EXPECT_EQ(Add("boss", kUser, "name=cy account=science"), "ok");
  EXPECT_EQ(Modify("boss", kUser, "name=ann", "fairshare=1000"), "ok");
  EXPECT_EQ(Modify("boss", kAccount, "name=chem", "fairshare=parent"), "denied");
}

TEST_F(DirectoryTest, FactorsAreNumbers) {
  EXPECT_EQ(Modify("root", kQos, "name=big", "usagefactor=0.25 grptres=energy=-1"), "ok");
  EXPECT_EQ(List(kQos, "name=big", "usagefactor"), "0.250000");
  for (const char* set : {"usagefactor=", "usagefactor=1x", "usagefactor=nan", "usagefactor=-2"})
    EXPECT_THAT(Modify("root", kQos, "name=big", set), HasSubstr("not a number")) << set;
}

TEST_F(DirectoryTest, OperatorMakesNoAdministrator) {
  EXPECT_EQ(Modify("op", kUser, "name=ann", "adminlevel=operator maxjobs=99"), "ok");
  EXPECT_EQ(Modify("op", kUser, "name=op", "adminlevel=admin"), "denied");
  EXPECT_EQ(Modify("op", kUser, "name=adm", "newname=friend"), "denied");
  EXPECT_EQ(Delete("op", kUser, "name=adm"), "denied");
  EXPECT_EQ(Modify("adm", kUser, "name=op", "adminlevel=admin"), "ok");
}

TEST_F(DirectoryTest, UserChoosesOnlyTheirOwnDefaults) {
  ASSERT_EQ(Add("root", kUser, "name=ann,bob account=physics"), "ok");
  EXPECT_EQ(Modify("ann", kUser, "name=ann", "defaultaccount=physics"), "ok");
  EXPECT_EQ(Modify("ann", kUser, "name=bob", "defaultaccount=physics"), "denied");
  EXPECT_EQ(Modify("ann", kUser, "name=ann", "maxjobs=3"), "denied");
  EXPECT_EQ(Add("stranger", kAccount, "name=mine"), "denied");
}

TEST_F(DirectoryTest, PrivateDataShowsOnlyOnesOwnAndCoordinated) {
  const Privacy hidden{.accounts = true, .users = true};
  EXPECT_EQ(List(kAssociation, "", "account,user,maxjobs", {{"ann"}, hidden}), "chem|ann|2");
  EXPECT_EQ(List(kAccount, "", "account", {{"ann"}, hidden}), "");
  EXPECT_EQ(List(kWckey, "", "name", {{"ann"}, hidden}), "");
  EXPECT_EQ(List(kUser, "", "user", {{"boss"}, hidden}), "ann boss");
  EXPECT_EQ(List(kAccount, "", "account", {{"boss"}, hidden}), "chem physics science");
}

TEST_F(DirectoryTest, DumpLoadsAsTheSame) {
  ASSERT_EQ(Add("root", kAccount, "name=o'x:#1", "fairshare=parent description=a:\"b\""), "ok");
  const Names dumped = Dump(Index());
  EXPECT_EQ(Load(Join(dumped, "\n")), "nothing");
  ASSERT_EQ(Load("Cluster - lab\nAccount - other", true), "ok");
  EXPECT_EQ(List(kAccount, "", "account"), "other root");
  EXPECT_EQ(Load(Join(dumped, "\r\n"), true), "ok");
  EXPECT_EQ(Dump(Index()), dumped);
}

TEST_F(DirectoryTest, ADumpWithCommentsAndRelativeLimitsLoads) {
  EXPECT_EQ(Load("QOS - 'part':Flags='Relative':GrpTRES=cpu=50\nCluster - lab\n"
                 "Account - 'new':Comment='PI: Smith':Fairshare=3"),
            "ok");
  EXPECT_TRUE(Index().FindQos("part")->Has(QosFlag::kRelative));
  EXPECT_THAT(Join(Dump(Index()), "\n"), HasSubstr(":Comment='PI: Smith':Fairshare=3"));
}

TEST_F(DirectoryTest, BadFileNamesItsLine) {
  EXPECT_THAT(Load("Cluster - lab\nAccount - x\nParent - y"), HasSubstr("line(3)"));
  EXPECT_THAT(Load("Cluster - lab\nAccount - 'x"), HasSubstr("not closed"));
  EXPECT_THAT(Load("Cluster - lab\nUser - u:MaxJobs=many"), HasSubstr("MaxJobs"));
  EXPECT_THAT(Load(""), HasSubstr("no Cluster line"));
}

}  // namespace
}  // namespace drover::directory
