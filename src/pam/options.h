// The PAM module's arguments, which are pam_slurm_adopt's.
#pragma once

#include <security/pam_modules.h>

#include <string>
#include <string_view>

namespace drover::pam {

// In place of one of PAM's answers: adopt the login into the job that started last.
inline constexpr int kNewest = -1;

struct Options {
  int without_job = PAM_PERM_DENIED;
  int with_several_jobs = kNewest;
  int if_not_adopted = PAM_SUCCESS;
  int on_other_failure = PAM_IGNORE;
  bool ignore_root = true;
  bool join_namespace = true;
  bool log_adoptions = true;
  std::string node;  // Empty: any on this host.
  std::string service = "sshd";
};

// Says whether the argument was understood.
bool ReadArgument(std::string_view argument, Options& options);

}  // namespace drover::pam
