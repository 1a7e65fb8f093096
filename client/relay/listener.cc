#include "client/relay/listener.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "client/console/print.h"
#include "client/relay/relay.h"

namespace kiln::cli {
namespace {

std::shared_ptr<Tally> shared_tally() {
  void* memory =
      ::mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw_errno("cannot map memory");
  return {new (memory) Tally, [](Tally* tally) { ::munmap(tally, sizeof(Tally)); }};
}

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

// Returns false if there is no thread to be had.
bool in_background(std::function<void()> work) {
  try {
    std::thread(std::move(work)).detach();
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

// Each thread serves what it accepts, since waking another can take longer than a hit does.
[[noreturn]] void serve_for_ever(Relay& relay, int listener, std::atomic<int>& idle_threads) {
  const auto serve = [&relay, listener, &idle_threads] {
    serve_for_ever(relay, listener, idle_threads);
  };
  while (true) {
    Fd connection(::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      continue;
    }
    // With no further thread, the next caller waits for one of these.
    if (--idle_threads == 0 && in_background(serve)) ++idle_threads;
    relay.serve(connection.get());
    connection.close();
    ++idle_threads;
    // A program that is starting up asks for one kernel after another.
    wire::spin_until_readable(listener, std::chrono::milliseconds(5));
  }
}

}  // namespace

RelayProcess::RelayProcess(const Common& common, const RunFlags& flags, const fs::path& socket)
    : tally_(shared_tally()) {
  const Fd listener = wire::listen_on(socket);
  process_.emplace([&] {
    spare_address_space();
    Relay relay(common, flags, *tally_);
    // A token may come through one of them.
    relay.read_credentials();
    release_inherited_descriptors();
    in_background([&] { relay.get_ready(); });
    std::atomic<int> idle_threads = 1;
    serve_for_ever(relay, listener.get(), idle_threads);
  });
}

const Tally& RelayProcess::finish() {
  const std::optional<int> status = process_ ? process_->poll() : std::nullopt;
  if (status && !WIFSTOPPED(*status)) {
    print_error("kiln: the relay ended early, with " + describe_exit(*status));
    // Nobody counted what came after, and it must not pass for a run of hits.
    ++tally_->nvrtc.fall_backs;
  }
  process_.reset();
  return *tally_;
}

}  // namespace kiln::cli
