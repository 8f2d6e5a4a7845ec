#include "shapes/schema.h"

#include <array>

#include "shapes/controller.h"
#include "shapes/directory.h"
#include "shapes/document.h"
#include "shapes/history.h"
#include "shapes/jobs.h"
#include "shapes/nodes.h"

namespace drover::shapes {
namespace {

// One blank row of each kind, since a list is described by writing one item.
struct Specimens {
  Site site;
  Job job = {.request = Share(JobRequest()), .steps = {Share(Step())}};
  NodeRow node;
  Partition partition;
  Directory directory = {.accounts = {Share(Account())},
                         .users = {Share(User())},
                         .associations = {Share(Association())},
                         .qos = {Share(Qos())}};
};

void DescribeHistory(ShapeWriter& out, const Specimens& blank) {
  HistoryWriter history(out);
  history.Write({}, {.rows = {{.job = blank.job}}});
  history.End();
}

void DescribeMembers(ShapeWriter& out, DocumentKind kind) {
  const Specimens blank;
  switch (kind) {
    case DocumentKind::kEmpty:
      return;
    case DocumentKind::kJobs:
      BeginJobs(out);
      WriteJob(out, blank.site, {.job = Share(blank.job)}, {});
      return EndJobs(out, {});
    case DocumentKind::kSteps:
      BeginSteps(out);
      WriteStep(out, blank.site, blank.job, Step(), {});
      return EndSteps(out, {});
    case DocumentKind::kNodes:
      return WriteNodes(out, blank.site, std::array{&blank.node}, {});
    case DocumentKind::kPartitions:
      return WritePartitions(out, blank.site, std::array{&blank.partition}, {});
    case DocumentKind::kNodeSummaries:
      out.BeginList("sinfo");
      WriteNodeSummaries(out, blank.site, std::array{NodeSummary{&blank.partition, {&blank.node}}});
      return out.EndList();
    case DocumentKind::kPings:
      return WritePings(out, {});
    case DocumentKind::kStatistics:
      return WriteStatistics(out, {});
    case DocumentKind::kReservations:
      return WriteReservations(out, {});
    case DocumentKind::kLicenses:
      return WriteLicenses(out, {}, {});
    case DocumentKind::kShares:
      return WriteShares(out, ShareRows{.rows = {ShareRow()}});
    case DocumentKind::kHistory:
      return DescribeHistory(out, blank);
    case DocumentKind::kAccounts:
      return WriteAccounts(out, blank.directory);
    case DocumentKind::kUsers:
      return WriteUsers(out, blank.directory);
    case DocumentKind::kAssociations:
      return WriteAssociations(out, blank.directory);
    case DocumentKind::kQos:
      return WriteQos(out, blank.directory);
  }
}

}  // namespace

void WriteSchema(JsonWriter& json, DocumentKind kind) {
  WriteSchema(json, [kind](ShapeWriter& out) { DescribeMembers(out, kind); });
}

void WriteSchema(JsonWriter& json, const std::function<void(ShapeWriter&)>& write_members) {
  ShapeWriter out(json, ShapeWriter::Mode::kDescribing);
  BeginDocument(out);
  write_members(out);
  EndDocument(out, {});
}

}  // namespace drover::shapes
