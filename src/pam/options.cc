#include "pam/options.h"

#include <initializer_list>
#include <utility>

namespace drover::pam {
namespace {

template <class T>
bool Choose(std::string_view value, T& out,
            std::initializer_list<std::pair<std::string_view, T>> choices) {
  for (const auto& [name, meaning] : choices) {
    if (name != value) continue;
    out = meaning;
    return true;
  }
  return false;
}

bool ChooseFlag(std::string_view value, bool& out) {
  return Choose(value, out, {{"1", true}, {"true", true}, {"0", false}, {"false", false}});
}

bool ChooseAnswer(std::string_view value, int& out) {
  return Choose(value, out,
                {{"allow", PAM_SUCCESS}, {"deny", PAM_PERM_DENIED}, {"ignore", PAM_IGNORE}});
}

}  // namespace

bool ReadArgument(std::string_view argument, Options& options) {
  const size_t equals = argument.find('=');
  const std::string_view name = argument.substr(0, equals);
  const std::string_view value = equals == argument.npos ? "1" : argument.substr(equals + 1);
  if (name == "action_no_jobs") return ChooseAnswer(value, options.without_job);
  if (name == "action_adopt_failure") return ChooseAnswer(value, options.if_not_adopted);
  if (name == "action_generic_failure") return ChooseAnswer(value, options.on_other_failure);
  if (name == "action_unknown") {
    return Choose(value, options.with_several_jobs, {{"newest", kNewest}}) ||
           ChooseAnswer(value, options.with_several_jobs);
  }
  if (name == "ignore_root") return ChooseFlag(value, options.ignore_root);
  if (name == "join_container") return ChooseFlag(value, options.join_namespace);
  // A login never gets a job's display, so there is nothing to turn off.
  if (bool unused = false; name == "disable_x11") return ChooseFlag(value, unused);
  if (name == "log_level") {
    options.log_adoptions = value != "quiet" && value != "fatal" && value != "error";
    return true;
  }
  if (equals == argument.npos || (name != "nodename" && name != "service")) return false;
  (name == "nodename" ? options.node : options.service) = value;
  return true;
}

}  // namespace drover::pam
