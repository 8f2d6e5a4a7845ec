// The part of Sessions that answers `drover why`. Its trials need the scheduler, and so this
// thread. Questions therefore take turns, with a rest after each.
#include <algorithm>

#include "controller/sessions.h"
#include "core/explain.h"

namespace drover {
namespace {

// So questions get at most a quarter of the thread's time.
constexpr int kRestPerWork = 3;

}  // namespace

void Sessions::Report(SessionId id, const Session&, const Explain&) {
  questions_.push_back(id);
  if (questions_.size() == 1) AnswerFirstQuestion();
}

void Sessions::AnswerFirstQuestion() {
  const Duration began = surroundings_.loop.Uptime();
  if (const Session* session = Find(questions_.front()))
    AnswerQuestion(questions_.front(), *session);
  surroundings_.loop.After(kRestPerWork * (surroundings_.loop.Uptime() - began), [this] {
    questions_.pop_front();
    std::erase_if(questions_, [this](SessionId id) { return Find(id) == nullptr; });
    if (questions_.empty()) return questioners_.clear();
    ChooseNextQuestion();
    // An answer may tell only of what is durable.
    turns_.Join();
    turns_.EndNow();
    AnswerFirstQuestion();
  });
}

// Users take turns too.
void Sessions::ChooseNextQuestion() {
  const auto user_of = [this](SessionId id) { return Find(id)->caller.owner.uid; };
  const auto next = std::ranges::find_if(
      questions_, [&](SessionId id) { return !questioners_.contains(user_of(id)); });
  if (next == questions_.end()) {
    questioners_.clear();
  } else {
    std::rotate(questions_.begin(), next, next + 1);
  }
  questioners_.insert(user_of(questions_.front()));
}

void Sessions::AnswerQuestion(SessionId id, const Session& session) {
  const auto& request = std::get<Explain>(session.request->request);
  if (AskOriginWhy(id, session, request)) return;
  if (std::optional<Result<Explanation>> answer = Answer(cluster_, session.caller, request)) {
    if (!answer->ok()) return Send(id, answer->error());
    return CompleteExplanation(id, session, **std::move(answer));
  }
  // The history may be with slurmdbd, so the command asks it.
  Send(id, Fail(ErrorCode::kJobFinished, "the job is not in the queue"));
}

}  // namespace drover
