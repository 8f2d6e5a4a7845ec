// What a step's tasks say to their PMI server, and what the nodes' servers say to srun.

#include <array>
#include <utility>

#include "base/text.h"
#include "fuzz/target.h"
#include "mpi/hub.h"
#include "mpi/pmi_service.h"
#include "mpi/pmi_wire.h"

namespace drover::fuzz {
namespace {

mpi::Layout TwoNodes() { return {{"a", {0}}, {"b", {1, 2}}}; }

// All that a server says when its two tasks take turns, which NULs set apart. The bytes come in
// pieces of that size. Nothing if it gave up.
std::optional<std::string> PmiTranscript(std::string_view input, size_t piece_bytes) {
  std::string said;
  std::optional<std::string> fence;
  mpi::PmiService service(
      {.step_name = "9.0", .layout = TwoNodes(), .own_node = 1},
      [&](const mpi::Message& message) {
        said += mpi::EncodeFrame(message);
        if (const auto* entered = std::get_if<mpi::Fence>(&message)) fence = entered->data;
      },
      [&](uint32_t task, std::string_view bytes) { said += fmt::format("{}:{}", task, bytes); });
  uint32_t task = 0;
  for (const std::string& turn : Split(input, '\0')) {
    for (size_t at = 0; at < turn.size(); at += piece_bytes) {
      if (!Accepted(service.OnBytes(task, turn.substr(at, piece_bytes)))) return std::nullopt;
    }
    if (fence && !Accepted(service.OnFence(*std::exchange(fence, {})))) return std::nullopt;
    task = 1 - task;
  }
  return said;
}

bool TryPmiTasks(std::string_view input) {
  const std::optional<std::string> whole = PmiTranscript(input, input.size());
  CHECK(whole == PmiTranscript(input, 3));
  return whole.has_value();
}

template <mpi::PmiVersion kVersion>
bool TryPmiCommand(std::string_view input) {
  const size_t before = input.size();
  const auto command = mpi::TakePmiCommand(kVersion, input);
  if (!Accepted(command)) return false;
  CHECK(command->has_value() == (input.size() < before));
  return command->has_value();
}

// Returns whether the step may go on. The nodes take turns, which bytes of 255 set apart.
bool TryPmiHub(std::string_view input) {
  int endings = 0;
  std::array<mpi::FrameReader, 2> readers;
  mpi::Hub hub(
      TwoNodes(), 1 << 20, false,
      {[&](uint32_t node, std::string_view bytes) { CHECK(readers.at(node).Feed(bytes).ok()); },
       [&](std::string_view, std::optional<int32_t>) { ++endings; }});
  uint32_t node = 0;
  for (const std::string& turn : Split(input, '\xFF')) {
    hub.OnBytes(node, turn);
    node = 1 - node;
  }
  for (const uint32_t task : {0, 1, 2}) hub.OnTaskEnd(task, true);
  CHECK(endings <= 1);
  return endings == 0;
}

std::string PmiTwo(std::string_view body) { return fmt::format("{:<6}{}", body.size(), body); }

}  // namespace

Target PmiTarget() {
  const std::string next(1, '\0');
  const std::string one =
      "cmd=init pmi_version=1 pmi_subversion=1\ncmd=get_maxes\ncmd=get_my_kvsname\n"
      "cmd=put kvsname=9.0 key=k value=a b\ncmd=barrier_in\n";
  const std::string two = "cmd=init pmi_version=2\n" + PmiTwo("cmd=fullinit;pmirank=1;") +
                          PmiTwo("cmd=info-putnodeattr;key=k;value=a;;b;") +
                          PmiTwo("cmd=kvs-put;key=k;value=v;") + PmiTwo("cmd=kvs-fence;");
  const std::string fence = mpi::EncodeFrame(mpi::Fence{.data = "data"});
  const std::string fetch = mpi::EncodeFrame(mpi::Fetch{.id = 5, .task = 2});
  const std::string fetched = mpi::EncodeFrame(mpi::Fetched{.id = 1, .found = true, .data = "a"});
  return {
      {{"tasks",
        TryPmiTasks,
        {one + next + one + next + "cmd=get key=k\ncmd=finalize\n",
         two + next + two + next + PmiTwo("cmd=kvs-get;key=k;") +
             PmiTwo("cmd=info-getnodeattr;thrid=7;key=j;wait=TRUE;")},
        {"cmd=nonsense\n"}},
       {"PMI-1", TryPmiCommand<mpi::PmiVersion::kOne>, {"cmd=put key=a value=b\n"}, {"cmd=put"}},
       {"PMI-2",
        TryPmiCommand<mpi::PmiVersion::kTwo>,
        {PmiTwo("cmd=kvs-put;key=;;;value=b;")},
        {"-1    cmd=a;"}},
       {"nodes",
        TryPmiHub,
        {Join({fence + fetch, fence + fetched}, "\xFF")},
        {mpi::EncodeFrame(mpi::Abort{"why", 1}), mpi::EncodeFrame(mpi::Presence{.task = 9})}}},
      Split("cmd= mcmd=spawn key= value= abort exitcode= get_appnum get_universe_size ring "
            "ring-count= ring-left= ring-right= job-getid info-getjobattr PMI_process_mapping "
            "name-publish finalize ;;",
            ' ')};
}

}  // namespace drover::fuzz
