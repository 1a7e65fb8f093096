#include "server/tools/nvrtc/pch/logs.h"

#include "common/base/text.h"
#include "server/tools/diagnostics/log_parser.h"
#include "server/tools/nvrtc/source_scan.h"

namespace kiln {
namespace {

bool has_number_after(std::string_view log, std::string_view words, uint64_t largest) {
  for (size_t at = past(log, words, 0); at < log.size(); at = past(log, words, at)) {
    if (parse_unsigned(leading_identifier(log.substr(at))).value_or(UINT64_MAX) <= largest)
      return true;
  }
  return false;
}

}  // namespace

PrefixLog::PrefixLog(const NvrtcOutput& output) {
  bool ended = false;
  for (const v1::Diagnostic& each : parse_log(output.log)) {
    std::string said = fmt::format("{}:{}: {}", each.file(), each.line(), each.message());
    if (each.severity() != v1::Diagnostic::ERROR) {
      if (ended) after.push_back(std::move(said));
    } else if (contains(each.message(), kEndOfPrefix)) {
      ended = true;
    } else if (error.empty()) {
      error = std::move(said);
    }
  }
  if (!ended && error.empty()) error = "NVRTC did not reach the end of the includes";
  during = output.log.substr(0, output.log.rfind('\n', output.log.find(kEndOfPrefix)) + 1);
}

bool Replay::insert_into(std::string& log) const {
  if (text.empty()) return true;
  if (!log.starts_with(preamble)) return false;
  // It follows the first warning only.
  constexpr std::string_view kRemark = "\nRemark: The warnings can be suppressed";
  if (const size_t at = log.find(kRemark); at != std::string::npos && contains(text, kRemark))
    log.erase(at, past(log, "\n", at + 1) - at);
  log.insert(preamble.size(), text);
  return true;
}

std::string_view why_not_as_plain(const NvrtcOutput& output, const NvrtcCall& call,
                                  const IncludePrefix& prefix) {
  const std::string& log = output.log;
  if (output.result != kNvrtcSuccess) return "a compile that fails is done again without the PCH";
  if (contains(log, "precompiled header")) return "NVRTC did not accept the PCH that was built";
  if (contains(log, "macro")) return "its log speaks of a macro, whose location a PCH could change";
  if (!prefix.as_header) return "";
  const auto lines = static_cast<uint64_t>(std::ranges::count(prefix.text, '\n'));
  if (contains(log, kPrefixHeader) || has_number_after(log, call.name + "(", lines) ||
      has_number_after(log, " line ", lines)) {
    return "its log speaks of the declarations before its includes";
  }
  return "";
}

}  // namespace kiln
