// The relay's side of a process tool, which finds a result through a chain of keys. The command and
// the source give the first key. That key's entry is a manifest, and the states of the manifest's
// dependencies give the next key. The next key's entry is the result, or another manifest that
// lists what else a compile in those states went on to read. So no entry ever changes, and each
// miss has a lease.
#include "client/relay/interceptor.h"
#include "client/relay/entries.h"
#include "client/relay/preloading.h"
#include "client/sdk/cpp/roots.h"
#include "client/traced/drop_in.h"
#include "client/traced/fields.h"
#include "client/traced/manifest.h"
#include "client/traced/result.h"
#include "client/traced/shell.h"
#include "client/traced/variable_values.h"
#include "client/traced/verify.h"
#include "common/base/check.h"
#include "common/base/digest.h"
#include "common/base/path_text.h"
#include "common/base/text.h"
#include "common/ipc/entry_stream.h"

namespace kiln::traced {
namespace {

using cli::MaybeEntry;
using protocol::Message;

// Raise this number when the entries that are already stored must no longer be hits.
constexpr const char* kKeyVersion = "2";
constexpr int kMaxManifests = 32;
constexpr std::string_view kBetweenDependencies("\0", 1);
// An entry with this output records why the compile cannot be cached, so that later callers do not
// wait for each other's compiles.
constexpr const char* kRefusalOutput = "refusal";

Invocation read_invocation(const ProcessTool& tool, const Message& request) {
  Invocation invocation{.tool = &tool,
                        .called_as = request.text("called_as"),
                        .program = request.text("program"),
                        .driver = request.text("driver"),
                        .working_directory = request.text("working_directory"),
                        .words = request.texts("argument")};
  for (const std::string& variable : request.texts("variable")) {
    if (const size_t equals = variable.find('='); equals != std::string::npos)
      invocation.variables.try_emplace(variable.substr(0, equals), variable.substr(equals + 1));
  }
  invocation.parse();
  return invocation;
}

// Sets the fields that depend on where the source and the other inputs are.
void locate_source(const cli::ProgramPaths& paths, Invocation& invocation) {
  const std::string source = invocation.absolute(invocation.source);
  for (const Argument& input : invocation.arguments) {
    const bool is_file = input.role == Argument::kInputFile;
    if (!is_file && input.role != Argument::kIncludeFolder) continue;
    const std::string path = invocation.absolute(input.value);
    const std::string folder = normal_folder(is_file ? folder_of(path) : path);
    const bool has_digest = is_file && cli::ProgramPaths::is_named_by_digest(path);
    if (has_digest || paths.is_generated(folder, invocation.variable("TMPDIR")))
      invocation.generated_folders.insert(folder);
    // torch.compile builds each file in a folder that it makes beside the file.
    if (has_digest && folder_of(invocation.working_directory) == folder)
      invocation.generated_folders.insert(invocation.working_directory);
  }
  Resolver resolver;
  const std::string real = resolver.resolve(source).path;
  invocation.source_name = invocation.link_name = real;
  if (!invocation.hides_location) return;
  invocation.source_name =
      paths.relative(real, resolver.resolve(invocation.working_directory).path + "/");
  invocation.link_name = paths.relative(real, paths.real_base_dir());
}

// Returns the `run` order that runs the tool under the tracer. See drop_in.h.
Message traced_command(const Invocation& invocation, const fs::path& scratch) {
  const auto listed = [](const Words& programs) { return "/" + join(programs, "/") + "/"; };
  std::map<std::string, std::string> variables = invocation.variables;
  variables["LD_PRELOAD"] += ":" + cli::listable(helper_file("libkiln_tracer.so"), scratch);
  variables["TMPDIR"] = scratch;
  variables[kTraceVariable] = scratch / kTraceName;
  variables[kOutputVariable] = invocation.output;
  variables[kDepfileVariable] = invocation.depfile;
  variables[kOutputWritersVariable] =
      listed(invocation.tool->output_writers) + std::string(base_name(invocation.called_as)) + "/";
  if (invocation.hides_location) {
    variables[kPathRecordersVariable] = listed(invocation.tool->path_recorders);
    variables[kTimeRecordersVariable] = listed(invocation.tool->time_recorders);
    variables[kSourceNameVariable] = invocation.source_name;
    variables[kLinkNameVariable] = invocation.link_name;
  }
  // Where ccache stands in for the host compiler, the real compiler must run.
  variables["CCACHE_DISABLE"] = "1";
  variables.try_emplace(kClangOptionsVariable, fmt::format("#+{}", kSeparateFrontEndFlag));
  Message order;
  order.add("order", "run").add("scratch", scratch).add_each("argument", invocation.words);
  for (const auto& [name, value] : variables)
    order.add("variable", fmt::format("{}={}", name, value));
  return order;
}

class TracedRun {
 public:
  TracedRun(cli::Call& call, Invocation invocation, int socket)
      : call_(call), invocation_(std::move(invocation)), socket_(socket) {}

