#include "common/config/input_limits.h"

#include "common/base/bounded_read.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace kiln {
namespace {

InputLimit input_limit(uint64_t default_bytes, const char* flag, const char* variable) {
  const uint64_t raised = parse_size(environment(variable)).value_or(0);
  return {std::clamp<uint64_t>(raised, default_bytes, INT32_MAX), flag, variable};
}

Refusal oversize_input(const std::string& name, uint64_t size, const InputLimit& limit) {
  v1::Error error =
      make_error(v1::LIMIT_EXCEEDED,
                 fmt::format("{} is larger than {} B, the most that a client reads of such a file",
                             valid_utf8(name), grouped(limit.bytes)),
                 size, limit.bytes);
  error.add_names(limit.flag);
  add_fix(error, fmt::format("if it is meant to be so large, raise the daemon's {}, and set {} to "
                             "the same size for the client",
                             limit.flag, limit.variable));
  return Refusal(error);
}

}  // namespace

InputLimit source_size_limit() {
  return input_limit(64 * kMiB, "--max-source-size", "KILN_MAX_SOURCE_SIZE");
}

InputLimit message_size_limit() {
  return input_limit(256 * kMiB, "--max-message-size", "KILN_MAX_MESSAGE_SIZE");
}

std::string read_input(const fs::path& path, const InputLimit& limit) try {
  return read_file(path, limit.bytes);
} catch (const FileTooLarge& problem) {
  throw oversize_input(path, problem.size(), limit);
}

std::string read_standard_input(const InputLimit& limit) try {
  return read_all(STDIN_FILENO, "standard input", limit.bytes);
} catch (const FileTooLarge& problem) {
  throw oversize_input("standard input", problem.size(), limit);
}

}  // namespace kiln
