#include "server/tools/nvrtc/cause.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "server/tools/diagnostics/ptxas_failure.h"
#include "server/tools/nvrtc/failure.h"
#include "server/tools/nvrtc/normalise.h"
#include "server/tools/nvrtc/source_scan.h"

namespace kiln {
namespace {

class Tracer {
 public:
  Tracer(const Plan& plan, const Manifest& read, const Errors& errors, std::string context,
         v1::Error& error)
      : plan_(plan),
        read_(read),
        errors_(errors),
        first_(*errors[0]),
        context_(std::move(context)),
        error_(error) {}

  void run() {
    if (blame_system_folder()) return;
    if (error_.code() == v1::COMPILE_FAILED) {
      if (blame_a_macro() || blame_host_header() || blame_standard_name()) return;
      blame_host_library();
      if (is_about_host_code(first_)) advise_on_host_code();
    }
    if (is_in_library(error_.file())) move_to_callers_line();
  }

 private:
  bool is_toolchains(const std::string& file) const { return plan_.toolchain->owns_file(file); }

  bool is_in_library(const std::string& file) const {
    const auto holds = [&](const Mount& mount) {
      return mount.searched && file.starts_with(absolute_in(mount.shown, ""));
    };
    return is_toolchains(file) ||
           (file != plan_.caller_name && std::ranges::any_of(plan_.paths.mounts, holds));
  }

  void place_at(const SourceInclude& include) {
    error_.set_file(valid_utf8(plan_.caller_name));
    error_.set_line(include.line);
  }

  // glibc's headers lead from one that is missing to the next, and then to host code.
  bool blame_system_folder() {
    for (const Mount& mount : plan_.paths.mounts) {
      const std::string folder = (fs::path(mount.real) / "").lexically_normal();
      const bool is_system = folder == "/usr/include/" || folder.starts_with("/usr/include/c++/") ||
                             folder.ends_with("-linux-gnu/") || folder.starts_with("/usr/lib/gcc/");
      if (!mount.searched || !is_system || !error_.file().starts_with(mount.shown)) continue;
      error_.set_message(valid_utf8(
          fmt::format("-I{} brings in the host's C library, which NVRTC cannot compile ({}:{}: {})",
                      mount.shown, error_.file(), error_.line(), error_.message())));
      error_.clear_file();
      error_.clear_line();
      error_.clear_fixes();
      add_fix(error_, fmt::format("remove -I{}: Kiln has the standard headers that a GPU can use",
                                  mount.shown));
      return true;
    }
    return false;
  }

  bool blame_a_macro() {
    const bool in_library =
        first_.file() != plan_.caller_name && contains(first_.message(), "expected an identifier");
    if (!in_library && !is_toolchains(first_.file())) return false;
    // A template's arguments may well come from a macro.
    if (contains(context_, "detected during")) return false;
    for (const Option& option : parse_options(plan_.call.options)) {
      const std::string name(macro_name(option));
      if (!option.is(OptionRole::kDefine) || !has_word(source_line_of(first_), name)) continue;
      blame_macro(name, first_, error_);
      return true;
    }
    return false;
  }

  // The program declares a name that a standard header has too, such as its own `ulong`.
  bool blame_standard_name() {
    const std::string& message = first_.message();
    std::string name;
    if (contains(message, "expected an identifier")) {
      name = standard_macro_in(source_line_of(first_));
    } else if (first_.file().starts_with("<kiln>") || contains(message, "<kiln>") ||
               contains(message, "using-declaration")) {
      constexpr std::string_view kClashes[] = {"redeclaration", "already been declared",
                                               "conflicts with", "incompatible with"};
      if (std::ranges::any_of(kClashes, [&](auto words) { return contains(message, words); }))
        name = between(message, "\"", "\"").value_or("");
    }
    if (name.empty()) return false;
    error_.add_names(valid_utf8(name));
    error_.clear_fixes();
    add_fix(error_,
            fmt::format("remove your own {}, or rename it: the standard headers declare it, "
                        "as they do with nvcc",
                        name));
    if (is_in_library(error_.file())) move_to_callers_line();
    return true;
  }

  // The first name on the line that is a macro of a stand-in which the compile has read.
  std::string standard_macro_in(std::string_view line) const {
    const auto was_read = [&](const std::string& header) {
      return std::ranges::any_of(read_, [&](const LookUp& look_up) {
        return !look_up.sha256.empty() && plan_.shown_file(look_up.path) == "<kiln>/" + header;
      });
    };
    while (!line.empty()) {
      const std::string_view name = leading_identifier(line);
      const bool may_be_macro = name != lower(name);
      if (may_be_macro && std::ranges::any_of(stand_ins_that_mention(name), was_read))
        return std::string(name);
      line.remove_prefix(std::max<size_t>(name.size(), 1));
    }
    return "";
  }

  void blame_host_library() {
    const auto name = between(first_.message(), "namespace \"std\" has no member \"", "\"");
    const bool was_included = plan_.stand_ins.empty_host_headers;
    // Libraries use streams in code whose #include they have left out for NVRTC.
    if (!name || (!was_included && !name->ends_with("stream"))) return;
    if (was_included) error_.set_code(v1::HEADER_NOT_FOUND);
    error_.set_message(
        fmt::format("std::{} needs the host's C++ library, which NVRTC does not have", *name));
    add_fix(error_, kNoHostLibraryFix);
  }

