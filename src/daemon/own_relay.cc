#include "daemon/own_relay.h"

#include <sys/socket.h>
#include <unistd.h>

#include <functional>
#include <memory>
#include <utility>

#include "daemon/authenticator.h"
#include "daemon/metered_channel.h"
#include "daemon/relay.h"
#include "wire/caller.h"
#include "wire/own_link.h"

namespace drover {
namespace {

// Calls `finished` before it tidies up, which may have to wait for munged.
void Carry(const OwnLink::Settings& settings, Fd command, Fd daemon,
           const std::function<void()>& finished) {
  const std::unique_ptr<IoLoop> loop = IoLoop::Create();
  const Result<std::unique_ptr<Authenticator>> authenticator =
      Authenticator::Open(*loop, settings.auth);
  if (!authenticator.ok()) {
    const std::string refusal =
        RefusalBytes({ErrorCode::kUnauthenticated, authenticator.error().message});
    send(command.get(), refusal.data(), refusal.size(), MSG_NOSIGNAL);
    return;
  }
  Relay relay(nullptr, [&] { loop->Stop(); });
  Result<std::unique_ptr<Channel>> link = settings.daemon.others.empty()
                                              ? (*authenticator)->DialOver(std::move(daemon))
                                              : (*authenticator)->Dial(settings.daemon);
  // The daemon believes this only of root and SlurmUser.
  relay.Carry(MakePlainChannel(*loop, std::move(command)), std::move(link),
              LocalCaller(geteuid(), getegid()));
  loop->Run();
  finished();
}

}  // namespace

void RelayForOwnCommand(const OwnLink::Settings& settings, Fd command, Fd daemon) {
  Carry(settings, std::move(command), std::move(daemon), [] {});
}

int LinkProgramMain(int argc, char** argv) {
  const Result<OwnLink::Settings> settings = ReadLinkArguments(argc, argv);
  if (settings.ok()) {
    Carry(*settings, Fd(kLinkCommandFd), Fd(kLinkDaemonFd), [] { _exit(0); });
  } else {
    fmt::print(stderr, "{}: error: {}\n", kLinkProgramName, settings.error().message);
  }
  return 1;
}

}  // namespace drover
