#include "server/core/compile_fixes.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/architectures.h"
#include "server/core/program_text.h"
#include "server/core/results.h"
#include "server/tools/diagnostics/ptxas_failure.h"
#include "server/tools/nvrtc/cause.h"
#include "server/tools/nvrtc/failure.h"
#include "server/tools/nvrtc/normalise.h"
#include "server/tools/nvrtc/source_scan.h"
#include "server/tools/nvrtc/stand_ins.h"

namespace kiln {
namespace {

// Pairs of the start of an identifier and the CUDA header that may declare it.
constexpr std::pair<std::string_view, std::string_view> kCudaHeaders[] = {
    {"half", "cuda_fp16.h"},
    {"__h", "cuda_fp16.h"},
    {"__float2half", "cuda_fp16.h"},
    {"__nv_bfloat", "cuda_bf16.h"},
    {"nv_bfloat", "cuda_bf16.h"},
    {"__float2bfloat", "cuda_bf16.h"},
    {"__bfloat", "cuda_bf16.h"},
    {"__nv_fp8", "cuda_fp8.h"},
    {"__nv_fp4", "cuda_fp4.h"},
    {"__pipeline", "cuda_pipeline.h"},
    {"nvcuda", "mma.h"},
    {"cooperative_groups", "cooperative_groups.h"},
    {"cuFloatComplex", "cuComplex.h"},
    {"cuDoubleComplex", "cuComplex.h"},
    {"cuComplex", "cuComplex.h"},
    {"CUDART_", "math_constants.h"},
    {"cuda", "cuda_device_runtime_api.h"},
};

// Names that the host's <iostream> and similar headers declare indirectly, so that code often lacks
// the #include for them.
constexpr std::pair<std::string_view, std::string_view> kStandardHeaders[] = {
    {"algorithm", "min max clamp"},
    {"utility", "move forward swap pair make_pair declval"},
    {"type_traits", "is_same is_same_v enable_if enable_if_t conditional conditional_t"},
    {"limits", "numeric_limits"},
    {"cstdint", "size_t int8_t uint8_t int16_t uint16_t int32_t uint32_t int64_t uint64_t"},
    {"cmath", "abs sqrt exp log pow sin cos floor ceil"},
};

// These headers of libcu++ have functions that nvcc does not allow in device code, such as `div`.
constexpr std::string_view kLibcudacxxHeaders[] = {"cuda/std/cmath", "cuda/std/cstdlib"};

constexpr size_t kMaxMacrosTried = 4;

// Returns whether the error may mean that the target lacks a feature. Headers declare a feature
// only for the targets that have it, so this often looks like an undefined name.
bool may_lack_feature(const v1::Program& program, const v1::TargetResult& result) {
  const v1::Error& error = result.error();
  if (error.code() == v1::UNSUPPORTED_FEATURE) return error.fixes().empty();
  const v1::Diagnostic* first = first_error_in(result);
  if (error.code() != v1::COMPILE_FAILED || first == nullptr || !error.fixes().empty())
    return false;
  const auto says = [&](std::string_view words) { return contains(first->message(), words); };
  if (std::ranges::none_of(
          std::array{"is undefined", "incomplete type", "has no member", "no instance of", "#error",
                     "must be a class or namespace", "must be a namespace name", "not supported",
                     "only supported"},
          says)) {
    return false;
  }
  // A mistake in one branch of the caller's own guard is no fault of the target.
  const std::string& name = program.name().empty() ? "default_program" : program.name();
  return says("#error") || first->file() != name ||
         !is_under_architecture_guard(source_text_of(program), first->line());
}

void blame_target(const std::vector<std::string>& passing, v1::TargetResult& result) {
  if (passing.empty()) return;
  v1::Error& error = *result.mutable_error();
  if (error.code() == v1::COMPILE_FAILED) {
    if (const auto name = between(error.message(), "\"", "\"")) error.add_names(std::string(*name));
    error.set_code(v1::UNSUPPORTED_FEATURE);
    error.set_message(fmt::format("{} lacks what this line needs, and {} has it: {}",
                                  result.target(), passing[0], error.message()));
  }
  error.mutable_fits_on()->Assign(passing.begin(), passing.end());
  *error.mutable_fits_if_compiled_for() = error.fits_on();
  add_other_target_fix(error);
}

class FixSearch {
 public:
  FixSearch(const v1::Program& program, v1::TargetResult& result, const v1::Diagnostic& first,
            Trials& trials)
      : program_(program),
        result_(result),
        error_(*result.mutable_error()),
        first_(first),
        target_(parse_target(result.target()).value()),
        trials_(trials) {}

