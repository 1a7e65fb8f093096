#include "server/run/worker/sandbox.h"

#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstdint>
#include <memory>

#include "common/base/fd.h"

namespace kiln::worker {
namespace {

// The same on every architecture, and missing from the headers of older systems.
constexpr long kLandlockCreateRuleset = 444;
constexpr long kLandlockRestrictSelf = 446;

// clang-format off
constexpr int kAllowedCalls[] = {
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_lseek, SYS_close,
    SYS_dup, SYS_dup3, SYS_fcntl, SYS_fstat, SYS_newfstatat, SYS_ftruncate, SYS_sendmsg, SYS_recvmsg,
    SYS_ppoll, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_brk,
    SYS_futex, SYS_clone, SYS_set_robust_list, SYS_sched_yield, SYS_sched_getaffinity,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack,
    SYS_clock_gettime, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday, SYS_times,
    SYS_getpid, SYS_gettid, SYS_getrusage, SYS_getrandom, SYS_prlimit64, SYS_sysinfo, SYS_uname,
    SYS_memfd_create,    SYS_exit, SYS_exit_group, SYS_restart_syscall,
#ifdef SYS_rseq
    SYS_rseq,
#endif
};
// clang-format on

}  // namespace

bool apply_landlock() {
  constexpr unsigned kAskVersion = 1;
  const long version = ::syscall(kLandlockCreateRuleset, nullptr, 0, kAskVersion);
  if (version < 1 || ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return false;
  // Every right that this kernel knows is handled, and no rule grants any.
  const unsigned rights = version == 1 ? 13 : version == 2 ? 14 : 15;
  const uint64_t handled = (uint64_t{1} << rights) - 1;
  const Fd ruleset(
      static_cast<int>(::syscall(kLandlockCreateRuleset, &handled, sizeof handled, 0)));
  return ruleset && ::syscall(kLandlockRestrictSelf, ruleset.get(), 0) == 0;
}

bool apply_seccomp() {
  // ENOSYS makes libc fall back from newer calls, such as clone3, to those that are allowed.
  const std::unique_ptr<void, void (*)(void*)> filter(::seccomp_init(SCMP_ACT_ERRNO(ENOSYS)),
                                                      &::seccomp_release);
  if (!filter) return false;
  for (const int call : kAllowedCalls) {
    if (::seccomp_rule_add(filter.get(), SCMP_ACT_ALLOW, call, 0) != 0) return false;
  }
  return ::seccomp_load(filter.get()) == 0;
}

}  // namespace kiln::worker
