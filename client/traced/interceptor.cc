// The command and the source give the first key. Its entry is a manifest, and the states of that
// manifest's dependencies give the next key. That has the result, or a manifest of what else a
// compile in those states went on to read. So no entry ever changes, and each miss has a lease.
#include "client/relay/interceptor.h"
#include "client/guest/protocol.h"
#include "client/relay/entries.h"
#include "client/relay/preloading.h"
#include "client/sdk/cpp/roots.h"
#include "client/tools/nvcc/shell.h"
#include "client/traced/base_dir.h"
#include "client/traced/drop_in.h"
#include "client/traced/manifest.h"
#include "client/traced/result.h"
#include "common/base/digest.h"
#include "common/base/path_text.h"
#include "common/base/text.h"
#include "common/config/caller_tools.h"

namespace kiln::nvcc {
namespace {

using protocol::Message;

// Raise it when entries that were stored before must no longer answer.
constexpr const char* kKeyVersion = "2";
constexpr int kMaxManifests = 32;
constexpr std::string_view kBetweenDependencies("\0", 1);
// Beside a manifest: such a compile cannot be cached, so nobody need wait for another's.
constexpr const char* kRefusalOutput = "refusal";

Invocation read_invocation(const Message& request) {
  Invocation invocation;
  invocation.program = request.text("program");
  invocation.working_directory = request.text("working_directory");
  invocation.arguments = request.texts("argument");
  for (const std::string& variable : request.texts("variable")) {
    if (const size_t equals = variable.find('='); equals != std::string::npos)
      invocation.variables.try_emplace(variable.substr(0, equals), variable.substr(equals + 1));
  }
  return invocation;
}

std::string states_of(std::string_view manifest, StateReader& reader) {
  std::string states;
  for (const std::string_view each : split(manifest, kBetweenDependencies[0])) {
    const std::string state = reader.state_of(each);
    states.append(std::to_string(state.size())).append(":").append(state);
  }
  return states;
}

// Sets the fields that depend on where the source is.
void locate_source(const cli::ProgramPaths& paths, Invocation& invocation) {
  const std::string source = invocation.absolute(invocation.source);
  const std::string folder = normal_folder(folder_of(source));
  if (paths.is_generated(folder)) invocation.generated_folder = folder;
  Resolver resolver;
  const std::string real = resolver.resolve(source).path;
  invocation.source_name = invocation.link_name = real;
  if (!invocation.hides_location) return;
  invocation.source_name =
      paths.relative(real, resolver.resolve(invocation.working_directory).path + "/");
  invocation.link_name = paths.relative(real, paths.real_base_dir());
}

// Inside the folder of `kiln run`, which removes it however the relay ends.
fs::path make_scratch_folder(const Invocation& invocation) {
  const fs::path socket = invocation.variable(protocol::kRelayVariable);
  if (!socket.is_absolute()) throw std::runtime_error("its environment does not name the relay");
  fs::path folder = socket.parent_path().lexically_normal() / ("nvcc-" + random_name());
  fs::create_directory(folder);
  return folder;
}

class NvccRun {
 public:
  NvccRun(cli::Call& call, Invocation invocation, int socket)
      : call_(call), invocation_(std::move(invocation)), socket_(socket) {}

  // Gives all orders but the last.
  void serve(bool sees_our_files) {
    std::optional<v1::CallerEntry> hit;
    try {
      if (sees_our_files) apply_base_dir(call_.session().paths(), invocation_);
      if (!parse_command(invocation_)) return;
      call_.set_name(base_name(invocation_.source));
      if (!sees_our_files || invocation_.working_directory.empty())
        throw std::runtime_error("it sees other files than `kiln run` does");
      locate_source(call_.session().paths(), invocation_);
      hit = find_or_compile();
      if (hit) result_ = result_of(*hit, invocation_);
    } catch (const wire::Broken&) {
      throw;
    } catch (const std::runtime_error& problem) {
      call_.fall_back(problem);
    }
    const std::string unwritten =
        result_ ? delivery_of(*result_, invocation_).ask(socket_).text("unwritten") : "";
    if (!unwritten.empty()) call_.fall_back(v1::Miss::UNSUPPORTED, "cannot write " + unwritten);
    if (call_.has_fallen_back()) return;
    if (hit) return call_.hit(hit->seconds());
    last_key_.empty() ? call_.compiled(v1::Miss::COMPILE_FAILED)
                      : call_.compiled(cli::question_about(call_, {last_key_}));
  }

 private:
  std::string first_key(StateReader& reader) {
    Hasher hasher;
    hasher.add("format", kKeyVersion).add("nvcc", invocation_.absolute(invocation_.program));
    hasher.add("base-dir", invocation_.hides_location ? "yes" : "no");
    for (const std::string& word : invocation_.key_words) hasher.add("argument", word);
    // The loader reads this variable unseen.
    const std::string preloaded = replace_all(invocation_.variable("LD_PRELOAD"), " ", ":");
    for (const std::string_view library : split(preloaded, ':')) {
      if (!base_name(library).starts_with("libkiln_")) hasher.add("preloaded", library);
    }
    const std::string source = invocation_.folders.portable_path(invocation_.source);
    const std::array known = {dependency(Aspect::kContent, source),
                              dependency(Aspect::kRealPath, invocation_.program)};
    return next_key(hasher.finish(), join(known, kBetweenDependencies), reader);
  }

  std::string next_key(const std::string& key, std::string_view manifest, StateReader& reader) {
    const std::string states = states_of(manifest, reader);
    walked_.emplace_back(manifest, states);
    return Hasher().add("after", key).add("manifest", manifest).add("states", states).finish();
  }

