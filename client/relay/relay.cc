#include "client/relay/relay.h"

#include <poll.h>
#include <sys/socket.h>

#include "client/console/print.h"
#include "client/relay/get_and_put.h"
#include "client/relay/process_watch.h"
#include "client/sdk/cpp/roots.h"
#include "common/base/check.h"
#include "common/base/path_text.h"

namespace kiln::cli {
namespace {

using protocol::Message;

constexpr std::chrono::seconds kStopTimeout{10};

Message describe_path(const ProgramPaths& paths, const Message& question) {
  const std::string& path = question.text("path");
  return Message()
      .add("relative", paths.relative(path, question.text("directory")))
      .add("generated", paths.is_generated(path, question.text("temporary")) ? 1 : 0);
}

// The stamp shows that the relay sees the same file as the process, which may be in a container.
Message digest_program(const Message& question) try {
  constexpr uint64_t kMaxBytes = uint64_t{4} << 30U;
  const auto has_stamp = [&](const FileStatus& status) {
    return question.text("stamp") == fmt::format("{} {} {}{:09}", status.inode, status.size,
                                                 status.changed_seconds,
                                                 status.changed_nanoseconds);
  };
  const ResolvedPath file = Resolver().resolve(absolute_in("/", question.text("path")));
  if (!has_stamp(file.status)) return {};
  const FileDigest found = user_digests().digest(file, kMaxBytes);
  user_digests().save();
  return has_stamp(found.status) ? Message().add("digest", to_hex(found.sha256)) : Message();
} catch (const std::runtime_error&) {
  return {};
}

void serve_cores(Cores& cores, const Message& question, int socket, const std::stop_token& stop) {
  if (!question.has("use")) return Message().add("workers", cores.workers()).send(socket);
  const Cores::Hold hold(cores, Cores::use_named(question.text("use")),
                         ProcessWatch::peer_of(socket), stop);
  Message().send(socket);
  Message::receive(socket);
}

}  // namespace

Relay::Relay(Session& session, const std::vector<Tool>& tools, const Interceptors& interceptors,
             Fd listener)
    : session_(session),
      tools_(tools),
      interceptors_(interceptors),
      listener_(std::move(listener)) {
  const MutexLock lock(mutex_);
  if (!start_thread()) throw std::runtime_error("the relay cannot start a thread");
}

Relay::~Relay() {
  stop();
  MutexLock lock(mutex_);
  const std::list<std::jthread> threads = std::move(threads_);
  lock.unlock();
}

bool Relay::stop() {
  MutexLock lock(mutex_);
  is_stopping_ = true;
  ::shutdown(listener_.get(), SHUT_RDWR);
  for (const auto& [socket, stop] : calls_) ::shutdown(socket, SHUT_RDWR);
  lock.unlock();
  return finish_abandoned_calls();
}

bool Relay::finish_abandoned_calls() {
  const Clock::time_point deadline = Clock::now() + kStopTimeout;
  MutexLock lock(mutex_);
  while (cancel_abandoned_calls()) {
    if (!call_ended_.wait_until(lock, deadline)) return false;
  }
  return true;
}

bool Relay::cancel_abandoned_calls() {
  bool has_any = false;
  for (auto& [socket, stop] : calls_) {
    pollfd watched{.fd = socket, .events = POLLRDHUP};
    if (::poll(&watched, 1, 0) <= 0) continue;
    stop.request_stop();
    has_any = true;
  }
  return has_any;
}

bool Relay::start_thread() {
  try {
    threads_.emplace_back([this] { accept_calls(); });
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

// Each thread serves what it accepts, since waking another thread can take longer than a hit.
void Relay::accept_calls() {
  while (true) {
    Fd connection(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    MutexLock lock(mutex_);
    if (is_stopping_) return;
    if (!connection) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      continue;
    }
    const auto [call, is_new] = calls_.try_emplace(connection.get());
    KILN_CHECK(is_new);
    const std::stop_token stop = call->second.get_token();
    // If no further thread can be had, the next caller waits for one of these threads.
    if (calls_.size() == threads_.size()) start_thread();
    lock.unlock();

    serve(connection.get(), stop);

    lock.lock();
    calls_.erase(connection.get());
    call_ended_.notify_all();
    lock.unlock();
    connection.close();
    // A program that is starting up asks for one kernel after another.
    wire::spin_until_readable(listener_.get(), std::chrono::milliseconds(5));
  }
}

void Relay::serve(int socket, const std::stop_token& stop) noexcept try {
  const Message first = Message::receive(socket).value();
  if (first.text("type") == "path") return describe_path(session_.paths(), first).send(socket);
  if (first.text("type") == "digest") return digest_program(first).send(socket);
  if (first.text("type") == "cores") return serve_cores(session_.cores(), first, socket, stop);
  const auto tool = std::ranges::find(tools_, first.text("tool"), &Tool::name);
  if (tool == tools_.end()) return;
  Call call(session_, *tool, ProcessWatch::peer_of(socket), stop);
  call.set_name(first.text("name"), first.number("auxiliary") != 0);
  if (const std::string& type = first.text("type"); type == "call") {
    interceptors_.at(tool->name)->serve(call, first, socket);
  } else if (type == "event") {
    take_event(call, first);
    Message().send(socket);
  } else {
    serve_get_or_put(call, first, socket);
  }
  // The process closes the connection when its own compiler has finished.
  if (call.has_fallen_back()) Message::receive(socket);
} catch (const std::exception&) {
  // The process has gone, or its message made no sense. The call has logged its event.
  return;
}

void Relay::watch() {
  if (const auto line = session_.progress().next_line(Clock::now()); line && shows_progress_)
    print_error(*line);
  // A rank that is killed should not keep a worker of the daemon busy.
  const MutexLock lock(mutex_);
  cancel_abandoned_calls();
}

}  // namespace kiln::cli
