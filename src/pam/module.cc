// A PAM module that lets a user in only where they have a job, and puts the login into that job.
// It asks the jobs' supervisors, so it needs neither slurm.conf nor a running daemon.
#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <security/pam_modutil.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "pam/options.h"
#include "step/login_protocol.h"

namespace drover::pam {
namespace {

constexpr timeval kPatience = {.tv_sec = 10};
constexpr size_t kMaxLineBytes = 8192;
constexpr const char* kAdoptedInto = "pam_drover_job";

// A connection to the supervisor of one of the user's jobs.
class Job {
 public:
  Job() : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { close(socket_); }

  // Says whether a job answers there.
  bool Greet(const std::string& path) {
    sockaddr_un address = {.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
      setsockopt(socket_, SOL_SOCKET, option, &kPatience, sizeof kPatience);
    }
    if (connect(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) return false;
    const std::optional<std::string> line = ReadLine();
    if (!line || !line->starts_with(login::kJob)) return false;
    char* rest = nullptr;
    id_ = std::strtoull(line->c_str() + login::kJob.size(), &rest, 10);
    start_ = std::strtoull(rest, &rest, 10);
    node_ = *rest == ' ' ? rest + 1 : "";
    return true;
  }

  void Send(std::string_view text) const { send(socket_, text.data(), text.size(), MSG_NOSIGNAL); }

  std::optional<std::string> ReadLine() const {
    std::string line;
    for (char byte = 0; line.size() < kMaxLineBytes; line += byte) {
      if (TEMP_FAILURE_RETRY(read(socket_, &byte, 1)) != 1) break;
      if (byte == '\n') return line;
    }
    return std::nullopt;
  }

  std::string id() const { return std::to_string(id_); }
  const std::string& node() const { return node_; }
  std::pair<uint64_t, uint64_t> age_rank() const { return {start_, id_}; }

 private:
  const int socket_;
  uint64_t id_ = 0;
  uint64_t start_ = 0;
  std::string node_;
};

class Gate {
 public:
  Gate(pam_handle_t* pam, int flags, int argc, const char** argv) : pam_(pam), flags_(flags) {
    for (int i = 0; i < argc; ++i) {
      if (!ReadArgument(argv[i], options_)) {
        pam_syslog(pam_, LOG_ERR, "the argument %s is not understood, and has no effect", argv[i]);
      }
    }
  }

  int Decide() {
    const void* service = nullptr;
    pam_get_item(pam_, PAM_SERVICE, &service);
    if (options_.service != "*" &&
        (service == nullptr || options_.service != static_cast<const char*>(service))) {
      return PAM_IGNORE;
    }
    const passwd* user = pam_get_user(pam_, &user_, nullptr) == PAM_SUCCESS
                             ? pam_modutil_getpwnam(pam_, user_)
                             : nullptr;
    if (user == nullptr) return PAM_USER_UNKNOWN;
    if (user->pw_uid == 0 && options_.ignore_root) return PAM_IGNORE;
    if (!FindJobs(user->pw_uid)) {
      pam_syslog(pam_, LOG_ERR, "cannot list %s: %m", std::string(login::kFolder).c_str());
      return Answer(options_.on_other_failure, "this node's jobs cannot be listed");
    }
    if (jobs_.size() > 1 && options_.with_several_jobs != kNewest) {
      return Answer(options_.with_several_jobs, "you have more than one job on this node");
    }
    for (const Job& job : jobs_) {
      if (const std::optional<int> answer = Enter(job)) return *answer;
    }
    if (user->pw_uid == 0) return PAM_SUCCESS;
    return Answer(options_.without_job, "you have no active jobs on this node");
  }

