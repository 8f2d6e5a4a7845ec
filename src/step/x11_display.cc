#include "step/x11_display.h"

#include <utility>

#include "step/spool.h"

namespace drover {
namespace {

// Those below are left to real X servers.
constexpr uint16_t kFirstDisplay = 10;
constexpr uint16_t kDisplayCount = 1000;

// "localhost" may mean either address, so a display is ours only if neither is another's, who
// would be sent the cookie.
Result<std::vector<Fd>> ListenAsDisplay(uint16_t number) {
  std::vector<Fd> sockets;
  ASSIGN_OR_RETURN(sockets.emplace_back(), ListenTcp("127.0.0.1", kFirstX11Port + number));
  Result<Fd> second = ListenTcp("::1", kFirstX11Port + number);
  if (!second.ok() && second.error().code == ErrorCode::kBusy) return second.error();
  if (second.ok()) sockets.push_back(*std::move(second));
  return sockets;
}

// One entry, for that display of any host.
std::string AuthorityFile(uint16_t number, std::string_view cookie) {
  std::string bytes = "\xff\xff";
  const std::string display = std::to_string(number);
  for (const std::string_view field : {std::string_view(), {display}, kX11Protocol, cookie}) {
    bytes.append({'\0', static_cast<char>(field.size())}).append(field);
  }
  return bytes;
}

}  // namespace

Result<std::unique_ptr<X11Display>> X11Display::Open(IoLoop& loop, const RunPlan& plan,
                                                     std::string_view cookie, X11Tunnel::Link link,
                                                     std::vector<std::string>& environment) {
  if (cookie.size() != kX11CookieBytes) return Fail("the X11 cookie has the wrong size");
  for (uint16_t number = kFirstDisplay; number < kFirstDisplay + kDisplayCount; ++number) {
    Result<std::vector<Fd>> sockets = ListenAsDisplay(number);
    if (!sockets.ok() && sockets.error().code == ErrorCode::kBusy) continue;
    RETURN_IF_ERROR(sockets);
    ASSIGN_OR_RETURN(
        const std::string path,
        Spool(plan.context.spool_folder, plan.context.node)
            .StoreX11Authority(plan.launch.run, AuthorityFile(number, cookie), plan.job().owner));
    std::erase_if(environment, [](const std::string& entry) {
      return entry.starts_with("DISPLAY=") || entry.starts_with("XAUTHORITY=");
    });
    environment.push_back(fmt::format("DISPLAY=localhost:{}.0", number));
    environment.push_back("XAUTHORITY=" + path);
    return std::make_unique<X11Display>(loop, *std::move(sockets), std::move(link));
  }
  return Fail("node {} has no free X11 display", plan.context.node);
}

X11Display::X11Display(IoLoop& loop, std::vector<Fd> sockets, X11Tunnel::Link link)
    : link_(std::move(link)), tunnel_(loop, link_) {
  for (Fd& socket : sockets) {
    listeners_.push_back(Listener::Create(loop, std::move(socket), [this](Fd client) {
      if (!tunnel_.HasRoom()) return;
      link_.send({.connection = ++last_connection_, .opened = true});
      tunnel_.Add(last_connection_, std::move(client));
    }));
  }
}

}  // namespace drover
