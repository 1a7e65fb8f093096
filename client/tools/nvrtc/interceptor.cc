// Turns a program's calls of NVRTC into strict requests to the daemon.
#include "client/console/print.h"
#include "client/recording/recording.h"
#include "client/relay/library.h"
#include "client/sdk/cpp/roots.h"
#include "client/tools/nvrtc/automatic_pch.h"
#include "client/tools/nvrtc/choice.h"
#include "client/tools/nvrtc/paths.h"
#include "client/tools/nvrtc/verify.h"
#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

v1::CompileRequest strict_request(const NvrtcCall& call) {
  if (call.working_directory.empty()) throw std::runtime_error("the working directory is gone");
  v1::CompileRequest request;
  request.set_strict(true);
  v1::Program& program = *request.mutable_program();
  program.set_name(require_utf8(call.name));
  program.set_source_data(call.source);
  program.set_working_directory(require_utf8(call.working_directory));
  for (size_t i = 0; i < call.header_names.size(); ++i) {
    v1::Header& header = *program.add_headers();
    header.set_name(require_utf8(call.header_names[i]));
    header.set_data(call.header_texts[i]);
  }
  for (const std::string& option : call.options) program.add_options(require_utf8(option));
  for (const std::string& expression : call.name_expressions)
    program.add_name_expressions(require_utf8(expression));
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

class NvrtcInterceptor : public LibraryInterceptor<NvrtcInstallation> {
 public:
  explicit NvrtcInterceptor(Session& session)
      : LibraryInterceptor(&Client::use_nvrtc), session_(session) {}

  // The dynamic loader uses a preloaded library for every request of that name, wherever it would
  // otherwise have looked.
  std::vector<fs::path> preloads() override {
    if (session_.common().nvrtc.empty()) return {};
    const NvrtcInstallation named = likely();
    return {named.library, named.builtins};
  }

  void get_ready() override {
    session_.call_daemon([&](Client& daemon) {
      daemon.use_nvrtc(likely().library, session_.common().call);
      if (!daemon.is_per_user()) daemon.is_serving(session_.common().call);
    });
  }

  void finish(bool /*has_program_failed*/) override {
    if (!session_.flags().print_nvrtc || has_met_library_) return;
    const char* words = session_.common().nvrtc.empty()
                            ? "no NVRTC was served; the program's environment has"
                            : "using";
    print_error(fmt::format("kiln: {} {}", words, nvrtc_label(likely())));
  }

 private:
  NvrtcInstallation likely() const { return likely_nvrtc(session_.common(), session_.flags()); }

  NvrtcInstallation inspect(const fs::path& library) override {
    NvrtcInstallation nvrtc = loaded_nvrtc(library);
    has_met_library_ = true;
    if (session_.flags().print_nvrtc) session_.say_once("kiln: using " + nvrtc_label(nvrtc));
    return nvrtc;
  }

  protocol::Message answer(Call& call, const NvrtcInstallation& nvrtc, DaemonBuild& build,
                           const protocol::Message& message) override {
    wire::Reader encoded(message.text("call"));
    NvrtcCall compile = read_call(encoded);
    call.set_name(compile.name.empty() ? "default_program" : base_name(compile.name));
    call.begin_compiling();
    drop_automatic_pch(compile, nvrtc);
    const bool is_relative = make_paths_relative(compile, session_.paths());
    v1::CompileRequest request = strict_request(compile);
    request.mutable_program()->set_keep_paths_relative(is_relative);
    for (const std::string& folder : generated_folders_of(compile, session_.paths()))
      request.mutable_program()->add_generated_folders(folder);
    CallOptions options = call.options();
    std::optional<LocalFiles> disk;
    std::optional<Recorder> recorder;
    if (!session_.flags().record.empty()) {
      std::vector<fs::path> roots(options.roots.begin(), options.roots.end());
      anchor_program(*request.mutable_program(), true, roots);
      options.files =
          &recorder.emplace(session_.flags().record, disk.emplace(roots, user_digests()));
    }
    v1::TargetResult result = build.ask(session_, [&](Client& client, const std::string& id) {
      request.set_toolchain(id);
      return client.compile(request, options);
    });
    if (!result.has_raw()) throw std::runtime_error(result.error().message());
    const std::string id = result.raw().entry_id();
    call.answered_by_daemon(result, id);

    const auto explain = [&] {
      return session_.call_daemon(
          [&](Client& daemon) { return daemon.explain(request, options).explanations().at(0); });
    };
    session_.record([&] {
      recorder->keep_only_read(explain());
      // It names the build alone, since the id of one install means nothing to another daemon.
      v1::CompileRequest portable = request;
      portable.set_toolchain(nvrtc.id);
      recorder->save(portable, result, nvrtc.library);
    });
    const NvrtcOutput output = output_of(compile, std::move(result));
    if (session_.flags().verify && !call.report_comparison(compare_with_real(
                                       nvrtc, compile, request.program(), output, id, explain))) {
      return {};
    }
    wire::Writer reply;
    write_output(reply, output);
    return std::move(protocol::Message().add("output", reply.bytes()));
  }

  Session& session_;
  std::atomic<bool> has_met_library_ = false;
};

}  // namespace

std::unique_ptr<Interceptor> make_nvrtc_interceptor(Session& session) {
  return std::make_unique<NvrtcInterceptor>(session);
}

}  // namespace kiln::cli
