// `kiln relay`: a child process that runs the C++ client for the Python package. Using a separate
// process keeps gRPC safe from the interpreter's forks, and from any other copies of gRPC and
// protobuf that the interpreter has loaded.
#include <iostream>
#include <map>
#include <thread>

#include "client/commands/kernel.h"
#include "client/commands/python_server.pb.h"
#include "client/sdk/cpp/native.h"
#include "client/sdk/cpp/roots.h"
#include "common/base/json.h"
#include "common/base/mutex.h"
#include "common/base/text.h"
#include "common/launch/devices.h"
#include "kiln/check.h"

namespace kiln::cli {
namespace {

void set_working_directories(python::Request& request) {
  const auto set = [&](auto& holder) {
    if (needs_working_directory(holder.program()))
      holder.mutable_program()->set_working_directory(request.folder());
  };
  if (request.has_compile()) set(*request.mutable_compile());
  if (request.has_select())
    std::ranges::for_each(*request.mutable_select()->mutable_variants(), set);
  if (request.has_link()) std::ranges::for_each(*request.mutable_link()->mutable_inputs(), set);
  if (!request.has_batch()) return;
  for (v1::BatchRequest::Item& item : *request.mutable_batch()->mutable_items())
    set(*item.mutable_request());
}

python::Gpus described(python::Gpus gpus) {
  if (gpus.devices().empty()) {
    for (v1::Device& product : products()) *gpus.add_devices() = std::move(product);
  }
  resolve_native(*gpus.mutable_devices());
  for (v1::Device& device : *gpus.mutable_devices()) device = complete_device(device);
  return gpus;
}

class PythonRelay {
 public:
  explicit PythonRelay(Common common) : common_(std::move(common)) {}

  // The relay must never be destroyed, since its threads are not joined.
  void take(const std::string& line) {
    python::Request request;
    // The line starts with the id, so that a request that does not parse can still be answered.
    const size_t space = line.find(' ');
    const auto id = static_cast<uint32_t>(parse_unsigned(line.substr(0, space)).value_or(0));
    python::Reply reply;
    if (!attempt(reply, [&] { from_json(line.substr(space + 1), request); }))
      return send(id, reply, true);
    set_working_directories(request);

    const MutexLock lock(mutex_);
    if (request.cancel()) {
      if (const auto call = calls_.find(id); call != calls_.end()) call->second.request_stop();
      return;
    }
    std::thread([this, id, request = std::move(request), stop = calls_[id].get_token()] {
      python::Reply last;
      attempt(last, [&] { answer(id, request, stop, last); });
      send(id, last, true);
    }).detach();
  }

 private:
  static bool attempt(python::Reply& reply, const std::function<void()>& work) {
    const auto fail = [&](StatusCode code, const char* message) {
      reply.set_status(status_name(code));
      reply.set_status_message(valid_utf8(message));
    };
    try {
      work();
      return true;
    } catch (const Refusal& refusal) {
      *reply.mutable_error() = refusal.error();
    } catch (const ServiceError& problem) {
      fail(problem.code(), problem.what());
    } catch (const std::exception& problem) {
      fail(StatusCode::kInternal, problem.what());
    }
    return false;
  }

  Client& client() {
    const MutexLock lock(mutex_);
    return client_ ? *client_ : client_.emplace(common_.client);
  }

  void answer(uint32_t id, const python::Request& request, const std::stop_token& stop,
              python::Reply& reply) {
    CallOptions options{.roots = {request.roots().begin(), request.roots().end()}, .stop = stop};
    if (request.has_timeout()) options.timeout.emplace(request.timeout());
    if (request.has_compile())
      *reply.mutable_compile() = client().compile(request.compile(), options);
    if (request.has_link()) *reply.mutable_compile() = client().link(request.link(), options);
    if (request.has_select()) *reply.mutable_select() = client().select(request.select(), options);
    if (request.has_validate())
      *reply.mutable_validate() = client().validate(request.validate(), options);
    if (request.has_check()) *reply.mutable_check() = kiln::check(request.check());
    if (request.has_gpus()) *reply.mutable_gpus() = described(request.gpus());
    if (request.has_stats()) *reply.mutable_stats() = client().stats(options);
    if (!request.has_batch()) return;
    const auto send_item = [&](v1::BatchResult result) {
      python::Reply item;
      if (!result.has_response())
        item.set_status(status_name(static_cast<StatusCode>(result.status_code())));
      *item.mutable_batch() = std::move(result);
      send(id, item, false);
    };
    client().compile_batch(request.batch(), send_item, options);
  }

  void send(uint32_t id, python::Reply& reply, bool last) {
    reply.set_id(id);
    reply.set_last(last);
    const std::string line = to_json(reply) + "\n";
    const MutexLock lock(mutex_);
    if (last) calls_.erase(id);
    std::fwrite(line.data(), 1, line.size(), stdout);
    std::fflush(stdout);
  }

  const Common common_;
  Mutex mutex_;
  std::optional<Client> client_ KILN_GUARDED_BY(mutex_);
  std::map<uint32_t, std::stop_source> calls_ KILN_GUARDED_BY(mutex_);
};

}  // namespace

int serve_python(const Common& common) {
  static auto* const relay = new PythonRelay(common);
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) relay->take(line);
  return kDone;
}

}  // namespace kiln::cli
