#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "shapes/controller.h"
#include "shapes/directory.h"
#include "shapes/document.h"
#include "shapes/history.h"
#include "shapes/jobs.h"
#include "shapes/schema.h"

namespace drover::shapes {
namespace {

using Json = nlohmann::json;

Json Parsed(const std::function<void(JsonWriter&)>& write) {
  std::string text;
  JsonWriter json([&](std::string_view bytes) {
    text += bytes;
    return Status();
  });
  write(json);
  EXPECT_TRUE(json.Finish().ok());
  return Json::parse(text);
}

Json SchemaOf(DocumentKind kind) {
  return Parsed([&](JsonWriter& json) { WriteSchema(json, kind); });
}

// Stricter than JSON Schema: an object must have exactly the keys that are described.
void ExpectFits(const Json& value, const Json& schema, const std::string& path) {
  const std::string type = schema.at("type");
  if (value.is_null()) {
    EXPECT_TRUE(schema.value("nullable", false)) << path;
  } else if (type == "object") {
    ASSERT_TRUE(value.is_object()) << path;
    for (const auto& member : value.items())
      EXPECT_TRUE(schema.at("properties").contains(member.key())) << path << "." << member.key();
    for (const auto& member : schema.at("properties").items()) {
      ASSERT_TRUE(value.contains(member.key())) << path << "." << member.key();
      ExpectFits(value.at(member.key()), member.value(), path + "." + member.key());
    }
  } else if (type == "array") {
    ASSERT_TRUE(value.is_array()) << path;
    for (const Json& item : value) ExpectFits(item, schema.at("items"), path + "[]");
  } else {
    EXPECT_EQ(type == "integer" && value.is_number_integer() ? "integer" : value.type_name(), type)
        << path;
  }
}

Json DocumentOf(DocumentKind kind, const std::function<void(ShapeWriter&)>& write_members,
                const Envelope& envelope = {}) {
  Json document = Parsed([&](JsonWriter& json) {
    ShapeWriter out(json);
    BeginDocument(out);
    write_members(out);
    EndDocument(out, envelope);
  });
  ExpectFits(document, SchemaOf(kind), "");
  return document;
}

TEST(Shapes, SlurmsOwnDocumentsFitTheSchemas) {
  using enum DocumentKind;
  for (const auto& [name, kind] : std::map<std::string, DocumentKind>{{"node", kNodes},
                                                                      {"partition", kPartitions},
                                                                      {"ping", kPings},
                                                                      {"sacct", kHistory},
                                                                      {"sdiag", kStatistics},
                                                                      {"sinfo", kNodeSummaries},
                                                                      {"squeue", kJobs},
                                                                      {"sshare", kShares}})
    ExpectFits(Json::parse(std::ifstream("tests/json/" + name + ".json")), SchemaOf(kind), name);
}

TEST(Shapes, EveryKindHasASchema) {
  for (int kind = 1; kind <= static_cast<int>(DocumentKind::kQos); ++kind)
    EXPECT_GT(SchemaOf(static_cast<DocumentKind>(kind)).at("properties").size(), 3U) << kind;
}

TEST(Shapes, AnErrorHasSlurmsNumber) {
  const Notice notice = NoticeOf(Fail("Invalid partition name specified: no 'x'"), "sbatch");
  const Json error = DocumentOf(DocumentKind::kEmpty, [](ShapeWriter&) {},
                                {.errors = {notice}, .warnings = {notice}})["errors"][0];
  EXPECT_EQ(error["error_number"], 2000);
  EXPECT_EQ(error["error"], "Invalid partition name specified");
  EXPECT_EQ(error["description"], "Invalid partition name specified: no 'x'");
}

TEST(Shapes, ACoreIsAllocatedIfAnyOfItsThreadsIs) {
  const Hardware hardware = {.cpus = 8, .sockets = 2, .cores_per_socket = 2, .threads_per_core = 2};
  const Site site({}, {.nodes = {{.config = {.name = "n", .hardware = hardware}}}});
  const Job job = {
      .request = Share(JobRequest()),
      .state = JobState::kRunning,
      .allocation = {{.node = "n", .cpus = 1, .cpu_ids = IdSet::FromRanges({{5, 5}})}}};
  const Json document = DocumentOf(DocumentKind::kJobs, [&](ShapeWriter& out) {
    BeginJobs(out);
    WriteJob(out, site, {.job = Share(job)}, {});
    EndJobs(out, {});
  });
  std::vector<std::string> cores;
  for (const Json& socket :
       document["jobs"][0]["job_resources"]["nodes"]["allocation"][0]["sockets"]) {
    for (const Json& core : socket["cores"]) cores.push_back(core["status"][0]);
  }
  EXPECT_THAT(cores,
              testing::ElementsAre("UNALLOCATED", "UNALLOCATED", "ALLOCATED", "UNALLOCATED"));
}

TEST(Shapes, AJobWhoseStepsComeInPartsIsOneItem) {
  const auto part = [](StepId id, bool more) {
    const Step step = {
        .id = id, .state = JobState::kCompleted, .usage = {.user_cpu = Duration(750)}};
    const Job job = {.id = JobId{7}, .request = Share(JobRequest()), .steps = {Share(step)}};
    return HistoryRows{.rows = {{.job = job, .more_steps = more}}};
  };
  const Json jobs = DocumentOf(DocumentKind::kHistory, [&](ShapeWriter& out) {
    HistoryWriter history(out);
    history.Write("lab", part(StepId{0}, true));
    history.Write("lab", part(StepId::kExtern, false));
    history.End();
  })["jobs"];
  ASSERT_EQ(jobs.size(), 1U);
  EXPECT_EQ(jobs[0]["steps"][0]["step"]["id"], "7.extern");
  EXPECT_EQ(jobs[0]["steps"][1]["step"]["id"], "7.0");
  EXPECT_EQ(jobs[0]["time"]["total"], (Json{{"seconds", 1}, {"microseconds", 500'000}}));
}

Directory LabDirectory() {
  Directory directory = InitialDirectory("lab");
  directory.accounts.push_back(Share(Account{"physics", "Physics", "science"}));
  directory.users.push_back(
      Share(User{.name = "ann", .defaults = {{"lab", "physics"}}, .coordinator_of = {"physics"}}));
  directory.associations.push_back(Share(Association{.id = AssociationId{8},
                                                     .parent = directory.associations[0]->id,
                                                     .cluster = "lab",
                                                     .account = "physics",
                                                     .group = {.tres = {{"cpu", 64}}},
                                                     .max = {.jobs = 5}}));
  directory.associations.push_back(Share(Association{.id = AssociationId{9},
                                                     .parent = AssociationId{8},
                                                     .cluster = "lab",
                                                     .account = "physics",
                                                     .user = "ann"}));
  directory.qos.push_back(Share(Qos{.name = "short",
                                    .flags = 1U << static_cast<int>(QosFlag::kDenyOnLimit),
                                    .per_user = {.jobs = 2},
                                    .per_job = {.wall = std::chrono::hours(2)}}));
  return directory;
}

TEST(Shapes, AnAssociationShowsWhatItInherits) {
  const Json rows = DocumentOf(DocumentKind::kAssociations, [](ShapeWriter& out) {
    WriteAssociations(out, LabDirectory(),
                      [](const Association& row) { return row.account == "physics"; });
  })["associations"];
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[0]["parent_account"], "root");
  EXPECT_EQ(rows[0]["max"]["tres"]["total"][0]["count"], 64);
  EXPECT_EQ(rows[1]["lineage"], "/physics/0-ann/");
  EXPECT_EQ(rows[1]["is_default"], true);
  EXPECT_EQ(rows[1]["qos"], Json::array({"normal"}));
  EXPECT_EQ(rows[1]["max"]["jobs"]["active"]["number"], 5);
  EXPECT_TRUE(rows[1]["max"]["tres"]["total"].empty());
}

TEST(Shapes, AccountsUsersAndQosShowTheirOwn) {
  const Directory lab = LabDirectory();
  const Json account = DocumentOf(DocumentKind::kAccounts,
                                  [&](ShapeWriter& out) { WriteAccounts(out, lab); })["accounts"]
                           .back();
  EXPECT_EQ(account["coordinators"][0]["name"], "ann");
  EXPECT_EQ(account["associations"].size(), 2U);
  const Json user =
      DocumentOf(DocumentKind::kUsers, [&](ShapeWriter& out) { WriteUsers(out, lab); })["users"]
          .back();
  EXPECT_EQ(user["default"]["account"], "physics");
  const Json qos =
      DocumentOf(DocumentKind::kQos, [&](ShapeWriter& out) { WriteQos(out, lab); })["qos"].back();
  EXPECT_EQ(qos["flags"], Json::array({"DENY_LIMIT"}));
  EXPECT_EQ(qos["limits"]["max"]["wall_clock"]["per"]["job"]["number"], 120);
  EXPECT_EQ(qos["limits"]["max"]["jobs"]["active_jobs"]["per"]["user"]["number"], 2);
  EXPECT_EQ(qos["limits"]["max"]["jobs"]["per"]["user"]["infinite"], true);
}

}  // namespace
}  // namespace drover::shapes
