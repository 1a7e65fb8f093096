#include "client/relay/relay.h"

#include <poll.h>

#include "client/relay/entry_relay.h"
#include "client/relay/process_watch.h"
#include "client/tools/nvcc/interceptor.h"
#include "client/tools/nvcc/protocol.h"
#include "client/tools/nvjitlink/interceptor.h"
#include "client/tools/nvrtc/interceptor.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

// The first request will meet the same trouble, and say so.
void quietly(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace

Relay::Relay(const Common& common, const RunFlags& flags, Tally& tally)
    : session_(common, flags, tally) {
  for (const auto make : {make_nvrtc_interceptor, make_nvjitlink_interceptor}) {
    std::unique_ptr<Interceptor> interceptor = make(session_);
    const std::string tool = interceptor->library().tool;
    if (flags.serves(tool)) interceptors_[tool] = std::move(interceptor);
  }
}

void Relay::read_credentials() noexcept {
  quietly([&] { session_.client(); });
}

void Relay::get_ready() noexcept {
  for (const auto& each : interceptors_) quietly([&] { each.second->get_ready(); });
}

wire::Writer Relay::answer(const std::string& tool, wire::Reader& request,
                           const std::stop_token& stop) {
  if (!interceptors_.contains(tool)) return wire::Writer().number(0);
  Interceptor& interceptor = *interceptors_.at(tool);
  try {
    if (const std::string reason = request.text(); !reason.empty())
      throw std::runtime_error(reason);
    wire::Writer reply;
    if (interceptor.serve(request, reply.number(1), stop)) return reply;
  } catch (const std::exception& problem) {
    if (!stop.stop_requested()) {
      ++interceptor.tally().fall_backs;
      session_.say_once(fmt::format("kiln: compiling with the real {}: {}",
                                    interceptor.library().label,
                                    printable(replace_all(problem.what(), "\n", " "))));
    }
  }
  return wire::Writer().number(0);
}

void Relay::serve(int socket) noexcept {
  const std::stop_source gone;
  {
    const MutexLock lock(mutex_);
    callers_[socket] = gone;
  }
  try {
    wire::Reader request = wire::Reader::expect(socket);
    const std::string tool = request.text();
    const auto index = static_cast<size_t>(
        std::ranges::find(kCallerTools, tool, &CallerToolName::tool) - kCallerTools.begin());
    if (index < kCallerTools.size()) {
      CallerEntries entries(session_, index, ProcessWatch::peer_of(socket));
      const auto serve_tool = tool == nvcc::kTool ? serve_nvcc : relay_entry;
      serve_tool(entries, request, socket, gone.get_token());
    } else {
      answer(tool, request, gone.get_token()).send(socket);
    }
  } catch (const std::exception&) {
    // The process has gone.
  }
  const MutexLock lock(mutex_);
  callers_.erase(socket);
}

void Relay::cancel_for_dead_callers() {
  const MutexLock lock(mutex_);
  for (auto& [socket, gone] : callers_) {
    pollfd watched{.fd = socket, .events = POLLRDHUP};
    if (::poll(&watched, 1, 0) > 0) gone.request_stop();
  }
}

}  // namespace kiln::cli
