// The command and the source give the first key. Its entry is a manifest, and the states of that
// manifest's dependencies give the next key. That has the result, or a manifest of what else a
// compile in those states went on to read. So no entry ever changes, and each miss has a lease.
#include "client/tools/nvcc/interceptor.h"

#include "client/cpp/roots.h"
#include "client/run/preload.h"
#include "client/tools/nvcc/manifest.h"
#include "client/tools/nvcc/protocol.h"
#include "client/tools/nvcc/result.h"
#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

using namespace nvcc;

constexpr int kMostManifests = 32;
// Beside a manifest: such a compile cannot be cached, so nobody need wait for another's.
constexpr const char* kRefusalOutput = "refusal";

Invocation read_invocation(wire::Reader& request) {
  Invocation invocation;
  invocation.program = request.text();
  invocation.working_directory = request.text();
  invocation.arguments = request.texts();
  if (!invocation.arguments.empty()) invocation.arguments.erase(invocation.arguments.begin());
  for (const std::string& variable : request.texts()) {
    if (const size_t equals = variable.find('='); equals != std::string::npos)
      invocation.variables.try_emplace(variable.substr(0, equals), variable.substr(equals + 1));
  }
  return invocation;
}

class NvccRun {
 public:
  NvccRun(CallerEntries& entries, Invocation invocation, int socket, std::stop_token stop)
      : entries_(entries),
        invocation_(std::move(invocation)),
        socket_(socket),
        stop_(std::move(stop)) {}

  // Returns the last message for the process.
  wire::Writer serve(bool sees_our_files) {
    try {
      if (!parse_command(invocation_)) return wire::Writer().number(kRunPlain);
      if (!sees_our_files || invocation_.working_directory.empty())
        throw std::runtime_error("it sees other files than `kiln run` does");
      if (const std::optional<v1::CallerEntry> hit = find_or_compile()) {
        wire::Writer reply;
        write_hit(*hit, invocation_, reply.number(kHit));
        entries_.tally().count(false, hit->seconds());
        return reply;
      }
      entries_.tally().count(true, 0);
    } catch (const wire::Broken&) {
      throw;
    } catch (const std::runtime_error& problem) {
      if (!stop_.stop_requested()) entries_.fall_back(problem.what());
    }
    return wire::Writer().number(kRunPlain);
  }

 private:
  std::string first_key() {
    Hasher hasher;
    hasher.add("format", "1").add("nvcc", invocation_.absolute(invocation_.program));
    for (const std::string& word : invocation_.key_words) hasher.add("argument", word);
    const std::string source = invocation_.folders.portable_path(invocation_.source);
    return next_key(hasher.finish(), dependency(Aspect::kContent, source));
  }

  std::string next_key(const std::string& key, std::string_view manifest) {
    std::string states;
    for (const std::string_view each : split(manifest, '\0')) {
      const std::string state = state_of(each, invocation_);
      states.append(std::to_string(state.size())).append(":").append(state);
    }
    walked_.emplace_back(manifest, states);
    return Hasher().add("after", key).add("manifest", manifest).add("states", states).finish();
  }

  std::optional<v1::CallerEntry> find_or_compile() {
    std::string key = first_key();
    for (int step = 0; step < kMostManifests; ++step) {
      std::optional<v1::CallerEntry> found = entries_.find_or_make(
          key, [&] { return compile(key); }, stop_);
      if (!refusal_.empty()) throw std::runtime_error(refusal_);
      if (!found || !found->outputs().contains(kManifestOutput)) return found;
      if (found->outputs().contains(kRefusalOutput)) {
        throw std::runtime_error(invocation_.folders.expand(found->outputs().at(kRefusalOutput)));
      }
      key = next_key(key, found->outputs().at(kManifestOutput));
    }
    throw std::runtime_error("its includes have changed too often under the same first ones");
  }

  std::vector<std::string> traced_environment(const fs::path& scratch, const std::string& key) {
    std::map<std::string, std::string> variables = invocation_.variables;
    variables["LD_PRELOAD"] += ":" + listable(helper_file("libkiln_tracer.so"), scratch);
    variables["TMPDIR"] = scratch;
    variables[kTraceVariable] = trace_file(scratch);
    // Two sources that were once compiled at one path may later be linked together.
    const std::string place = invocation_.absolute(invocation_.source);
    variables[kSeedVariable] =
        fmt::format("/kiln/{}/{}", to_hex(sha256(key + place)), base_name(place));
    // Where ccache stands in for the host compiler, the real one must run.
    variables["CCACHE_DISABLE"] = "1";
    std::vector<std::string> all;
    all.reserve(variables.size());
    for (const auto& [name, value] : variables) all.push_back(fmt::format("{}={}", name, value));
    return all;
  }

  // Returns the entry for `key`, or nothing if the compile failed.
  std::optional<v1::CallerEntry> compile(const std::string& key) {
    const ScopedPath scratch(make_private_folder().lexically_normal());
    write_file(trace_file(scratch.path()), "");
    const Clock::time_point start = Clock::now();
    wire::Writer order;
    order.number(kRunTraced).text(scratch.path().native());
    order.texts(traced_environment(scratch.path(), key)).send(socket_);
    wire::Reader report = wire::Reader::expect(socket_);
    const double seconds = seconds_since(start);
    if (report.number() != 0) return std::nullopt;
    const Printed printed{.out = report.text(), .errors = report.text()};

    const Trace trace = read_trace(scratch.path());
    const std::string why = why_uncacheable(trace, invocation_);
    const std::vector<Step> before = std::exchange(walked_, {});
    Dependencies fresh = dependencies_of(trace, invocation_);
    v1::CallerEntry last = why.empty() ? read_result(trace, printed, invocation_) : refusal(why);
    last.set_seconds(seconds);
    for (const auto& [manifest, states] : before) {
      next_key("", manifest);
      if (walked_.back().second != states)
        throw std::runtime_error("a file changed during the compile");
      for (const std::string_view each : split(manifest, '\0')) fresh.erase(std::string(each));
    }
    const std::string manifest = join(fresh, std::string_view("\0", 1));
    const std::string last_key = next_key(key, manifest);
    // After the states were taken, so that they are those that the compile saw.
    check_unchanged(trace, invocation_);
    refusal_ = why;
    if (fresh.empty()) return last;
    entries_.store(last_key, last, stop_);
    return manifest_entry(manifest);
  }

  v1::CallerEntry manifest_entry(const std::string& manifest) const {
    v1::CallerEntry entry;
    entry.set_name(valid_utf8(base_name(invocation_.source)) + " (manifest)");
    (*entry.mutable_outputs())[kManifestOutput] = manifest;
    return entry;
  }

  v1::CallerEntry refusal(const std::string& why) const {
    v1::CallerEntry entry = manifest_entry(std::string(1, '\0'));
    (*entry.mutable_outputs())[kRefusalOutput] =
        invocation_.folders.portable_text(why, Folders::Quoting::kNone);
    return entry;
  }

  // A manifest, and its dependencies' states.
  using Step = std::pair<std::string, std::string>;

  CallerEntries& entries_;
  Invocation invocation_;
  const int socket_;
  const std::stop_token stop_;
  std::vector<Step> walked_;
  std::string refusal_;
};

}  // namespace

void serve_nvcc(CallerEntries& entries, wire::Reader& request, int socket,
                const std::stop_token& stop) {
  const bool sees_our_files = request.text() == file_system_view();
  NvccRun(entries, read_invocation(request), socket, stop).serve(sees_our_files).send(socket);
  user_digests().save();
}

}  // namespace kiln::cli
