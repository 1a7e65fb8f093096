#include "client/run/relay_process.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "client/console/print.h"
#include "client/relay/relay.h"
#include "client/run/survivors.h"

namespace kiln::cli {
namespace {

using protocol::Message;

constexpr std::chrono::seconds kFinishTimeout{30};

// By default each thread reserves 8 MiB of stack and 64 MiB of heap, which `ulimit -v` counts.
void spare_address_space() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return;
  ::mallopt(M_ARENA_MAX, 1);
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, size_t{1} << 20U);
  ::pthread_setattr_default_np(&attributes);
  ::pthread_attr_destroy(&attributes);
}

// Ignores any exception. The first compile will meet the same error, and report it.
void quietly(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception&) {
    return;
  }
}

// Lets this process outlive `kiln run`, and lets go of the job's terminal or pipe.
void detach_relay() {
  ::prctl(PR_SET_PDEATHSIG, 0);
  ::setsid();
  ::dup2(Fd(::open("/dev/null", O_WRONLY | O_CLOEXEC)).get(), STDERR_FILENO);
}

// Returns when the survivors have ended, or at a SIGTERM.
void wait_for_survivors(Survivors& survivors) {
  sigset_t terminate;
  sigemptyset(&terminate);
  sigaddset(&terminate, SIGTERM);
  // A signal that is already pending was meant for the job.
  constexpr timespec kNow{};
  ::sigtimedwait(&terminate, nullptr, &kNow);
  constexpr timespec kInterval{.tv_nsec = 250'000'000};
  while (survivors.are_any() && ::sigtimedwait(&terminate, nullptr, &kInterval) < 0) continue;
}

// Ends the process without unwinding, since the relay's threads may still be running.
[[noreturn]] void be_relay(Session& session, const std::vector<Tool>& tools,
                           const Interceptors& interceptors, Fd listener, const fs::path& socket,
                           int control) {
  spare_address_space();
  // This reads the credentials. A token may come through one of the inherited descriptors.
  quietly([&] { session.call_daemon([](Client&) {}); });
  release_inherited_descriptors();
  Relay relay(session, tools, interceptors, std::move(listener));
  // The daemon starts while the program is still importing.
  quietly([&] {
    std::thread([&] {
      for (const auto& each : interceptors) {
        if (session.flags().serves(each.first)) quietly([&] { each.second->get_ready(); });
      }
    }).detach();
  });

  const bool has_program_failed = Message::receive(control).value().number("failed") != 0;
  Survivors survivors(socket);
  const bool stays = survivors.will_any_go_on(has_program_failed);
  const bool has_stopped = stays ? relay.finish_abandoned_calls() : relay.stop();
  for (const auto& [tool, interceptor] : interceptors) {
    try {
      interceptor->finish(has_program_failed);
    } catch (const std::runtime_error& problem) {
      print_error("kiln: " + printable(problem.what()));
    }
  }
  if (stays) detach_relay();
  Message reply;
  reply.add("is_whole", has_stopped && !session.has_lost_events() ? 1 : 0);
  reply.add("stays", stays ? 1 : 0).send(control);
  if (stays) {
    wait_for_survivors(survivors);
    relay.stop();
    quietly([&] { fs::remove_all(socket.parent_path()); });
  }
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace

RelayProcess::RelayProcess(Session& session, const std::vector<Tool>& tools,
                           const Interceptors& interceptors, const fs::path& socket) {
  Fd listener = wire::listen_on(socket);
  std::pair<Fd, Fd> ends = wire::socket_pair();
  process_.emplace([&] {
    be_relay(session, tools, interceptors, std::move(listener), socket, ends.second.get());
  });
  control_ = std::move(ends.first);
}

std::string RelayProcess::finish(bool has_program_failed) {
  // A SIGSTOP to the group may have been answered by a SIGCONT to this process alone.
  ::kill(process_->pid(), SIGCONT);
  std::string problem = "the relay did not finish";
  try {
    Message().add("failed", has_program_failed ? 1 : 0).send(control_.get());
    if (wire::is_readable(control_.get(), kFinishTimeout)) {
      const Message reply = Message::parse(wire::Reader::expect(control_.get()));
      problem = reply.number("is_whole") != 0 ? "" : "the relay could not log all compiles";
      stays_ = reply.number("stays") != 0;
      if (stays_) process_->release();
    }
  } catch (const wire::Broken&) {
    problem = "the relay ended early, with " + describe_exit(process_->wait());
  }
  process_.reset();
  return problem;
}

}  // namespace kiln::cli
