#include "client/tools/nvcc/nvcc.h"
#include "client/tools/nvcc/tracer.h"
#include "client/traced/search.h"

namespace kiln::nvcc {
namespace {

// Whether a line of PTX declares an internal name that a program could look up: a kernel, or a
// variable in an unnamed namespace of its own. Nearly every source has other internal names, from
// the constants of libcu++.
bool has_usable_name(std::string_view line) {
  return holds(line, ".entry ") || ((line.starts_with(".global ") || line.starts_with(".const ")) &&
                                    holds(line, "_GLOBAL__N__") && !holds(line, "4cuda3std"));
}

// Whether the id of a front end's process follows a hash in the bytes.
bool has_process_id(std::string_view bytes, const Trace& trace) {
  constexpr size_t kHashDigits = 8;
  for (const auto& [process, program] : trace.programs) {
    if (program != "cicc" && program != "cudafe++") continue;
    for (const size_t at : occurrences(bytes, "_" + std::to_string(process))) {
      if (at >= kHashDigits && is_hex(bytes.substr(at - kHashDigits, kHashDigits))) return true;
    }
  }
  return false;
}

}  // namespace

Dependencies paths_in_names(const Trace& trace, const Invocation& invocation) {
  const bool is_relocatable = std::ranges::any_of(trace.events, [&](const Event& event) {
    return event.kind == TraceRecord::kArgument && event.program != invocation.driver &&
           is_relocatable_flag(event.text);
  });
  Dependencies found;
  bool has_ptx = false;
  bool has_internal_names = false;
  for (const fs::path& file : trace.binaries(*invocation.tool)) {
    const std::string bytes = read_file(file);
    // If the source defines nothing external, nvcc makes its names unique with a process id.
    if (is_relocatable && has_process_id(bytes, trace))
      found.insert(dependency(Aspect::kOutputPath));
    // PTX starts with a comment.
    if (!bytes.starts_with("//")) continue;
    has_ptx = true;
    has_internal_names |= holds(bytes, "__nv_static_");
    for (const std::string_view marker : {"_GLOBAL__N__", "_INTERNAL_"}) {
      bool is_usable = holds(bytes, in_decimal(marker));
      for (const size_t at : occurrences(bytes, marker)) {
        has_internal_names = true;
        is_usable = is_usable || has_usable_name(line_around(bytes, at));
      }
      if (is_usable) found.insert(dependency(Aspect::kSourceName));
    }
  }
  // In relocatable code the names are global, so they must differ between two sources.
  if (is_relocatable && (invocation.is_object || has_internal_names || !has_ptx))
    found.insert(dependency(Aspect::kLinkName));
  return found;
}

}  // namespace kiln::nvcc