  bool blame_host_header() {
    if (!is_toolchains(first_.file())) return false;
    if (!is_about_host_code(first_) && !contains(first_.message(), "NVRTC")) return false;
    for (const SourceInclude& include : includes_in(plan_.call.source)) {
      if (include.name != "cub/cub.cuh" && !include.name.starts_with("cub/device/")) continue;
      place_at(include);
      error_.set_message(valid_utf8(fmt::format(
          "<{}> has CUB's device-wide algorithms, which are host code that NVRTC cannot compile",
          include.name)));
      add_fix(error_,
              "include only the block and warp headers that the kernel uses, such as "
              "<cub/block/block_reduce.cuh> or <cub/warp/warp_scan.cuh>");
      return true;
    }
    return false;
  }

  void advise_on_host_code() {
    const auto main = std::ranges::find_if(errors_, [&](const v1::Diagnostic* each) {
      return is_about_host_code(*each) && has_word(source_line_of(*each), "main");
    });
    if (main != errors_.end()) {
      error_ = error_at(**main, v1::COMPILE_FAILED, "main is host code, and NVRTC compiles none");
      add_fix(error_, "remove the host code, or guard it with #ifndef __CUDACC_RTC__");
    } else if (is_toolchains(first_.file())) {
      error_.set_message("a header has host code, and NVRTC compiles none");
      add_fix(error_, "if no kernel needs it, guard its #include with #ifndef __CUDACC_RTC__");
    } else {
      add_fix(
          error_,
          "mark it __device__ if a kernel uses it, or else guard it with #ifndef __CUDACC_RTC__");
    }
  }

  // The log has no chain of includes, but the files were opened in order.
  void place_at_include_of(const std::string& header) {
    const std::vector<SourceInclude> includes = includes_in(plan_.call.source);
    const SourceInclude* last = nullptr;
    for (const LookUp& look_up : read_) {
      if (look_up.sha256.empty()) continue;
      const auto next = std::ranges::find_if(includes, [&](const SourceInclude& include) {
        return (last == nullptr || include.line > last->line) &&
               ("/" + look_up.path).ends_with(fmt::format("/{}", include.name));
      });
      if (next != includes.end()) last = &*next;
      if (plan_.shown_file(look_up.path) != header) continue;
      if (last != nullptr) place_at(*last);
      return;
    }
  }

  // Moves the error to the line where the caller's own code instantiates the template, or includes
  // the toolchain's header. Any other mistake in an -I folder may well be the caller's own.
  void move_to_callers_line() {
    const std::string inner = fmt::format(" ({}:{})", base_name(error_.file()), error_.line());
    const std::string header = error_.file();
    for (const std::string_view line : split(context_, '\n')) {
      const size_t at = line.rfind("at line ");
      if (at == std::string_view::npos || contains(line.substr(0, at + 1), "(declared a")) continue;
      std::string_view rest = line.substr(at + std::string_view("at line ").size());
      const std::string_view digits = leading_identifier(rest);
      rest.remove_prefix(digits.size());
      if (!consume(rest, " of ")) continue;
      const std::string file = rest == plan_.call.name ? plan_.caller_name : std::string(rest);
      if (is_toolchains(file) || file == header) continue;
      error_.set_file(valid_utf8(file));
      error_.set_line(static_cast<uint32_t>(parse_unsigned(digits).value_or(0)));
      if (!is_in_library(file)) break;
    }
    if (error_.file() == header && is_toolchains(header)) place_at_include_of(header);
    if (error_.file() != header &&
        (error_.code() != v1::CONSTRAINT_VIOLATED || !is_toolchains(header)))
      error_.mutable_message()->append(inner);
  }

  const Plan& plan_;
  const Manifest& read_;
  const Errors& errors_;
  const v1::Diagnostic& first_;
  const std::string context_;
  v1::Error& error_;
};

}  // namespace

void trace_to_cause(const Plan& plan, const Manifest& read,
                    const std::vector<v1::Diagnostic>& diagnostics, v1::Error& error) {
  const Errors errors = errors_among(diagnostics);
  if (errors.empty()) return;
  // The chain of instantiations comes after the error's notes.
  std::string context = errors[0]->context();
  for (auto next = diagnostics.begin() + (errors[0] - diagnostics.data()) + 1;
       next != diagnostics.end() && next->severity() == v1::Diagnostic::NOTE; ++next) {
    context += "\n" + next->context();
  }
  Tracer(plan, read, errors, std::move(context), error).run();
}

void blame_macro(const std::string& macro, const v1::Diagnostic& where, v1::Error& error) {
  error = make_error(v1::COMPILE_FAILED,
                     fmt::format("the macro {0} (-D{0}) replaces a name that {1}:{2} uses: {3}",
                                 macro, base_name(where.file()), where.line(), where.message()));
  error.add_names(macro);
  add_fix(error, "rename the macro");
}

bool is_about_host_code(const v1::Diagnostic& diagnostic) {
  return contains(diagnostic.message(), "not allowed in JIT mode");
}

}  // namespace kiln
