#include "server/core/launch_fixes.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/names.h"
#include "common/nvrtc/options.h"
#include "server/core/guarded_kernels.h"
#include "server/core/program_text.h"

namespace kiln {
namespace {

// A request may have thousands of misspelt launches.
constexpr size_t kMaxNamesTried = 4;

bool has_kernel(const v1::Artifact& artifact, const std::string& name) {
  return std::ranges::any_of(artifact.kernels(), [&](const v1::Kernel& kernel) {
    return name.empty() || matches_kernel(name, kernel);
  });
}

bool is_template(v1::Program program, const std::string& name, const Target& target,
                 Trials& trials) {
  program.add_name_expressions(name);
  const std::optional<v1::TargetResult> tried = trials.run(program, target);
  return tried &&
         (tried->has_artifact() || contains(tried->error().message(), "function template"));
}

void find_missing_kernel(const v1::Program& program, const std::string& name, const Target& target,
                         Trials& trials, v1::Error& error) {
  const bool may_be_in_header = mentions(program, "include");
  if (!name.empty() && (may_be_in_header || mentions(program, "template")) &&
      is_template(program, name, target, trials)) {
    error.clear_fixes();
    return add_instantiation_fix(error, name);
  }
  // A misspelling is the likelier cause, unless the source contains exactly this name.
  const bool in_source =
      name.empty() || has_word(source_text_of(program), leading_identifier(name));
  if (!mentions(program, "__CUDA_ARCH") &&
      (!may_be_in_header || (!in_source && !error.fixes().empty())))
    return;
  for (const Target& other : kGuardedTargets) {
    const auto tried = other.name() == target.name() ? std::nullopt : trials.run(program, other);
    if (tried && has_kernel(tried->artifact(), name)) error.add_fits_if_compiled_for(other.name());
  }
  if (error.fits_if_compiled_for().empty()) return;
  std::ranges::sort(*error.mutable_fits_if_compiled_for(), {},
                    [](const std::string& other) { return parse_target(other)->sm; });
  error.clear_fixes();
  add_fix(error, fmt::format("an #if on __CUDA_ARCH__ leaves it out for {}: compile for a target "
                             "that has it, or change the guard",
                             target.name()));
}

void mind_register_attribute(const v1::Program& program, const v1::Kernel& kernel,
                             v1::Error& error) {
  bool flag_was_ignored = false;
  for (const Option& option : parse_options({program.options().begin(), program.options().end()})) {
    if (option.spec == nullptr || option.spec->name() != "--maxrregcount") continue;
    // ptxas raises a lower cap to this.
    constexpr uint64_t kFewestRegisters = 24;
    const uint64_t cap = parse_unsigned(option.value).value_or(0);
    flag_was_ignored = cap != 0 && kernel.registers() > std::max(cap, kFewestRegisters);
  }
  if (!flag_was_ignored && !mentions(program, "__maxnreg__")) return;
  for (v1::Fix& fix : *error.mutable_fixes()) {
    if (fix.setting() != "registers") continue;
    fix.set_message(fmt::format(
        "cap registers with __maxnreg__({}) on the kernel: its attribute overrides --maxrregcount",
        fix.value()));
  }
}

}  // namespace

void add_launch_fixes(const v1::CompileRequest& request, v1::TargetResult& result, Trials* trials) {
  const v1::Program& program = request.program();
  const v1::Artifact& artifact = result.artifact();
  const bool lacks_instance = artifact.kernels().empty() && program.name_expressions().empty() &&
                              mentions(program, "__global__") && mentions(program, "template");
  if (lacks_instance && request.launches().empty() && artifact.loadable()) {
    v1::Diagnostic& note = *result.add_diagnostics();
    note.set_severity(v1::Diagnostic::NOTE);
    note.set_message("a template is compiled only if a name expression (--name) instantiates it");
  }
  size_t tried = 0;
  for (v1::Verdict& verdict : *result.mutable_verdicts()) {
    if (verdict.error().code() == v1::REGISTERS_EXCEEDED)
      mind_register_attribute(program, find_kernel(artifact, verdict.kernel()),
                              *verdict.mutable_error());
    if (verdict.error().code() != v1::KERNEL_NOT_FOUND) continue;
    v1::Error& error = *verdict.mutable_error();
    const std::string& name = request.launches(static_cast<int>(verdict.launch_index())).kernel();
    if (++tried > kMaxNamesTried || has_kernel(artifact, name)) continue;
    if (trials != nullptr)
      find_missing_kernel(program, name, parse_target(result.target()).value(), *trials, error);
    if (error.fixes().empty() && lacks_instance && (name.empty() || trials == nullptr))
      add_instantiation_fix(error, name.empty() ? "kernel" : name);
  }
}

}  // namespace kiln
