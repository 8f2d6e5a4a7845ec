// Parts from which the option tables of squeue, sinfo, scontrol and scancel are put together.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "cli/query/report.h"

namespace drover {

inline constexpr std::string_view kOnlyText = "only text output is available";
inline constexpr std::string_view kNothingToLog = "there is nothing more to report";

template <class MemberPointer>
struct MemberOwner;
template <class Settings, class Member>
struct MemberOwner<Member Settings::*> {
  using Type = Settings;
};

template <auto Member, auto Value>
Status SetTo(typename MemberOwner<decltype(Member)>::Type& settings, std::string_view /*value*/) {
  settings.*Member = Value;
  return {};
}

template <auto Member>
Status SetText(typename MemberOwner<decltype(Member)>::Type& settings, std::string_view value) {
  settings.*Member = std::string(value);
  return {};
}

// The rest are for settings with a ReportOptions named `report`.
template <class Settings>
Status SetClusters(Settings& settings, std::string_view value) {
  settings.report.clusters = value;
  return {};
}

template <class Settings, bool ViewOptions::* Flag>
Status SetView(Settings& settings, std::string_view /*value*/) {
  settings.report.view.*Flag = true;
  return {};
}

template <class Settings>
Status SetIterate(Settings& settings, std::string_view value) {
  return SetInterval(settings.report, value);
}

template <class Settings>
Status SetLong(Settings& settings, std::string_view /*value*/) {
  settings.report.long_form = true;
  return {};
}

template <class Settings>
Status SetNoHeadings(Settings& settings, std::string_view /*value*/) {
  settings.report.headings = false;
  return {};
}

}  // namespace drover