  // Sends the drop-in every order except the final `finish`, and records the call's outcome.
  void serve(bool sees_our_files) {
    if (sees_our_files && invocation_.tool->has_response_files) expand_response_files(invocation_);
    if (invocation_.source.empty()) return;
    call_.set_name(base_name(invocation_.source));
    MaybeEntry hit;
    std::optional<cli::Comparison> comparison;
    try {
      if (invocation_.working_directory.empty())
        throw std::runtime_error("the working directory is gone");
      if (!sees_our_files)
        throw std::runtime_error("it does not see the same file system as `kiln run`");
      invocation_.check_command();
      inline_include_options(invocation_);
      apply_base_dir(call_.session().paths(), invocation_);
      locate_source(call_.session().paths(), invocation_);
      hit = find_or_compile();
      if (hit) result_ = result_of(*hit, invocation_);
      // Only now is it known which key has the result, and so which key the fields belong to.
      if ((hit || made_) && !call_.session().flags().record.empty())
        cli::record(call_, result_key(), hit ? *hit : *made_);
      if (hit && call_.session().flags().verify) (comparison = verify())->entry_id = hit->id();
    } catch (const wire::Broken&) {
      throw;
    } catch (const std::runtime_error& problem) {
      // Once a compile has proved uncacheable, any later trouble only follows from that.
      refusal_.empty() ? call_.fall_back(problem)
                       : call_.fall_back(v1::Miss::UNSUPPORTED, refusal_);
    }
    const std::string unwritten =
        result_ ? delivery_of(*result_, invocation_).ask(socket_).text("unwritten") : "";
    if (!unwritten.empty()) call_.fall_back(v1::Miss::UNSUPPORTED, "cannot write " + unwritten);
    if (call_.has_fallen_back()) return;
    if (hit) {
      call_.hit(hit->seconds());
    } else if (made_) {
      call_.compiled(cli::question_about(call_, result_key()));
    } else {
      call_.compiled(v1::Miss::COMPILE_FAILED);
    }
    if (comparison) call_.report_comparison(*comparison);
  }

 private:
  cli::Key result_key() const { return {key_, key_fields(invocation_, states_)}; }

  std::string command_key() const {
    Hasher hasher;
    hasher.add("format", kKeyVersion)
        .add(call_.tool().name, invocation_.absolute(invocation_.program));
    // The name tells clang which language it links for.
    hasher.add("called-as", base_name(invocation_.called_as));
    hasher.add("base-dir", invocation_.hides_location ? "yes" : "no");
    for (const std::string& word : invocation_.key_words) hasher.add("argument", word);
    for (const std::string& library : invocation_.preloaded()) hasher.add("preloaded", library);
    return hasher.finish();
  }

  // Moves on to the key that the present states of the manifest's dependencies give.
  void follow(std::string_view manifest, StateReader& reader) {
    std::string states;
    for (const std::string_view each : split(manifest, kBetweenDependencies[0])) {
      const std::string revealed = reveal_values(each, invocation_);
      const std::string& state = states_.emplace_back(revealed, reader.state_of(revealed)).second;
      states.append(std::to_string(state.size())).append(":").append(state);
    }
    key_ = Hasher().add("after", key_).add("manifest", manifest).add("states", states).finish();
  }

  // Returns the result's entry for a hit, and nothing after a compile.
  MaybeEntry find_or_compile() {
    StateReader reader(invocation_);
    key_ = command_key();
    const Words known = {
        dependency(Aspect::kContent, invocation_.folders.portable_path(invocation_.source)),
        dependency(Aspect::kRealPath, invocation_.program)};
    follow(join(known, kBetweenDependencies), reader);
    for (int step = 0; step < kMaxManifests; ++step) {
      MaybeEntry found = cli::get_or_make(call_, {key_}, [&] { return compile(); });
      if (!refusal_.empty()) throw std::runtime_error(refusal_);
      if (!found || !found->outputs().contains(kManifestOutput)) return found;
      if (found->outputs().contains(kRefusalOutput))
        throw std::runtime_error(invocation_.folders.expand(found->outputs().at(kRefusalOutput)));
      follow(found->outputs().at(kManifestOutput), reader);
    }
    throw std::runtime_error("the set of files that it includes has changed too many times");
  }

  // The scratch folder is inside the temporary folder of `kiln run`, which removes it however the
  // relay ends.
  fs::path make_scratch_folder(const std::string& prefix = "compile-") const {
    const fs::path socket = invocation_.variable(protocol::kRelayVariable);
    if (!socket.is_absolute())
      throw std::runtime_error("its environment lacks the variables that `kiln run` sets");
    fs::path folder = socket.parent_path().lexically_normal() / (prefix + random_name());
    fs::create_directory(folder);
    write_file(folder / kTraceName, "");
    return folder;
  }