  void run() {
    if (error_.code() == v1::COMPILE_FAILED) {
      if (is_about_host_code(first_)) return try_default_device();
      if (try_macros() || (error_.fixes().empty() && try_includes())) return;
    }
    if (has(std::array{v1::HEADER_NOT_FOUND, v1::KERNEL_NOT_FOUND}, error_.code()) &&
        try_includes()) {
      return;
    }
    if (may_lack_feature(program_, result_)) try_targets();
  }

 private:
  // Returns the program with `text` inserted at `offset` of its source. Line numbers do not change.
  static v1::Program with_text(v1::Program program, const std::string& text, size_t offset = 0) {
    std::string source = source_text_of(program);
    const auto lines = std::count(source.begin(), source.begin() + static_cast<long>(offset), '\n');
    source.insert(offset, fmt::format("\n{}\n#line {}\n", text, lines + 1));
    program.set_source_data(std::move(source));
    return program;
  }

  // The program may have further mistakes, but the change must bring no new one.
  bool removes_first_error(const v1::Program& changed) {
    const std::optional<v1::TargetResult> tried = trials_.run(changed, target_);
    return tried && std::ranges::all_of(tried->diagnostics(), [&](const v1::Diagnostic& each) {
             const auto& before = result_.diagnostics();
             return each.severity() != v1::Diagnostic::ERROR ||
                    (each.message() != first_.message() &&
                     std::ranges::find(before, each.message(), &v1::Diagnostic::message) !=
                         before.end());
           });
  }

  void try_default_device() {
    v1::Program changed = program_;
    changed.add_options("-default-device");
    if (!trials_.compiles(changed, target_)) return;
    add_fix(error_,
            "add the option -default-device, which makes functions without __device__ device code; "
            "for the kiln command, write --option=-default-device");
    std::rotate(error_.mutable_fixes()->begin(), error_.mutable_fixes()->end() - 1,
                error_.mutable_fixes()->end());
  }

  bool try_includes() {
    std::vector<std::string> headers;
    const auto add_cuda_headers = [&](std::string_view name) {
      for (const auto& [start, header] : kCudaHeaders) {
        if (name.starts_with(start) && !has(headers, header)) headers.emplace_back(header);
      }
    };
    if (const auto name = between(first_.message(), "identifier \"", "\" is undefined")) {
      headers = stand_ins_that_mention(*name);
      add_cuda_headers(*name);
    } else if (const auto member = between(first_.message(), "std\" has no member \"", "\"")) {
      for (const auto& [header, names] : kStandardHeaders) {
        if (has_word(names, *member) && !contains(first_.message(), "cuda::std"))
          headers.emplace_back(header);
      }
      if (mentions(program_, "cmath") || mentions(program_, "cstdlib"))
        headers.insert(headers.end(), std::begin(kLibcudacxxHeaders), std::end(kLibcudacxxHeaders));
    } else if (const auto type = between(first_.message(), "incomplete type \"std::", "<")) {
      if (has_host_layout(*type)) headers.emplace_back(*type);
    } else if (contains(first_.message(), "namespace name")) {
      for (const std::string_view space : {"nvcuda", "cooperative_groups"}) {
        if (has_word(source_line_of(first_), space)) add_cuda_headers(space);
      }
    }
    return std::ranges::any_of(headers, [&](const std::string& header) {
      const std::string line = fmt::format("#include <{}>", header);
      if (!removes_first_error(with_text(program_, line))) return false;
      if (error_.code() == v1::HEADER_NOT_FOUND)
        error_ = error_at(first_, v1::COMPILE_FAILED, first_.message());
      error_.clear_fixes();
      add_fix(error_, "add " + line);
      return true;
    });
  }

  // Returns the program without the macro's -D option, and the equivalent #define line.
  std::pair<v1::Program, std::string> without_macro(std::string_view name) const {
    v1::Program changed = program_;
    changed.clear_options();
    std::string definition;
    for (const Option& option :
         parse_options({program_.options().begin(), program_.options().end()})) {
      if (option.is(OptionRole::kDefine) && macro_name(option) == name) {
        definition = "#define " + with_commas_unescaped(option.value) +
                     (contains(option.value, "=") ? "" : "=1");
        definition[definition.find('=')] = ' ';
      } else {
        changed.mutable_options()->Add(option.arguments.begin(), option.arguments.end());
      }
    }
    return {changed, definition};
  }

