// Opens a secret link in the user's browser.
#pragma once

#include <string>

#include "base/result.h"

namespace drover {

// Every user of a host can read a program's arguments, so the browser is given a private file that
// leads on to the link. The file lasts as long as this does.
class BrowserLaunch {
 public:
  BrowserLaunch() = default;
  BrowserLaunch(const BrowserLaunch&) = delete;
  BrowserLaunch& operator=(const BrowserLaunch&) = delete;
  ~BrowserLaunch();

  // Starts $BROWSER, or else xdg-open if there is a display, or else nothing. Only once.
  // Requires: `link` has nothing that HTML would have escaped.
  Status Open(const std::string& link);

 private:
  std::string page_;
};

}  // namespace drover