  // Returns the entry for the present key, or nothing if the compile failed. If the compile read
  // more than the key holds, that entry is a manifest, and the result is stored under the next key.
  MaybeEntry compile() {
    KILN_CHECK(!result_);
    const ScopedPath scratch(make_scratch_folder());
    const Message report = traced_command(invocation_, scratch.path()).ask(socket_);
    const double seconds = call_.compile_seconds();
    Trace trace = read_trace(scratch.path());
    const Result result = read_result(report, scratch.path());
    trace.printed = result.printed;

    Findings findings = invocation_.tool->inspect(trace, invocation_);
    inspect_shells(trace, invocation_, findings);
    const std::string why =
        findings.refusal.empty() ? why_uncacheable(trace, invocation_) : findings.refusal;
    // If tracing changed what the compile did, the tool runs again as it is.
    const bool is_as_plain = !findings.was_disturbed && !was_disturbed(trace, invocation_);
    if (is_as_plain) result_ = result;
    if (!is_as_plain && (result.status != 0 || why.empty()))
      throw std::runtime_error(why.empty() ? "tracing it has changed what it does" : why);
    if (result.status != 0) return std::nullopt;

    refusal_ = why;
    Dependencies fresh = dependencies_of(trace, std::move(findings), invocation_);
    const VariableValues values(invocation_, states_, fresh);
    v1::CallerEntry last =
        why.empty() ? entry_of(result, invocation_) : refusal_entry(values.hide_in_text(why));
    last.set_seconds(seconds);
    StateReader reader(invocation_);
    if (!are_states_unchanged(reader))
      throw std::runtime_error("a file changed during the compile");
    for (const auto& [known, state] : states_) fresh.erase(known);
    Words hidden;
    for (const std::string& each : fresh) hidden.push_back(values.hide_in_dependency(each));
    const std::string manifest = join(hidden, kBetweenDependencies);
    if (!fresh.empty()) follow(manifest, reader);
    // This check comes after the states were taken, so that they are those that the compile saw.
    check_unchanged(trace, invocation_);
    made_ = std::move(last);
    if (fresh.empty()) return made_;
    cli::put(call_, {key_}, *made_);
    return manifest_entry(manifest);
  }

  bool are_states_unchanged(StateReader& reader) const {
    return std::ranges::all_of(
        states_, [&](const auto& each) { return reader.state_of(each.first) == each.second; });
  }

  // Replaces the hit's result by that of a fresh compile, and compares the two.
  cli::Comparison verify() {
    const Result stored = std::exchange(result_, std::nullopt).value();
    call_.begin_compiling();
    const auto compile_in = [&](const fs::path& folder, const Invocation& invocation) {
      const ScopedPath scratch(folder);
      const Message report = traced_command(invocation, folder).ask(socket_);
      // This throws if a file was not written whole.
      read_trace(folder);
      return read_result(report, folder);
    };
    result_ = compile_in(make_scratch_folder(), invocation_);
    // The stored result may come from a temporary folder whose path has another length, and from a
    // source that has since moved.
    const auto control = [&] {
      Invocation moved = invocation_;
      if (std::ranges::find(states_, dependency(Aspect::kSourceName), &States::value_type::first) ==
          states_.end())
        moved.variables[kSourceNameVariable] = moved.source_name = "/moved/" + moved.source_name;
      return compile_in(make_scratch_folder("control-with-a-much-longer-name-"), moved);
    };
    cli::Comparison comparison = compare_results(stored, *result_, control, invocation_, states_);
    StateReader reader(invocation_);
    if (!are_states_unchanged(reader))
      comparison = {.why_not_compared = "a file changed during the compile"};
    return comparison;
  }

  v1::CallerEntry manifest_entry(std::string_view manifest) const {
    v1::CallerEntry entry;
    entry.set_name(call_.name() + " (manifest)");
    (*entry.mutable_outputs())[kManifestOutput] = manifest;
    return entry;
  }

  // The entry also has an empty manifest, so that statistics leave it out.
  v1::CallerEntry refusal_entry(const std::string& why) const {
    v1::CallerEntry entry = manifest_entry(kBetweenDependencies);
    (*entry.mutable_outputs())[kRefusalOutput] = invocation_.folders.portable_text(why);
    return entry;
  }

  cli::Call& call_;
  Invocation invocation_;
  const int socket_;
  // The key that has been reached, and all the dependencies that have gone into it.
  std::string key_;
  States states_;
  std::string refusal_;
  // The entry that this run has made for the last key.
  MaybeEntry made_;
  // What the process must write and print. If this is not set, the tool runs without Kiln.
  std::optional<Result> result_;
};

struct TracedInterceptor : cli::Interceptor {
  explicit TracedInterceptor(ProcessTool process_tool) : tool(std::move(process_tool)) {}

  void serve(cli::Call& call, const Message& request, int socket) override {
    TracedRun(call, read_invocation(tool, request), socket)
        .serve(request.text("view") == file_system_view());
    Message().add("order", "finish").send(socket);
    user_digests().save();
  }

  const ProcessTool tool;
};

}  // namespace

std::unique_ptr<cli::Interceptor> make_interceptor(ProcessTool tool) {
  return std::make_unique<TracedInterceptor>(std::move(tool));
}

}  // namespace kiln::traced
