#include "client/cli/nvrtc_relay.h"

#include <poll.h>

#include "client/cli/recording.h"
#include "client/cli/report.h"
#include "client/cpp/roots.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

v1::CompileRequest strict_request(const NvrtcCall& call, const std::string& toolchain) {
  const auto utf8 = [](const std::string& text) -> const std::string& {
    if (valid_utf8(text) != text) throw std::runtime_error("a name or an option is not UTF-8");
    return text;
  };
  if (call.working_directory.empty()) throw std::runtime_error("the working directory is gone");
  v1::CompileRequest request;
  request.set_strict(true);
  request.set_toolchain(toolchain);
  v1::Program& program = *request.mutable_program();
  program.set_name(utf8(call.name));
  program.set_source_data(call.source);
  program.set_working_directory(utf8(call.working_directory));
  for (size_t i = 0; i < call.header_names.size(); ++i) {
    v1::Header& header = *program.add_headers();
    header.set_name(utf8(call.header_names[i]));
    header.set_data(call.header_texts[i]);
  }
  for (const std::string& option : call.options) program.add_options(utf8(option));
  for (const std::string& expression : call.name_expressions)
    program.add_name_expressions(utf8(expression));
  return request;
}

NvrtcOutput output_of(const NvrtcCall& call, v1::TargetResult result) {
  NvrtcOutput output{
      .result = result.raw().result(), .log = result.raw().log(), .ptx = result.raw().ptx()};
  if (!result.has_artifact()) return output;
  v1::Artifact& artifact = *result.mutable_artifact();
  if (artifact.kind() != v1::PTX)
    (artifact.kind() == v1::CUBIN ? output.cubin : output.lto_ir) =
        std::move(*artifact.mutable_binary());
  for (const std::string& expression : call.name_expressions)
    output.lowered_names.push_back((*artifact.mutable_lowered_names())[expression]);
  return output;
}

}  // namespace

Client& NvrtcRelay::client() {
  const std::lock_guard lock(mutex_);
  if (Clock::now() < unreachable_until_) throw std::runtime_error(unreachable_because_);
  if (!client_) client_.emplace(common_.client);
  return *client_;
}

void NvrtcRelay::get_ready() noexcept {
  try {
    client().use_nvrtc(nvrtc_.library, common_.call);
    if (!client().is_per_user()) client().is_serving(common_.call);
  } catch (const std::exception&) {
    // The first compile will meet the same trouble, and say so.
    return;
  }
}

v1::TargetResult NvrtcRelay::ask_daemon(const v1::CompileRequest& request,
                                        const CallOptions& call) {
  try {
    v1::CompileResponse response = client().compile(request, call);
    if (response.results().at(0).error().code() == v1::UNKNOWN_TOOLCHAIN &&
        client().is_per_user()) {
      client().use_nvrtc(nvrtc_.library, call);
      response = client().compile(request, call);
    }
    return std::move(response.mutable_results()->at(0));
  } catch (const ServiceError& problem) {
    if (problem.code() == StatusCode::kUnavailable) {
      const std::lock_guard lock(mutex_);
      unreachable_until_ = Clock::now() + std::chrono::seconds(30);
      if (unreachable_because_.empty()) unreachable_because_ = problem.what();
      throw std::runtime_error(unreachable_because_);
    }
    throw;
  }
}

NvrtcOutput NvrtcRelay::compile(const NvrtcCall& call, const std::stop_token& stop) {
  v1::CompileRequest request = strict_request(call, nvrtc_.id);
  CallOptions options = common_.call;
  options.stop = stop;
  std::optional<LocalFiles> disk;
  std::optional<Recorder> recorder;
  if (!record_.empty()) {
    std::vector<fs::path> roots(options.roots.begin(), options.roots.end());
    anchor_program(*request.mutable_program(), true, roots);
    options.files = &recorder.emplace(record_, disk.emplace(roots, user_digests()));
  }
  v1::TargetResult result = ask_daemon(request, options);
  if (!result.has_raw()) throw std::runtime_error(result.error().message());

  std::string recording_problem;
  try {
    if (recorder) {
      recorder->keep_only_read(client().explain(request, options).explanations().at(0));
      recorder->save(request, result, nvrtc_.library);
    }
  } catch (const std::runtime_error& problem) {
    recording_problem = problem.what();
  }
  const std::lock_guard lock(mutex_);
  if (!recording_problem.empty() && !std::exchange(tally_.recording_failed, true)) {
    print_error("kiln: the recording is incomplete: " + recording_problem);
  }
  const bool compiled = result.origin() == v1::COMPILED;
  ++(compiled ? tally_.compiles : tally_.hits);
  if (!compiled) tally_.saved_seconds += result.artifact().compile_seconds();
  return output_of(call, std::move(result));
}

void NvrtcRelay::fall_back(const std::string& reason) {
  constexpr size_t kMostLines = 10;
  const std::lock_guard lock(mutex_);
  ++tally_.fall_backs;
  if (said_.size() < kMostLines && said_.insert(reason).second) {
    print_error("kiln: compiling with the real NVRTC: " + replace_all(reason, "\n", " "));
  }
}

void NvrtcRelay::serve(int socket) noexcept {
  const std::stop_source gone;
  {
    const std::lock_guard lock(mutex_);
    callers_[socket] = gone;
  }
  try {
    wire::Reader request = wire::Reader::expect(socket);
    wire::Writer reply;
    try {
      if (const std::string reason = request.text(); !reason.empty())
        throw std::runtime_error(reason);
      const NvrtcOutput output = compile(read_call(request), gone.get_token());
      write_output(reply.number(1), output);
    } catch (const std::exception& problem) {
      if (!gone.stop_requested()) fall_back(problem.what());
      reply.number(0);
    }
    reply.send(socket);
  } catch (const std::exception&) {
    // The process has gone.
  }
  const std::lock_guard lock(mutex_);
  callers_.erase(socket);
}

void NvrtcRelay::cancel_for_dead_callers() {
  const std::lock_guard lock(mutex_);
  for (auto& [socket, gone] : callers_) {
    pollfd watched{.fd = socket, .events = POLLRDHUP};
    if (::poll(&watched, 1, 0) > 0) gone.request_stop();
  }
}

NvrtcRelay::Tally NvrtcRelay::tally() {
  const std::lock_guard lock(mutex_);
  return tally_;
}

}  // namespace kiln::cli