  std::optional<v1::CallerEntry> find_or_compile() {
    StateReader reader(invocation_);
    std::string key = first_key(reader);
    for (int step = 0; step < kMaxManifests; ++step) {
      std::optional<v1::CallerEntry> found =
          cli::get_or_make(call_, {key}, [&] { return compile(key); });
      if (!refusal_.empty()) throw std::runtime_error(refusal_);
      if (!found || !found->outputs().contains(kManifestOutput)) return found;
      if (found->outputs().contains(kRefusalOutput)) {
        throw std::runtime_error(invocation_.folders.expand(found->outputs().at(kRefusalOutput)));
      }
      key = next_key(key, found->outputs().at(kManifestOutput), reader);
    }
    throw std::runtime_error("its includes have changed too often under the same first ones");
  }

  std::vector<std::string> traced_environment(const fs::path& scratch) {
    std::map<std::string, std::string> variables = invocation_.variables;
    variables["LD_PRELOAD"] += ":" + cli::listable(helper_file("libkiln_tracer.so"), scratch);
    variables["TMPDIR"] = scratch;
    variables[kTraceVariable] = trace_file(scratch);
    variables[kOutputVariable] = invocation_.output;
    variables[kDepfileVariable] = invocation_.depfile;
    if (invocation_.hides_location) {
      variables[kSourceNameVariable] = invocation_.source_name;
      variables[kLinkNameVariable] = invocation_.link_name;
    }
    // Where ccache stands in for the host compiler, the real one must run.
    variables["CCACHE_DISABLE"] = "1";
    std::vector<std::string> all;
    all.reserve(variables.size());
    for (const auto& [name, value] : variables) all.push_back(fmt::format("{}={}", name, value));
    return all;
  }

  // Returns the entry for `key`, or nothing if the compile failed.
  std::optional<v1::CallerEntry> compile(const std::string& key) {
    const ScopedPath scratch(make_scratch_folder(invocation_));
    write_file(trace_file(scratch.path()), "");
    const Clock::time_point start = Clock::now();
    Message order;
    order.add("order", "run")
        .add("scratch", scratch.path())
        .add_each("argument", invocation_.arguments);
    const Message report =
        order.add_each("variable", traced_environment(scratch.path())).ask(socket_);
    const double seconds = seconds_since(start);
    const auto status = static_cast<int>(report.number("status"));
    const Trace trace = read_trace(scratch.path(), {report.text("stdout"), report.text("stderr")});

    const ShellExpansions expanded = shell_expansions(trace, invocation_);
    std::string why = expanded.refusal;
    if (why.empty()) why = why_uncacheable(trace, invocation_);
    const Result result = read_result(status, trace);
    // If tracing changed what the compile did, nvcc runs again as it is.
    const bool is_as_plain =
        !expanded.used_tracer_variable && !missed_the_output(trace, invocation_);
    if (is_as_plain) result_ = result;
    if (status != 0 && !is_as_plain) throw std::runtime_error(why);
    if (status != 0) return std::nullopt;

    Dependencies fresh = dependencies_of(trace, expanded.variables, invocation_);
    v1::CallerEntry last = why.empty() ? entry_of(result, invocation_) : refusal(why);
    last.set_seconds(seconds);
    StateReader reader(invocation_);
    for (const auto& [manifest, states] : walked_) {
      if (states_of(manifest, reader) != states)
        throw std::runtime_error("a file changed during the compile");
      for (const std::string_view each : split(manifest, kBetweenDependencies[0]))
        fresh.erase(std::string(each));
    }
    const std::string manifest = join(fresh, kBetweenDependencies);
    const std::string last_key = next_key(key, manifest, reader);
    // After the states were taken, so that they are those that the compile saw.
    check_unchanged(trace, invocation_);
    refusal_ = why;
    last_key_ = fresh.empty() ? key : last_key;
    if (fresh.empty()) return last;
    cli::put(call_, {last_key}, last);
    return manifest_entry(manifest);
  }

  v1::CallerEntry manifest_entry(const std::string& manifest) const {
    v1::CallerEntry entry;
    entry.set_name(valid_utf8(base_name(invocation_.source)) + " (manifest)");
    (*entry.mutable_outputs())[kManifestOutput] = manifest;
    return entry;
  }

  v1::CallerEntry refusal(const std::string& why) const {
    v1::CallerEntry entry = manifest_entry(std::string(kBetweenDependencies));
    (*entry.mutable_outputs())[kRefusalOutput] =
        invocation_.folders.portable_text(why, Folders::Quoting::kNone);
    return entry;
  }

  // A manifest, and its dependencies' states.
  using Step = std::pair<std::string, std::string>;

  cli::Call& call_;
  Invocation invocation_;
  const int socket_;
  // The key of the result that this run has stored.
  std::string last_key_;
  std::vector<Step> walked_;
  std::string refusal_;
  // What the process is to write and print. Without it, nvcc runs as it is.
  std::optional<Result> result_;
};

class NvccInterceptor : public cli::Interceptor {
  void serve(cli::Call& call, const Message& request, int socket) override {
    NvccRun(call, read_invocation(request), socket)
        .serve(request.text("view") == file_system_view());
    Message().add("order", "finish").send(socket);
    user_digests().save();
  }
};

}  // namespace
}  // namespace kiln::nvcc

namespace kiln::cli {

std::unique_ptr<Interceptor> make_nvcc_interceptor(Session& /*session*/) {
  return std::make_unique<nvcc::NvccInterceptor>();
}

}  // namespace kiln::cli
