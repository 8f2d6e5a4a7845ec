// What crosses connections: the codec, deltas, and any request that an ordinary user can make up.

#include "base/delta.h"
#include "core/sibling_messages.h"
#include "fuzz/edits.h"
#include "fuzz/lab.h"
#include "fuzz/target.h"
#include "step/stream_messages.h"
#include "step/visit_messages.h"
#include "wire/messages.h"

namespace drover::fuzz {
namespace {

// Of a job that runs.
const JobRow& SampleRow() {
  static const JobRow kRow = [] {
    Lab lab;
    CHECK(lab.Ask(PlainSubmission()));
    return lab.Jobs().at(0);
  }();
  return kRow;
}

// With no member that is shared with anything else.
JobRow Unshared(const JobRow& row) {
  JobRow copy;
  CHECK(DecodeMessage(EncodeMessage(row), copy).ok());
  return copy;
}

bool TryDeltaBytes(std::string_view bytes) {
  const JobRow base = Unshared(SampleRow());
  JobRow row = base;
  const bool applied = Accepted(ApplyDelta(bytes, row));
  const std::string unchanged = EncodeMessage(SampleRow());
  CHECK(EncodeMessage(base) == unchanged);
  if (!applied) return false;
  UndoDelta(bytes, base, row);
  CHECK(EncodeMessage(row) == unchanged);
  return true;
}

bool TryChain(std::string_view bytes) {
  return Accepted(ReadChain<JobRow>(bytes, [](const JobRow& row) { CHECK(row.job != nullptr); }));
}

// Returns whether the two jobs that the input makes differ.
bool TryDeltaOfEdits(std::string_view input) {
  Edits edits(input);
  JobRow edited = SampleRow();
  edits.Change(edited);
  const JobRow from = Unshared(edited);
  edits.Change(edited);
  const JobRow to = Unshared(edited);
  std::string difference;
  AppendDelta(from, to, difference);
  JobRow row = from;
  CHECK(ApplyDelta(difference, row).ok() && EncodeMessage(row) == EncodeMessage(to));
  UndoDelta(difference, from, row);
  CHECK(EncodeMessage(row) == EncodeMessage(from));
  return !difference.empty();
}

template <class T>
bool AskEdited(Lab& lab, Edits& edits, T request) {
  edits.Change(request);
  const std::string bytes = Encode(RequestFrame{.request = std::move(request)});
  RequestFrame frame;
  CHECK(Decode(bytes, frame).ok());
  return lab.Ask(frame.request);
}

// Requests that start out sound, about job 1, which runs, and job 2, which is held.
bool TakeTurn(Lab& lab, Edits& edits) {
  const uint8_t choice = edits.TakeByte();
  const JobId id{choice / 128U + 1};
  const JobFilter filter{.jobs = {{.id = id}}};
  switch (choice % 16) {
    case 0:
      return AskEdited(lab, edits, ControlJobs{.filter = filter});
    case 1:
    case 2:
      return AskEdited(lab, edits, UpdateJobs{.filter = filter});
    case 3:
    case 4:
      return AskEdited(lab, edits, CreateStep{.job = id});
    case 5:
      return AskEdited(lab, edits, EndAllocation{.id = id});
    case 6:
      return AskEdited(lab, edits, ListJobs{.filter = filter});
    case 7:
      return AskEdited(lab, edits, Explain{.job = JobRef{.id = id}});
    case 8:
      return AskEdited(
          lab, edits,
          SetCrontab{.text = "@daily a\n", .entries = {{PlainSubmission(), "@daily", 1, 1}}});
    case 9:
      lab.Pass(std::chrono::minutes(edits.TakeByte()));
      return true;
    case 10:
      lab.ExitScript(id);
      return true;
    default:
      return AskEdited(lab, edits, PlainSubmission());
  }
}

// Returns whether all were granted.
bool TryRequests(std::string_view input) {
  constexpr int kMostTurns = 8;
  Lab lab;
  SubmitJob held = PlainSubmission();
  held.hold = true;
  CHECK(lab.Ask(PlainSubmission()) && lab.Ask(held));
  Edits edits(input);
  bool granted = true;
  for (int turn = 0; turn < kMostTurns && !edits.ended(); ++turn)
    granted = TakeTurn(lab, edits) && granted;
  lab.Inspect();
  return granted;
}

bool TrySiblingMessage(std::string_view bytes) {
  return RoundTrips(bytes, sibling::Decode, sibling::Encode);
}

bool TryPreamble(std::string_view bytes) {
  return RoundTrips(bytes, DecodePreamble, EncodePreamble);
}

bool TryVisit(std::string_view input) {
  const auto decode = [](std::string_view bytes) -> Result<VisitMessage> {
    VisitMessage message;
    RETURN_IF_ERROR(DecodeVisit(bytes, message));
    return message;
  };
  return RoundTrips(input, decode, EncodeVisit);
}

// Each is one turn, with no change.
std::vector<std::string> SoundTurns() {
  std::vector<std::string> turns;
  for (const char choice : {'\0', '\3', '\6', '\7', '\10', '\11', '\12', '\13'})
    turns.push_back({choice, '\0'});
  return turns;
}

}  // namespace

Target FramesTarget() {
  const JobRow& row = SampleRow();
  JobRow other = row;
  other.planned_nodes = "n[1-2]";
  other.job = Share(Job{.id = JobId{9}, .request = Share(JobRequest{.name = "job 2"})});
  std::string difference;
  AppendDelta(row, other, difference);
  std::string chain;
  AppendToChain(StartOfChain<JobRow>(), row, chain);
  AppendToChain(row, other, chain);
  // No change, and then one that sets the first member to 9.
  const std::string new_id = {0, 1, 0, 0, 9};
  const std::vector<std::string> cut = {"\x0A\x05", "\xFF"};
  return {
      {{"a user's requests", TryRequests, SoundTurns(), {"\5"}},
       {"requests",
        MessageRoundTrips<RequestFrame>,
        {Encode(RequestFrame{kProtocolVersion, "id", PlainSubmission()})},
        cut},
       {"replies",
        MessageRoundTrips<ReplyFrame>,
        {Encode(ReplyFrame{JobRows{{row}}}), Encode(ReplyFrame{Fail("no")})},
        cut},
       {"greetings", MessageRoundTrips<Hello>, {Encode(Hello{kProtocolVersion})}, cut},
       {"reports", MessageRoundTrips<Report>, {Encode(Report(Register{"n1"}))}, cut},
       {"orders", MessageRoundTrips<Order>, {Encode(Order(Launch()))}, cut},
       {"siblings", TrySiblingMessage, {sibling::Encode(sibling::Bid())}, cut},
       {"deltas", TryDeltaBytes, {difference}, cut},
       {"chains", TryChain, {chain}, cut},
       {"deltas of edits", TryDeltaOfEdits, {new_id}, {""}},
       {"a stream's preamble", TryPreamble, {EncodePreamble({JobId{7}})}, cut},
       {"a stream's frames",
        MessageRoundTrips<StreamFrame>,
        {Encode(StreamFrame{1, 2, 3, "a"})},
        cut},
       {"a stream's messages",
        MessageRoundTrips<StreamMessage>,
        {Encode(StreamMessage(StartTasks{.environment = {"A=b"}, .work_dir = "/"}))},
        cut},
       {"visits", TryVisit, {EncodeVisit(Finished{"why"})}, cut}},
      {"\1p", "\1q", "\2n1", "\6n[1-2]", "\3gpu", "\3lic", "\3a&b", std::string(9, '\xFF') + '\1'}};
}

}  // namespace drover::fuzz