  bool compiles_with_macro_after_includes(std::string_view name) {
    const auto [changed, definition] = without_macro(name);
    const std::string source = source_text_of(program_);
    const std::vector<SourceInclude> includes = includes_in(source);
    return trials_.compiles(
        with_text(changed, definition, includes.empty() ? 0 : includes.back().end), target_);
  }

  // For a name that the caller's own code declares, such as a template's parameter.
  bool line_compiles_without(std::string_view name) {
    const auto tried = trials_.run(without_macro(name).first, target_);
    return tried && std::ranges::none_of(tried->diagnostics(), [&](const v1::Diagnostic& each) {
             return each.severity() == v1::Diagnostic::ERROR && each.file() == first_.file() &&
                    each.line() <= first_.line();
           });
  }

  bool try_macros() {
    const bool in_toolchain = trials_.toolchain().owns_file(first_.file()) &&
                              !contains(first_.context(), "detected during");
    size_t tried = 0;
    for (const Option& option :
         parse_options({program_.options().begin(), program_.options().end()})) {
      if (!option.is(OptionRole::kDefine)) continue;
      const std::string name(macro_name(option));
      const bool blamed = has(error_.names(), name);
      const bool on_line =
          has_word(source_line_of(first_), name) && first_.message().starts_with("expected a");
      if (!blamed && (!error_.fixes().empty() || (!in_toolchain && !on_line))) continue;
      if (++tried > kMaxMacrosTried) break;
      const bool moves = (blamed || in_toolchain) && compiles_with_macro_after_includes(name);
      if (!blamed && !moves && !(on_line && line_compiles_without(name))) continue;
      if (!blamed) blame_macro(name, first_, error_);
      if (moves) add_fix(error_, "or #define it in the source, after the includes");
      return true;
    }
    return false;
  }

  void try_targets() {
    const bool from_ptxas = error_.code() == v1::UNSUPPORTED_FEATURE;
    // Most such errors are plain mistakes, which should cost one trial and not ten.
    const Target probe = target_.name() != "sm_100a" && trials_.toolchain().supports({100, 'a'})
                             ? Target{100, 'a'}
                             : Target{90, 'a'};
    if (!from_ptxas && (probe.name() == target_.name() || !trials_.compiles(program_, probe)))
      return;
    // Try newer architectures first, in case the time runs out.
    std::vector<Architecture> order(architectures().begin(), architectures().end());
    std::stable_partition(order.begin(), order.end(),
                          [&](const auto& each) { return each.sm >= target_.sm; });
    std::vector<Target> passing;
    for (const Architecture& architecture : order) {
      const Target specific = most_specific_target(architecture.sm);
      if (!architecture.suggested || specific.name() == target_.name()) continue;
      if (!trials_.compiles(program_, specific)) continue;
      const Target plain{.sm = architecture.sm};
      passing.push_back(
          plain.name() != target_.name() && trials_.compiles(program_, plain) ? plain : specific);
      if (!from_ptxas) break;
    }
    if (passing.empty() && !from_ptxas) passing.push_back(probe);
    std::ranges::sort(passing, {}, &Target::sm);
    std::vector<std::string> names(passing.size());
    std::ranges::transform(passing, names.begin(), &Target::name);
    blame_target(names, result_);
  }

  const v1::Program& program_;
  v1::TargetResult& result_;
  v1::Error& error_;
  const v1::Diagnostic& first_;
  const Target target_;
  Trials& trials_;
};

}  // namespace

void try_compile_fixes(const v1::Program& program, v1::TargetResult& result, Trials& trials) {
  if (const v1::Diagnostic* first = first_error_in(result))
    FixSearch(program, result, *first, trials).run();
}

void compare_failures(const v1::Program& program, Repeated<v1::TargetResult>& results) {
  std::vector<std::string> passing;
  for (const v1::TargetResult& result : results) {
    if (result.has_artifact() && !has(passing, result.target())) passing.push_back(result.target());
  }
  for (v1::TargetResult& result : results) {
    if (!passing.empty() && may_lack_feature(program, result)) blame_target(passing, result);
  }
}

}  // namespace kiln
