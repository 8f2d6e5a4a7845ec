#include "dashboard/supervisor_calls.h"

#include <deque>

#include "step/visit.h"

namespace drover::dashboard {

std::vector<Result<VisitMessage>> CallSupervisors(const StepAccess& access,
                                                  const std::vector<SupervisorCall>& calls) {
  // Longer than a supervisor waits for its file system.
  constexpr Duration kPatience = std::chrono::seconds(5);
  static const Result<std::unique_ptr<Tls>> kTls = Tls::Create(Tls::Rehearsal::kNo);
  std::vector<Result<VisitMessage>> answers(calls.size(), kTls.error());
  if (!kTls.ok() || calls.empty()) return answers;

  const std::unique_ptr<IoLoop> loop = IoLoop::Create();
  std::deque<Visit> visits;
  size_t waiting = calls.size();
  for (const SupervisorCall& call : calls) {
    const auto settle = [&, place = visits.size()](Result<VisitMessage> answer) {
      answers[place] = std::move(answer);
      visits[place].HangUp();
      if (--waiting == 0) loop->Stop();
    };
    visits.emplace_back(
        *loop, **kTls,
        Visit::Target{access, call.step, call.node, call.purpose, kPatience, call.opening},
        Visit::Handlers{.on_message = [settle](VisitMessage& answer) { settle(std::move(answer)); },
                        .on_failure = settle});
  }
  loop->Run();
  return answers;
}

}  // namespace drover::dashboard
