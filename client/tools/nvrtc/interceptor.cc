#include "client/tools/nvrtc/interceptor.h"

#include "client/sdk/cpp/roots.h"
#include "client/tools/nvrtc/automatic_pch.h"
#include "client/tools/nvrtc/choice.h"
#include "client/tools/nvrtc/paths.h"
#include "client/tools/nvrtc/verify.h"
#include "client/recording/recording.h"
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

class NvrtcInterceptor : public Interceptor {
 public:
  explicit NvrtcInterceptor(Session& session)
      : Interceptor(kNvrtc, session.tally().nvrtc), session_(session) {}

  void get_ready() override {
    const Common& common = session_.common();
    Client& client = session_.client();
    library_of(common.nvrtc.empty() ? likely_nvrtc(session_.flags().command)
                                    : inspect_nvrtc(common.nvrtc))
        .build.id(client);
    if (!client.is_per_user()) client.is_serving(common.call);
  }

  bool serve(wire::Reader& call, wire::Writer& reply, const std::stop_token& stop) override {
    const std::string path = call.text();
    Library& library = library_at(path, call.text());
    const std::optional<NvrtcOutput> output = compile(library, read_call(call), stop);
    if (output) write_output(reply, *output);
    return output.has_value();
  }

 private:
  struct Library {
    Library(const NvrtcInstallation& nvrtc, const CallOptions& call)
        : installation(nvrtc), build([path = nvrtc.library, &call](Client& client) {
            return client.use_nvrtc(path, call);
          }) {}

    const NvrtcInstallation installation;
    DaemonBuild build;
  };

  Library& library_of(const NvrtcInstallation& nvrtc) {
    const MutexLock lock(mutex_);
    return libraries_.try_emplace({nvrtc.library, nvrtc.id}, nvrtc, session_.common().call)
        .first->second;
  }

  Library& library_at(const std::string& path, const std::string& headers) {
    {
      const MutexLock lock(mutex_);
      if (Library* known = loaded_[{path, headers}]) return *known;
    }
    const NvrtcInstallation nvrtc = loaded_nvrtc(path);
    check_not_replaced(nvrtc.library, headers);
    Library& library = library_of(nvrtc);
    session_.tally().met_nvrtc = true;
    if (session_.flags().print_nvrtc) session_.say_once("kiln: using " + nvrtc_label(nvrtc));
    const MutexLock lock(mutex_);
    return *(loaded_[{path, headers}] = &library);
  }

  std::optional<NvrtcOutput> compile(Library& library, NvrtcCall call,
                                     const std::stop_token& stop) {
    const NvrtcInstallation& nvrtc = library.installation;
    const RunFlags& flags = session_.flags();
    drop_automatic_pch(call, nvrtc);
    const bool is_relative = make_paths_relative(call, session_.paths());
    v1::CompileRequest request = strict_request(call);
    request.mutable_program()->set_keep_paths_relative(is_relative);
    for (const std::string& folder : generated_folders_of(call, session_.paths()))
      request.mutable_program()->add_generated_folders(folder);
    CallOptions options = session_.common().call;
    options.stop = stop;
    std::optional<LocalFiles> disk;
    std::optional<Recorder> recorder;
    if (!flags.record.empty()) {
      std::vector<fs::path> roots(options.roots.begin(), options.roots.end());
      anchor_program(*request.mutable_program(), true, roots);
      options.files = &recorder.emplace(flags.record, disk.emplace(roots, user_digests()));
    }
    v1::TargetResult result =
        session_.ask(library.build, [&](Client& client, const std::string& id) {
          request.set_toolchain(id);
          return client.compile(request, options);
        });
    if (!result.has_raw()) throw std::runtime_error(result.error().message());

    const auto explain = [&] {
      return session_.client().explain(request, options).explanations().at(0);
    };
    session_.record([&] {
      recorder->keep_only_read(explain());
      // By its build alone: the id of one install means nothing to another daemon.
      v1::CompileRequest portable = request;
      portable.set_toolchain(nvrtc.id);
      recorder->save(portable, result, nvrtc.library);
    });
    tally().count(result.origin() == v1::COMPILED, result.artifact().compile_seconds());

    const std::string id = result.artifact().id();
    NvrtcOutput output = output_of(call, std::move(result));
    if (flags.verify &&
        !session_.settle(call.name.empty() ? "default_program" : call.name, kNvrtc.label,
                         compare_with_real(nvrtc, call, request.program(), output, id, explain))) {
      return std::nullopt;
    }
    return output;
  }

  Session& session_;
  Mutex mutex_;
  // By path and build id; and by the path and the headers that drop-ins give.
  std::map<std::pair<fs::path, std::string>, Library> libraries_ KILN_GUARDED_BY(mutex_);
  std::map<std::pair<std::string, std::string>, Library*> loaded_ KILN_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<Interceptor> make_nvrtc_interceptor(Session& session) {
  return std::make_unique<NvrtcInterceptor>(session);
}

}  // namespace kiln::cli