 private:
  // Newest first. If the login is in a job already, as at the session after the account, only that.
  bool FindJobs(uid_t uid) {
    const std::string folder(login::kFolder);
    DIR* listing = opendir(folder.c_str());
    if (listing == nullptr) return errno == ENOENT;
    const void* chosen = nullptr;
    pam_get_data(pam_, kAdoptedInto, &chosen);
    const std::string prefix = std::to_string(uid) + '.';
    while (const dirent* entry = readdir(listing)) {
      if (!std::string_view(entry->d_name).starts_with(prefix)) continue;
      Job& job = jobs_.emplace_back();
      if (!job.Greet(folder + '/' + entry->d_name) ||
          (!options_.node.empty() && job.node() != options_.node) ||
          (chosen != nullptr && job.id() != static_cast<const char*>(chosen))) {
        jobs_.pop_back();
      }
    }
    closedir(listing);
    jobs_.sort([](const Job& a, const Job& b) { return a.age_rank() > b.age_rank(); });
    return true;
  }

  // Nothing if the job has ended meanwhile.
  std::optional<int> Enter(const Job& job) {
    job.Send(login::kAdopt);
    std::string mounts;
    while (const std::optional<std::string> line = job.ReadLine()) {
      if (line->starts_with(login::kVariable)) {
        pam_putenv(pam_, line->c_str() + login::kVariable.size());
      } else if (line->starts_with(login::kNamespace)) {
        mounts = line->substr(login::kNamespace.size());
      } else if (line->starts_with(login::kFailed)) {
        return NotAdopted(job, line->substr(login::kFailed.size()));
      } else if (*line == login::kOk) {
        return Settle(job, mounts);
      }
    }
    return std::nullopt;
  }

  int Settle(const Job& job, const std::string& mounts) {
    const void* earlier = nullptr;
    if (pam_get_data(pam_, kAdoptedInto, &earlier) == PAM_SUCCESS) return PAM_SUCCESS;
    if (!mounts.empty() && options_.join_namespace) {
      const int handle = open(mounts.c_str(), O_RDONLY | O_CLOEXEC);
      const int error = handle < 0 || setns(handle, CLONE_NEWNS) != 0 ? errno : 0;
      close(handle);
      if (error != 0) return NotAdopted(job, "cannot enter " + mounts + ": " + strerror(error));
    }
    pam_set_data(pam_, kAdoptedInto, strdup(job.id().c_str()),
                 [](pam_handle_t*, void* id, int) { std::free(id); });
    if (options_.log_adoptions) {
      pam_syslog(pam_, LOG_INFO, "a login of %s is adopted into job %s", user_, job.id().c_str());
    }
    return PAM_SUCCESS;
  }

  int NotAdopted(const Job& job, const std::string& why) {
    pam_syslog(pam_, LOG_ERR, "cannot adopt a login of %s into job %s: %s", user_, job.id().c_str(),
               why.c_str());
    return Answer(options_.if_not_adopted, "the login could not be put into your job");
  }

  int Answer(int answer, const char* why) {
    if (answer == PAM_PERM_DENIED && (flags_ & PAM_SILENT) == 0) {
      pam_error(pam_, "Access denied by pam_slurm_adopt: %s", why);
    }
    return answer;
  }

  pam_handle_t* const pam_;
  const int flags_;
  Options options_;
  const char* user_ = nullptr;
  std::list<Job> jobs_;
};

}  // namespace
}  // namespace drover::pam

extern "C" {

[[gnu::visibility("default")]] int pam_sm_acct_mgmt(pam_handle_t* pam, int flags, int argc,
                                                    const char** argv) {
  return drover::pam::Gate(pam, flags, argc, argv).Decide();
}

// sshd may check the account in a process that then ends, and pam_systemd moves a login to a cgroup
// of its own. So the same is done again here.
[[gnu::visibility("default")]] int pam_sm_open_session(pam_handle_t* pam, int flags, int argc,
                                                       const char** argv) {
  return drover::pam::Gate(pam, flags, argc, argv).Decide();
}

[[gnu::visibility("default")]] int pam_sm_close_session(pam_handle_t*, int, int, const char**) {
  return PAM_SUCCESS;
}
}
