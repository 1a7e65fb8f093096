#include "client/run/emulate/twins.h"

#include <unistd.h>

#include "client/run/emulate/retarget_ptx.h"
#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/binary/cubin.h"
#include "common/binary/ptx.h"
#include "common/ipc/process.h"
#include "common/launch/compatibility.h"
#include "common/launch/devices.h"

namespace kiln::emulating {
namespace {

struct PtxasCommand {
  // All but the input, the output and the architecture.
  std::vector<std::string> options;
  std::vector<std::string> inputs;
  std::string output = "elf.o";
};

PtxasCommand parse_ptxas(const std::vector<std::string>& words) {
  PtxasCommand command;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string flag = words[i].substr(0, words[i].find('='));
    const bool is_output = flag == "-o" || flag == "--output-file";
    if (is_output || flag == "-arch" || flag == "--gpu-name") {
      const std::string value = flag == words[i] ? words.at(++i) : words[i].substr(flag.size() + 1);
      if (is_output) command.output = value;
    } else {
      (words[i].ends_with(".ptx") ? command.inputs : command.options).push_back(words[i]);
    }
  }
  return command;
}

std::string first_error(std::string_view log) {
  for (const std::string_view line : split(log, '\n')) {
    const size_t colon = line.find(" : ");
    if (colon != std::string_view::npos && (contains(line, "error") || contains(line, "fatal")))
      return std::string(trim(line.substr(colon + 3)));
  }
  return "ptxas failed";
}

// Returns a Twin with `compiled_for` and `source` set, but no code.
Twin describe_twin(std::string_view ptx) {
  const std::string_view target = between(ptx, ".target ", "\n").value_or("");
  const std::string_view file = between(ptx, "\t.file\t", "\n").value_or("");
  return {.compiled_for = parse_target(leading_identifier(trim(target))).value_or(Target()).sm,
          .source = std::string(between(file, "\"", "\"").value_or(""))};
}

}  // namespace

std::string digest_of_cubin(std::string_view cubin) {
  return sha256(cubin.substr(0, cubin.find_last_not_of('\0') + 1));
}

bool Twins::is_needed_for(std::string_view cubin) const {
  const v1::Artifact artifact = read_cubin_without_demangling(cubin);
  const Target target = target_of(artifact);
  return artifact.loadable() && runs_on(target, sm_of(gpus_.named)) &&
         !runs_on(target, sm_of(gpus_.real));
}

void Twins::add_from_ptxas(const protocol::Message& run) {
  const fs::path folder = run.text("working_directory");
  const PtxasCommand given = parse_ptxas(run.texts("argument"));
  if (given.inputs.size() != 1 || !fs::is_regular_file(folder / given.output)) return;
  const std::string cubin = read_file(folder / given.output);
  if (!is_needed_for(cubin)) return;

  const std::string ptx = read_file(folder / given.inputs[0]);
  const ScopedPath input(scratch_ / (random_name() + ".ptx"));
  const ScopedPath output(scratch_ / random_name());
  const uint32_t sm = sm_of(gpus_.real);
  write_file(input.path(), retarget_ptx(ptx, sm, 0));
  Command command{{run.text("program"), "--gpu-name=" + most_specific_target(sm).name(),
                   input.path(), "-o", output.path()},
                  environment_without({})};
  std::ranges::copy(given.options, std::back_inserter(command.arguments));
  const auto [status, log] = run_and_capture(std::move(command), STDERR_FILENO);
  Twin twin = describe_twin(ptx);
  if (status == 0) twin.code = read_file(output.path());
  if (status != 0) twin.problem = first_error(log);
  add(cubin, std::move(twin));
}

void Twins::add_from_ptx(std::string_view cubin, std::string_view ptx) {
  if (is_ptx(ptx) && is_needed_for(cubin)) add(cubin, from_ptx(ptx));
}

Twin Twins::from_ptx(std::string_view ptx) const {
  ptx = ptx.substr(0, ptx.find('\0'));
  Twin twin = describe_twin(ptx);
  twin.code = retarget_ptx(ptx, sm_of(gpus_.real), gpus_.real.driver_version());
  return twin;
}

std::optional<Twin> Twins::find(std::string_view cubin) const {
  const std::string digest = digest_of_cubin(cubin);
  const MutexLock lock(mutex_);
  const auto found = by_digest_.find(digest);
  return found == by_digest_.end() ? std::nullopt : std::optional(found->second);
}

void Twins::add(std::string_view cubin, Twin twin) {
  const std::string digest = digest_of_cubin(cubin);
  const MutexLock lock(mutex_);
  by_digest_[digest] = std::move(twin);
}

}  // namespace kiln::emulating
