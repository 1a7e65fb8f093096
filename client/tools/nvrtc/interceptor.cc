#include "client/tools/nvrtc/interceptor.h"

#include <poll.h>

#include "client/cli/report.h"
#include "client/cpp/roots.h"
#include "client/tools/nvrtc/automatic_pch.h"
#include "client/tools/nvrtc/choice.h"
#include "client/warm/recording.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

v1::CompileRequest strict_request(const NvrtcCall& call) {
  const auto utf8 = [](const std::string& text) -> const std::string& {
    if (valid_utf8(text) != text) throw std::runtime_error("a name or an option is not UTF-8");
    return text;
  };
  if (call.working_directory.empty()) throw std::runtime_error("the working directory is gone");
  v1::CompileRequest request;
  request.set_strict(true);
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

NvrtcRelay::Library& NvrtcRelay::library_of(const NvrtcInstallation& nvrtc) {
  const std::lock_guard lock(mutex_);
  return libraries_.try_emplace({nvrtc.library, nvrtc.id}, nvrtc).first->second;
}

NvrtcRelay::Library& NvrtcRelay::library_at(const std::string& path, const std::string& headers) {
  {
    const std::lock_guard lock(mutex_);
    if (Library* known = loaded_[{path, headers}]) return *known;
  }
  Library& library = library_of(loaded_nvrtc(path, headers));
  tally_.met_nvrtc = true;
  if (flags_.print_nvrtc) say_once("kiln: using " + nvrtc_label(library.installation));
  const std::lock_guard lock(mutex_);
  loaded_[{path, headers}] = &library;
  return library;
}

std::string NvrtcRelay::toolchain_of(Library& library, bool again) {
  const std::lock_guard lock(library.mutex);
  if (library.refusal.empty() && (again || library.toolchain.empty())) {
    try {
      library.toolchain = client().use_nvrtc(library.installation.library, common_.call);
    } catch (const Refusal& refusal) {
      library.refusal = refusal.what();
    } catch (const ServiceError& problem) {
      // These may pass.
      if (has(std::array{StatusCode::kUnavailable, StatusCode::kDeadlineExceeded,
                         StatusCode::kResourceExhausted},
              problem.code())) {
        throw;
      }
      library.refusal = problem.what();
    }
  }
  if (!library.refusal.empty()) throw std::runtime_error(library.refusal);
  return library.toolchain;
}

void NvrtcRelay::read_credentials() noexcept {
  try {
    client();
  } catch (const std::exception&) {
    // The first compile will meet the same trouble, and say so.
    return;
  }
}

void NvrtcRelay::get_ready() noexcept {
  try {
    toolchain_of(library_of(common_.nvrtc.empty() ? likely_nvrtc(flags_.command)
                                                  : inspect_nvrtc(common_.nvrtc)));
    if (!client().is_per_user()) client().is_serving(common_.call);
  } catch (const std::exception&) {
    // The first compile will meet the same trouble, and say so.
    return;
  }
}

v1::TargetResult NvrtcRelay::ask_daemon(Library& library, v1::CompileRequest& request,
                                        const CallOptions& call) {
  try {
    request.set_toolchain(toolchain_of(library));
    v1::CompileResponse response = client().compile(request, call);
    // The daemon has been started anew.
    if (response.results().at(0).error().code() == v1::UNKNOWN_TOOLCHAIN &&
        client().is_per_user()) {
      request.set_toolchain(toolchain_of(library, true));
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

std::optional<NvrtcOutput> NvrtcRelay::compile(Library& library, NvrtcCall call,
                                               const std::stop_token& stop) {
  const NvrtcInstallation& nvrtc = library.installation;
  drop_automatic_pch(call, nvrtc);
  v1::CompileRequest request = strict_request(call);
  CallOptions options = common_.call;
  options.stop = stop;
  std::optional<LocalFiles> disk;
  std::optional<Recorder> recorder;
  if (!flags_.record.empty()) {
    std::vector<fs::path> roots(options.roots.begin(), options.roots.end());
    anchor_program(*request.mutable_program(), true, roots);
    options.files = &recorder.emplace(flags_.record, disk.emplace(roots, user_digests()));
  }
  v1::TargetResult result = ask_daemon(library, request, options);
  if (!result.has_raw()) throw std::runtime_error(result.error().message());

  const auto explain = [&] { return client().explain(request, options).explanations().at(0); };
  try {
    if (recorder) {
      recorder->keep_only_read(explain());
      // By its build alone: the id of one install means nothing to another daemon.
      v1::CompileRequest portable = request;
      portable.set_toolchain(nvrtc.id);
      recorder->save(portable, result, nvrtc.library);
    }
  } catch (const std::runtime_error& problem) {
    if (!tally_.recording_failed.exchange(true))
      print_error("kiln: the recording is incomplete: " + printable(problem.what()));
  }
  const bool compiled = result.origin() == v1::COMPILED;
  ++(compiled ? tally_.compiles : tally_.hits);
  if (!compiled) tally_.saved_seconds += result.artifact().compile_seconds();

  const std::string id = result.artifact().id();
  NvrtcOutput output = output_of(call, std::move(result));
  if (flags_.verify && !settle(call.name, compare_with_real(nvrtc, call, output, id, explain)))
    return std::nullopt;
  return output;
}

bool NvrtcRelay::settle(const std::string& program, const Comparison& comparison) {
  const std::string name = program.empty() ? "default_program" : printable(program);
  if (!comparison.differing.empty()) {
    ++tally_.differences;
    print_error(fmt::format("kiln: --verify: {} differs from the real NVRTC's in its {}; {}", name,
                            join(comparison.differing, ", "), evict(comparison.artifact_id)));
    return false;
  }
  if (!comparison.why_not_compared.empty()) {
    ++tally_.not_compared;
    say_once(fmt::format("kiln: --verify: {} could not be compared: {}", name,
                         printable(comparison.why_not_compared)));
    return false;
  }
  ++tally_.verified;
  return true;
}

std::string NvrtcRelay::evict(const std::string& artifact_id) {
  if (artifact_id.empty()) return "it is not in the cache";
  v1::PruneCacheRequest request;
  request.add_ids(artifact_id);
  try {
    client().prune_cache(request, common_.call);
    return "it has been evicted";
  } catch (const std::runtime_error& problem) {
    return fmt::format("it was not evicted ({}): have the operator run `kiln cache prune --id {}`",
                       printable(problem.what()), printable(artifact_id));
  }
}

void NvrtcRelay::say_once(const std::string& line) {
  constexpr size_t kMostLines = 10;
  const std::lock_guard lock(mutex_);
  if (said_.size() < kMostLines && said_.insert(line).second) print_error(line);
}

void NvrtcRelay::serve(int socket) noexcept {
  const std::stop_source gone;
  {
    const std::lock_guard lock(mutex_);
    callers_[socket] = gone;
  }
  try {
    wire::Reader request = wire::Reader::expect(socket);
    std::optional<NvrtcOutput> output;
    try {
      if (const std::string reason = request.text(); !reason.empty())
        throw std::runtime_error(reason);
      const std::string path = request.text();
      Library& library = library_at(path, request.text());
      output = compile(library, read_call(request), gone.get_token());
    } catch (const std::exception& problem) {
      if (!gone.stop_requested()) {
        ++tally_.fall_backs;
        say_once("kiln: compiling with the real NVRTC: " +
                 printable(replace_all(problem.what(), "\n", " ")));
      }
    }
    wire::Writer reply;
    reply.number(output.has_value());
    if (output) write_output(reply, *output);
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

}  // namespace kiln::cli
