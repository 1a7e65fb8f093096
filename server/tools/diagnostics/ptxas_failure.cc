#include "server/tools/diagnostics/ptxas_failure.h"

#include <functional>

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/architectures.h"
#include "common/launch/names.h"
#include "common/launch/target.h"
#include "common/launch/validate.h"

namespace kiln {
namespace {

uint64_t number_after(std::string_view text, std::string_view marker, int base) {
  const size_t at = text.find(marker);
  if (at == std::string_view::npos) return 0;
  const std::string_view word = leading_identifier(text.substr(at + marker.size()));
  return parse_unsigned(word.substr(0, word.find('_')), base).value_or(0);
}

// The least specific target of each architecture that passes.
void add_targets_where(v1::Error& error, const std::function<bool(const Target&)>& passes) {
  for (const Architecture& architecture : architectures()) {
    for (const Target target :
         {Target{.sm = architecture.sm}, most_specific_target(architecture.sm)}) {
      if (!architecture.suggested || !passes(target)) continue;
      error.add_fits_on(target.name());
      error.add_fits_if_compiled_for(target.name());
      break;
    }
  }
}

// The instruction or attribute that a message says the target lacks.
std::optional<std::string_view> missing_feature(std::string_view message) {
  if (contains(message, "for this GPU architecture")) {
    return contains(message, "max blocks per cluster") ? "max blocks per cluster"
                                                       : leading_identifier(message);
  }
  // libcu++ calls an undefined function in place of an instruction that is missing.
  if (const auto name = between(message, "'__cuda_ptx_", "_is_not_supported_")) return name;
  if (const auto name = between(message, "'__cuda_ptx_", "_is_only_supported_")) return name;
  if (contains(message, " not supported on .target") || contains(message, " requires .target") ||
      contains(message, " cannot be compiled for architecture")) {
    return between(message, "'", "'");
  }
  return std::nullopt;
}

// Measured with NVRTC 13.0. Returns nothing for a feature whose targets are not known.
std::optional<bool> has_feature(const Target& target, std::string_view message) {
  const bool specific = target.suffix != 0;
  if (contains(message, "wgmma")) return specific && target.sm == 90;
  if (contains(message, "setmaxnreg")) return specific;
  if (contains(message, ".kind::i8")) return specific && (target.sm == 100 || target.sm == 110);
  if (contains(message, "tcgen05")) return specific && target.sm >= 100 && target.sm < 120;
  if (contains(message, "mma with block scale")) return specific && target.sm >= 120;
  if (contains(message, "for this GPU architecture")) return target.sm >= 90;
  for (const std::string_view marker : {"requires .target sm_", "_before_SM_"}) {
    if (const uint64_t first = number_after(message, marker, 10)) return target.sm >= first;
  }
  return std::nullopt;
}

std::optional<v1::Error> unsupported_features(const Errors& errors, const std::string& target) {
  if (!missing_feature(errors[0]->message())) return std::nullopt;
  v1::Error error = error_at(*errors[0], v1::UNSUPPORTED_FEATURE, "");
  for (const v1::Diagnostic* diagnostic : errors) {
    const std::optional<std::string_view> name = missing_feature(diagnostic->message());
    if (name && !has(error.names(), *name)) error.add_names(std::string(*name));
  }
  add_targets_where(error, [&](const Target& other) {
    bool known = false;
    for (const v1::Diagnostic* diagnostic : errors) {
      const std::optional<bool> present = has_feature(other, diagnostic->message());
      if (present == false) return false;
      known = known || present;
    }
    return known;
  });
  std::string message = fmt::format("{} does not support {}", target, join(error.names(), ", "));
  if (error.fits_on_size() == 1) message += ": this code needs " + error.fits_on(0);
  error.set_message(message);
  if (!error.fits_on().empty()) add_other_target_fix(error);
  return error;
}

std::optional<v1::Error> removed_instruction(const v1::Diagnostic& where) {
  if (!contains(where.message(), "without '.sync'")) return std::nullopt;
  const std::string name(between(where.message(), "'", "'").value_or(""));
  v1::Error error = error_at(
      where, v1::UNSUPPORTED_FEATURE,
      fmt::format("the forms of {} without .sync are gone from every target since sm_70", name));
  error.add_names(name);
  add_fix(error, name == "vote" ? "use __ballot_sync, __any_sync or __all_sync (vote.sync in PTX), "
                                  "with the mask of the lanes that take part"
                                : "use __shfl_sync, __shfl_down_sync and their kin (shfl.sync in "
                                  "PTX), with the mask of the lanes that take part");
  return error;
}

std::optional<v1::Error> space_overflow(const v1::Diagnostic& where) {
  const std::string& message = where.message();
  const bool constants = contains(message, "uses too much global constant data");
  const bool decimal = message.starts_with("Formal parameter space overflowed");
  if (!constants && !decimal && !contains(message, "uses too much parameter space"))
    return std::nullopt;
  const uint64_t required =
      decimal ? number_after(message, "(", 10) : number_after(message, "(0x", 16);
  const uint64_t limit =
      decimal ? number_after(message, "max ", 10) : number_after(message, "bytes, 0x", 16);
  const std::string symbol(decimal ? message.substr(message.rfind(' ') + 1)
                                   : between(message, "'", "'").value_or(""));
  v1::Error error = error_at(where, v1::COMPILE_FAILED,
                             fmt::format("{} take {} B, but the limit is {} B",
                                         constants ? "the __constant__ variables"
                                                   : "the parameters of " + display_name(symbol),
                                         grouped(required), grouped(limit)));
  error.set_required(required);
  error.set_limit(limit);
  add_fix(error,
          constants ? "make the largest a __device__ array, which has no such limit"
                    : "put the large one in global memory, and pass a pointer to it",
          constants ? "constant_bytes" : "parameter_bytes", limit);
  return error;
}

v1::Error static_shared_memory(std::string_view message, const std::string& target) {
  const uint64_t required = number_after(message, "(0x", 16);
  const uint64_t limit = number_after(message, "bytes, 0x", 16);
  const std::string kernel = display_name(std::string(between(message, "'", "'").value_or("")));
  v1::Error error = make_error(
      v1::SHARED_MEMORY_EXCEEDED,
      fmt::format("{} has {} B of static shared memory, but {} allows {} B: {} B over", kernel,
                  grouped(required), target, grouped(limit), grouped(required - limit)),
      required, limit);
  v1::Quantity& part = *error.add_parts();
  part.set_name("static");
  part.set_value(required);
  add_fix(error, fmt::format(kLessStaticSharedMemory, grouped(limit)), "static_shared_bytes",
          limit);

  const uint32_t sm = parse_target(target).value_or(Target{}).sm;
  error.set_compute_capability(compute_capability(sm));
  if (const Architecture* own = find_architecture(sm); own && own->shared_opt_in >= required) {
    add_fix(error, fmt::format("make it dynamic shared memory (extern __shared__), of which {} "
                               "allows {} B",
                               target, grouped(own->shared_opt_in)));
    if (sm >= 90) add_fix(error, "or compile for " + most_specific_target(sm).name());
  }
  add_targets_where(error, [&](const Target& other) {
    return other.suffix == 'a' && find_architecture(other.sm)->shared_opt_in >= required;
  });
  return error;
}

}  // namespace

Errors errors_among(const std::vector<v1::Diagnostic>& diagnostics) {
  Errors errors;
  for (const v1::Diagnostic& diagnostic : diagnostics) {
    if (diagnostic.severity() == v1::Diagnostic::ERROR) errors.push_back(&diagnostic);
  }
  return errors;
}

void add_other_target_fix(v1::Error& error) {
  add_fix(error, "compile for a target that has it, or add a portable variant (kiln select)");
}

v1::Error error_at(const v1::Diagnostic& where, v1::ErrorCode code, const std::string& message) {
  v1::Error error = make_error(code, message);
  error.set_file(where.file());
  error.set_line(where.line());
  return error;
}

std::optional<v1::Error> explain_ptxas_failure(const Errors& errors, const std::string& target) {
  const std::string& message = errors.at(0)->message();
  if (std::optional<v1::Error> error = removed_instruction(*errors[0])) return error;
  if (std::optional<v1::Error> error = space_overflow(*errors[0])) return error;
  if (std::optional<v1::Error> error = unsupported_features(errors, target)) return error;
  if (contains(message, "uses too much shared data")) return static_shared_memory(message, target);
  if (contains(message, "Register allocation failed"))
    return make_error(v1::REGISTERS_EXCEEDED, message);
  return std::nullopt;
}

}  // namespace kiln
