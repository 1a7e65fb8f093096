#include "client/tools/nvjitlink/interceptor.h"

#include <sys/stat.h>

#include "client/recording/recording.h"
#include "client/tools/nvjitlink/protocol.h"
#include "common/base/path_text.h"
#include "common/base/text.h"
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
  const std::pair<const char*, bool> parts[] = {
      {"results", a.results == b.results},
      {"cubin", a.parts[kLinkedCubin] == b.parts[kLinkedCubin]},
      {"PTX", a.parts[kLinkedPtx] == b.parts[kLinkedPtx]},
      {"LTO IR", a.parts[kLinkedLtoIr] == b.parts[kLinkedLtoIr]},
      {"logs", a.parts[kErrorLog] == b.parts[kErrorLog] && info_log(a) == info_log(b) &&
                   a.standard_error == b.standard_error}};
  std::vector<std::string> differing;
  for (const auto& [name, equal] : parts) {
    if (!equal) differing.emplace_back(name);
  }
  return differing;
}

Comparison compare_link(const fs::path& library, const std::string& folder, const LinkCall& call,
                        const LinkOutput& served, const std::string& id) {
  const auto link = [&] {
    wire::Reader reply = run_reference("kiln-nvjitlink-reference", [&](wire::Writer& job) {
      write_link_call(job.text(library.native()).text(folder), call);
    });
    return read_link_output(reply);
  };
  try {
    const LinkOutput real = link();
    Comparison comparison{.differing = differing_parts(served, real), .artifact_id = id};
    if (!comparison.differing.empty() && !differing_parts(real, link()).empty())
      return {.why_not_compared = "the real library does not repeat its own output"};
    return comparison;
  } catch (const std::runtime_error& problem) {
    return {.why_not_compared = problem.what()};
  }
}

class LinkInterceptor : public Interceptor {
 public:
  explicit LinkInterceptor(Session& session)
      : Interceptor(kNvJitLink, session.tally().nvjitlink), session_(session) {}

  bool serve(wire::Reader& message, wire::Writer& reply, const std::stop_token& stop) override {
    const std::string path = message.text();
    Library& library = library_at(path, message.text());
    const bool ends_link = message.number() == dropin::kEndsLink;
    const bool ran_before = message.number() != 0;
    const std::string folder = message.text();
    const LinkCall call = read_link_call(message);

    v1::LinkRequest request = strict_request(call);
    v1::TargetResult result = link(library, request, !ends_link, stop);
    bool ran = result.origin() == v1::COMPILED;
    // Line information records them, and only the link can say which they are.
    if (call.complete && add_source_files(result.raw_link(), folder, request)) {
      result = link(library, request, !ends_link, stop);
      ran = ran || result.origin() == v1::COMPILED;
    }
    const std::string id = result.raw_link().entry_id();
    const LinkOutput output = from_message(std::move(*result.mutable_raw_link()));
    // Before 12.6, a duplicate symbol fails the input that has it.
    const bool merges_on_add = parse_cuda_version(library.file.version) < 12060;
    write_link_output(reply.number(ran).number(merges_on_add), output);
    if (!ends_link) return true;
    tally().count(ran || ran_before, result.artifact().compile_seconds());
    if (!session_.flags().verify) return true;
    const std::string first = call.inputs.empty() ? "" : call.inputs[0].name.value_or("");
    return session_.settle(first.empty() ? "a link" : "the link of " + first, kNvJitLink.label,
                           compare_link(library.file.library, folder, call, output, id));
  }

 private:
  struct Library {
    Library(const LibraryBuild& inspected, const CallOptions& call)
        : file(inspected), build([path = inspected.library, &call](Client& client) {
            return client.use_nvjitlink(path, call);
          }) {}

    const LibraryBuild file;
    DaemonBuild build;
  };

  Library& library_at(const std::string& path, const std::string& headers) {
    const MutexLock lock(mutex_);
    if (const auto known = loaded_.find({path, headers}); known != loaded_.end())
      return known->second;
    const LibraryBuild file = inspect_library(path, kNvJitLink);
    check_not_replaced(file.library, headers);
    return loaded_.try_emplace({path, headers}, file, session_.common().call).first->second;
  }

  v1::TargetResult link(Library& library, v1::LinkRequest& request, bool partial,
                        const std::stop_token& stop) {
    CallOptions options = session_.common().call;
    options.stop = stop;
    v1::TargetResult result =
        session_.ask(library.build, [&](Client& client, const std::string& id) {
          request.set_linker(id);
          return client.link(request, options);
        });
    if (!result.has_raw_link()) throw std::runtime_error(result.error().message());
    session_.record(
        [&] { record_link(session_.flags().record, request, partial, library.file.library); });
    return result;
  }

  Session& session_;
  Mutex mutex_;
  // By the path and the headers that drop-ins give.
  std::map<std::pair<std::string, std::string>, Library> loaded_ KILN_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<Interceptor> make_nvjitlink_interceptor(Session& session) {
  return std::make_unique<LinkInterceptor>(session);
}

}  // namespace kiln::cli
