#include "step/container_entry.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <vector>

#include "model/limits.h"

namespace drover {
namespace {

#if defined(__x86_64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#elif defined(__powerpc64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_PPC64LE;
#else
constexpr uint32_t kArchitecture = 0;  // Nothing matches, so nothing is feigned.
#endif

constexpr uint32_t kFeignedCalls[] = {
#ifdef SYS_chown
    SYS_chown,    SYS_lchown,
#endif
    SYS_fchown,   SYS_fchownat,  SYS_setuid,    SYS_setgid,    SYS_setreuid,
    SYS_setregid, SYS_setresuid, SYS_setresgid, SYS_setgroups,
};

// Package managers make these calls, and give up if they fail.
Status FeignOtherUsers() {
  const auto count = static_cast<uint8_t>(std::size(kFeignedCalls));
  std::vector<sock_filter> code = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kArchitecture, 0, count + 1),
                                   BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  uint8_t left = count;
  for (const uint32_t call : kFeignedCalls)
    code.push_back({BPF_JMP | BPF_JEQ | BPF_K, left--, 0, call});
  code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO));  // With 0 for the error.
  const sock_fprog program{static_cast<uint16_t>(code.size()), code.data()};
  // Older kernels would otherwise take the filter for a sandbox's, and slow the tasks down.
  if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) != 0)
    return SystemError("cannot filter system calls for --container-remap-root");
  return {};
}

}  // namespace

Status EnterNamespaces(const HeldNamespaces& namespaces) {
  // From inside, the keeper is out of reach.
  std::vector<Fd> opened;
  for (const int32_t number : namespaces.descriptors) {
    ASSIGN_OR_RETURN(Fd one,
                     OpenFile(fmt::format("/proc/{}/fd/{}", namespaces.keeper, number), O_RDONLY));
    opened.push_back(std::move(one));
  }
  if (opened.empty()) return Fail("{} made no container", kContainerProgram);
  for (const Fd& one : opened) {
    if (setns(one.get(), 0) != 0) return SystemError("cannot enter the container");
  }
  return geteuid() == 0 ? FeignOtherUsers() : Status();
}

Result<std::string> CopyScriptInside(const Fd& script, const std::string& run_name) {
  ASSIGN_OR_RETURN(const std::string text, ReadAll(script.get(), kMaxScriptBytes));
  std::string path = fmt::format("{}/jobs/{}/slurm_script", kOwnFolderInside, run_name);
  RETURN_IF_ERROR(MakeFolders(ParentFolder(path), 0700));
  RETURN_IF_ERROR(ReplaceFile(path, text, 0500));
  return path;
}

}  // namespace drover
