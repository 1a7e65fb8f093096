// Turns a program's calls of nvJitLink into strict requests to the daemon.
#include <sys/stat.h>

#include "client/recording/recording.h"
#include "client/relay/library.h"
#include "client/relay/reference.h"
#include "common/base/path_text.h"
#include "common/base/text.h"
#include "common/config/cuda_libraries.h"
#include "common/launch/target.h"
#include "common/nvjitlink/messages.h"

namespace kiln::cli {
namespace {

v1::LinkRequest strict_request(const LinkCall& call) {
  v1::LinkRequest request;
  request.set_strict(true);
  request.set_omit_binary(true);
  request.set_add_only(!call.complete);
  for (const std::string& option : call.options) request.add_options(require_utf8(option));
  for (const LinkCall::Input& input : call.inputs) {
    v1::LinkInput& added = *request.add_inputs();
    added.set_kind(static_cast<v1::LinkInput::Kind>(input.kind));
    if (input.name) added.set_name(require_utf8(*input.name));
    added.set_data(input.data);
  }
  return request;
}

// Returns whether any of the files that nvJitLink asked about is there.
bool add_source_files(const v1::RawLink& raw, const std::string& folder, v1::LinkRequest& request) {
  for (const std::string& path : raw.examined_files()) {
    struct stat status {};
    if (::stat(absolute_in(folder, path).c_str(), &status) != 0) continue;
    v1::LinkRequest::SourceFile& file = *request.add_source_files();
    file.set_path(path);
    file.set_size(static_cast<uint64_t>(status.st_size));
    file.set_modified(status.st_mtime);
  }
  return !request.source_files().empty();
}

std::vector<std::string> differing_parts(const LinkOutput& a, const LinkOutput& b) {
  const auto info_log = [](const LinkOutput& output) {
    return without_timings(output.parts[kInfoLog].data);
  };
  return unequal({{"results", a.results == b.results},
                  {"cubin", a.parts[kLinkedCubin] == b.parts[kLinkedCubin]},
                  {"PTX", a.parts[kLinkedPtx] == b.parts[kLinkedPtx]},
                  {"LTO IR", a.parts[kLinkedLtoIr] == b.parts[kLinkedLtoIr]},
                  {"logs", a.parts[kErrorLog] == b.parts[kErrorLog] && info_log(a) == info_log(b) &&
                               a.standard_error == b.standard_error}});
}

// `request` is the drop-in's, which has all that reference.cc needs.
Comparison compare_link(const protocol::Message& request, const LinkOutput& served,
                        const std::string& id) {
  const auto link = [&] {
    wire::Reader reply = run_reference("nvjitlink", request);
    return read_link_output(reply);
  };
  try {
    const LinkOutput real = link();
    Comparison comparison{.differing = differing_parts(served, real), .entry_id = id};
    if (!comparison.differing.empty() && !differing_parts(real, link()).empty())
      return {.why_not_compared = "the real library does not repeat its own output"};
    return comparison;
  } catch (const std::runtime_error& problem) {
    return {.why_not_compared = problem.what()};
  }
}

// A request has `call`, `working_directory`, `ends_link`, and the `made_entry` of the last reply. A
// reply has `output`, `made_entry` and `merges_on_add`, as the drop-in's Link describes them.
class LinkInterceptor : public LibraryInterceptor<LibraryBuild> {
 public:
  LinkInterceptor() : LibraryInterceptor(&Client::use_nvjitlink) {}

 private:
  LibraryBuild inspect(const fs::path& library) override {
    return inspect_library(library, kNvJitLink);
  }

  protocol::Message answer(Call& call, const LibraryBuild& file, DaemonBuild& build,
                           const protocol::Message& message) override {
    const bool ends_link = message.number("ends_link") != 0;
    const std::string& folder = message.text("working_directory");
    wire::Reader encoded(message.text("call"));
    const LinkCall given = read_link_call(encoded);
    const std::string first = given.inputs.empty() ? "" : given.inputs[0].name.value_or("");
    call.set_name(first.empty() ? "a link" : fmt::format("the link of {}", base_name(first)));
    call.begin_compiling();

    v1::LinkRequest request = strict_request(given);
    std::string made_entry = message.text("made_entry");
    const auto link = [&] {
      v1::TargetResult result = build.ask(call.session(), [&](Client& client, const auto& id) {
        request.set_linker(id);
        return client.link(request, call.options());
      });
      if (!result.has_raw_link()) throw std::runtime_error(result.error().message());
      if (result.origin() == v1::COMPILED) made_entry = result.raw_link().entry_id();
      call.session().record(
          [&] { record_link(call.session().flags().record, request, !ends_link, file.library); });
      return result;
    };
    v1::TargetResult result = link();
    // Line information records these files, and only the link can say which they are.
    if (given.complete && add_source_files(result.raw_link(), folder, request)) result = link();
    // The link is no hit if nvJitLink had to run for any of its requests.
    if (!made_entry.empty()) result.set_origin(v1::COMPILED);
    ends_link ? call.answered_by_daemon(result, made_entry) : call.dismiss();

    const std::string id = result.raw_link().entry_id();
    const LinkOutput output = from_message(std::move(*result.mutable_raw_link()));
    if (ends_link && call.session().flags().verify &&
        !call.report_comparison(compare_link(message, output, id))) {
      return {};
    }
    wire::Writer bytes;
    write_link_output(bytes, output);
    protocol::Message reply;
    reply.add("output", bytes.bytes()).add("made_entry", made_entry);
    // Before 12.6, a duplicate symbol fails the input that has it.
    reply.add("merges_on_add", parse_cuda_version(file.version) < 12060 ? 1 : 0);
    return reply;
  }
};

}  // namespace

std::unique_ptr<Interceptor> make_nvjitlink_interceptor(Session& /*session*/) {
  return std::make_unique<LinkInterceptor>();
}

}  // namespace kiln::cli
