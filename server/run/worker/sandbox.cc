#include "server/run/worker/sandbox.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/base/fd.h"

namespace kiln::worker {
namespace {

#if defined(__x86_64__)
constexpr uint32_t kAuditArchitecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr uint32_t kAuditArchitecture = AUDIT_ARCH_AARCH64;
#else
constexpr uint32_t kAuditArchitecture = 0;
#endif

// The same on every architecture, and missing from the headers of older systems.
constexpr long kLandlockCreateRuleset = 444;
constexpr long kLandlockRestrictSelf = 446;

// clang-format off
constexpr uint32_t kAllowedCalls[] = {
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_lseek, SYS_close,
    SYS_dup, SYS_fcntl, SYS_fstat, SYS_newfstatat, SYS_ftruncate, SYS_sendmsg, SYS_recvmsg,
    SYS_ppoll, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_brk,
    SYS_futex, SYS_clone, SYS_set_robust_list, SYS_sched_yield, SYS_sched_getaffinity,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack,
    SYS_clock_gettime, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday, SYS_times,
    SYS_getpid, SYS_gettid, SYS_getrusage, SYS_getrandom, SYS_prlimit64, SYS_sysinfo, SYS_uname,
    SYS_exit, SYS_exit_group, SYS_restart_syscall,
#ifdef SYS_rseq
    SYS_rseq,
#endif
};
// clang-format on

bool give_up_privileges() { return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0; }

}  // namespace

bool apply_landlock() {
  constexpr unsigned kAskVersion = 1;
  const long version = ::syscall(kLandlockCreateRuleset, nullptr, 0, kAskVersion);
  if (version < 1 || !give_up_privileges()) return false;
  // Every right that this kernel knows is handled, and no rule grants any.
  const unsigned rights = version == 1 ? 13 : version == 2 ? 14 : 15;
  const uint64_t handled = (uint64_t{1} << rights) - 1;
  const Fd ruleset(
      static_cast<int>(::syscall(kLandlockCreateRuleset, &handled, sizeof handled, 0)));
  return ruleset && ::syscall(kLandlockRestrictSelf, ruleset.get(), 0) == 0;
}

bool apply_seccomp() {
  if (kAuditArchitecture == 0 || !give_up_privileges()) return false;
  // ENOSYS makes libc fall back from newer calls, such as clone3, to those that are allowed.
  constexpr sock_filter kDeny = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS);
  std::vector<sock_filter> filter = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kAuditArchitecture, 1, 0), kDeny,
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const uint32_t call : kAllowedCalls) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
  filter.push_back(kDeny);
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  return ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

}  // namespace kiln::worker
