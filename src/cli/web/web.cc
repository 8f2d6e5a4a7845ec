// drover web: a link that signs in to the dashboard, and a gateway on loopback that serves it.
#include "cli/web/web.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "cli/common/options_alone.h"
#include "cli/web/browser.h"
#include "dashboard/routes.h"
#include "gateway/gateway.h"
#include "wire/io_loop.h"

namespace drover {
namespace {

struct WebSettings {
  std::string gateway;
  std::optional<uint16_t> port;
  Duration lifespan = std::chrono::hours(12);
  bool opens_browser = true;
};

Status SetGatewayAddress(WebSettings& settings, std::string_view address) {
  if ((!address.starts_with("http://") && !address.starts_with("https://")) ||
      address.find_first_of("#? ") != std::string_view::npos || Printable(address) != address)
    return Fail("{} is not an address such as https://cluster.example:6820", Quoted(address));
  settings.gateway = address.ends_with('/') ? std::string(address) : fmt::format("{}/", address);
  return {};
}

constexpr Option<WebSettings> kWebOptions[] = {
    {{"gateway", 0, "URL", "Only print a link for the site's slurmrestd at this address",
      "DROVER_GATEWAY"},
     SetGatewayAddress},
    {{"lifespan", 0, "TIME", "How long a link signs you in for. The default is 12:00:00"},
     [](WebSettings& settings, std::string_view text) -> Status {
       ASSIGN_OR_RETURN(settings.lifespan, ParseDuration(text));
       return {};
     }},
    {{"no-browser", 0, "", "Do not open the link in a browser"},
     [](WebSettings& settings, std::string_view) {
       settings.opens_browser = false;
       return Status();
     }},
    {{"port", 'p', "N", "Listen on this port of 127.0.0.1, and not on any that is free"},
     [](WebSettings& settings, std::string_view text) -> Status {
       ASSIGN_OR_RETURN(const uint64_t port, ParseUnsigned(text, UINT16_MAX));
       settings.port = static_cast<uint16_t>(port);
       return {};
     }},
};

// Browsers send nothing after the # to any server, so the token reaches no log.
Result<std::string> PrintNewLink(Client& client, const std::string& address, Duration lifespan) {
  ASSIGN_OR_RETURN(const IssuedToken issued, client.Call(IssueToken{.lifespan = lifespan}));
  std::string link = fmt::format("{}#sign-in={}", address, issued.token);
  RETURN_IF_ERROR(WriteAll(STDOUT_FILENO, link + '\n'));
  Hint(kDroverWeb, fmt::format("whoever has this link can act as you until {}",
                               FormatTimeForUser(issued.expires)));
  return link;
}

Status ServeDashboard(Client& client, const WebSettings& settings) {
  const std::unique_ptr<IoLoop> loop = IoLoop::Create();
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) loop->OnSignal(signal, [&] { loop->Stop(); });
  ASSIGN_OR_RETURN(const std::unique_ptr<Gateway> gateway,
                   Gateway::Open({.cluster = client.config(),
                                  .listeners = {{.port = settings.port.value_or(0)}},
                                  .routes = DashboardRoutes()}));
  gateway->Serve();
  const std::string address = fmt::format("http://127.0.0.1:{}/", gateway->port(0));
  ASSIGN_OR_RETURN(const std::string link, PrintNewLink(client, address, settings.lifespan));
  Hint(kDroverWeb,
       fmt::format("Ctrl-C ends it. From another computer: ssh -L {0}:127.0.0.1:{0} HOST",
                   gateway->port(0)));
  BrowserLaunch browser;
  if (const Status opened = settings.opens_browser ? browser.Open(link) : Status(); !opened.ok())
    Inform(kDroverWeb, opened.error().message);

  Status outcome;
  const Duration until_renewal = std::min<Duration>(settings.lifespan, std::chrono::days(365));
  const std::function<void()> renew = [&] {
    const Result<std::string> fresh = PrintNewLink(client, address, settings.lifespan);
    if (fresh.ok()) {
      loop->After(until_renewal, renew);
    } else {
      outcome = fresh.error();
      loop->Stop();
    }
  };
  loop->After(until_renewal, renew);
  loop->Run();
  return outcome;
}

Status RunWeb(const Arguments& arguments) {
  WebSettings settings;
  RETURN_IF_ERROR(ReadOptionsAlone<WebSettings>(kDroverWeb, kWebOptions, arguments, settings));
  if (settings.port && !settings.gateway.empty())
    return Fail(ErrorCode::kUsage, "--port does not go with --gateway or DROVER_GATEWAY");
  ASSIGN_OR_RETURN(Client client, Client::Open());
  if (settings.gateway.empty()) return ServeDashboard(client, settings);
  RETURN_IF_ERROR(PrintNewLink(client, settings.gateway, settings.lifespan));
  return {};
}

}  // namespace

const Command kDroverWeb = {
    .name = "drover web",
    .synopsis = "[OPTION...]",
    .summary = "Open the cluster's dashboard in a browser",
    .details =
        "It serves the dashboard on 127.0.0.1 until it is interrupted, and prints a link that "
        "signs you in. It opens the link with $BROWSER, or with xdg-open if there is a display. "
        "When a link expires, it prints another.\n\n"
        "The link holds a token, as from scontrol token: whoever has it can act as you.",
    .options = [] { return SpecsOf<WebSettings>(kWebOptions); },
    .run =
        [](const Arguments& arguments) {
          const Status status = RunWeb(arguments);
          return status.ok() ? 0 : ReportError(kDroverWeb, status.error());
        },
};

}  // namespace drover
