#include "operator/controller_link.h"

#include <algorithm>
#include <array>

#include "base/random.h"
#include "base/users.h"
#include "wire/messages.h"
#include "wire/node_pages.h"
#include "wire/sockets.h"

namespace drover::kube {
namespace {

constexpr Duration kAnswerPatience = std::chrono::seconds(3);

bool IsOfTheLink(const Status& outcome) {
  return !outcome.ok() && outcome.error().code == ErrorCode::kUnreachable;
}

}  // namespace

void ControllerLink::Aim(std::vector<Endpoint> controllers, std::string key) {
  if (key != key_ || std::ranges::count(controllers, dialled_, &Endpoint::address) == 0)
    channel_.reset();
  controllers_ = std::move(controllers);
  key_ = std::move(key);
}

Status ControllerLink::Exchange(Request request, const std::function<void(Reply&)>& on_part) {
  const bool of_nodes = std::holds_alternative<ListNodes>(request);
  Reply joined;
  const std::string frame =
      Encode(RequestFrame{kProtocolVersion, RandomBytes(kRequestIdBytes), std::move(request)});
  bool begun = false;
  const auto deliver = [&](Reply& part) {
    begun = true;
    of_nodes ? AddNodePage(part, joined) : on_part(part);
  };
  Status outcome = Fail(ErrorCode::kUnreachable, "no controller is running");
  if (channel_) outcome = Converse(frame, deliver);
  for (const Endpoint& controller : controllers_) {
    if (begun || !IsOfTheLink(outcome)) break;
    outcome = Dial(controller);
    if (outcome.ok()) outcome = Converse(frame, deliver);
  }
  if (of_nodes && outcome.ok()) on_part(joined);
  return outcome;
}

Status ControllerLink::Dial(const Endpoint& controller) {
  if (!tls_) {
    ASSIGN_OR_RETURN(tls_, Tls::Create(Tls::Rehearsal::kNo));
  }
  Result<Fd> socket = ConnectTcp(controller.address, controller.port);
  if (!socket.ok()) return Error{ErrorCode::kUnreachable, socket.error().message};
  const std::array keys = {Tls::NameKey(key_)};
  channel_ = MakeSocketChannel(*loop_, *std::move(socket), tls_->Begin(Tls::Side::kClient, keys));
  dialled_ = controller.address;
  const Caller root = {.owner = {0, 0, "root", "root"}, .host = ShortHostName()};
  channel_->Send(Encode(Hello{kProtocolVersion, Hello::Role::kRelay, root}));
  return {};
}

Status ControllerLink::Converse(const std::string& request,
                                const std::function<void(Reply&)>& on_part) {
  std::optional<Status> outcome;
  const auto finish = [&](Status status) {
    if (outcome) return;
    outcome = std::move(status);
    loop_->Stop();
  };
  const auto lose = [&](std::string why) {
    finish(Error{ErrorCode::kUnreachable, std::move(why)});
  };
  Loop::TimerId timer = Loop::TimerId::kNone;
  const auto wait_anew = [&] {
    loop_->Cancel(timer);
    timer = loop_->After(kAnswerPatience, [&] { lose("it does not answer"); });
  };
  const auto on_frame = [&](std::string_view bytes) {
    ReplyFrame frame;
    if (!Decode(bytes, frame).ok()) return lose("its reply is malformed");
    if (const auto* error = std::get_if<Error>(&frame.reply)) return finish(*error);
    on_part(frame.reply);
    frame.more ? wait_anew() : finish({});
  };
  bool closed = false;
  // The loop runs only in here, so no handler is called once what it refers to has gone.
  channel_->Start({.on_frame = on_frame, .on_closed = [&](const Error& why) {
                     closed = true;
                     lose(why.message);
                   }});
  channel_->Send(request);
  wait_anew();
  while (!outcome) loop_->Run();
  loop_->Cancel(timer);
  if (closed || IsOfTheLink(*outcome)) channel_.reset();
  return *outcome;
}

}  // namespace drover::kube
