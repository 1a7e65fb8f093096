#include "client/console/print.h"

#include "client/console/command.h"
#include "client/console/reports.pb.h"
#include "common/base/json.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

void write_line(std::FILE* stream, std::string_view line) {
  const std::string whole = printable(line, "\n\t") + "\n";
  std::fwrite(whole.data(), 1, whole.size(), stream);
}

}  // namespace

void print(std::string_view line) { write_line(stdout, line); }

void print_error(std::string_view line) {
  // Flushing keeps the lines in order if both streams go to the same place.
  std::fflush(stdout);
  write_line(stderr, line);
}

void print_json(const google::protobuf::Message& message) { print(trim(to_json(message, true))); }

void print_table(std::vector<Row> rows) {
  std::vector<size_t> widths;
  for (Row& row : rows) {
    for (std::string& cell : row) cell = printable(cell);
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line += row[i] + std::string(i + 1 < row.size() ? widths[i] - row[i].size() + 2 : 0, ' ');
    print(line);
  }
}

int report_failures(bool json, const std::function<int()>& command) {
  try {
    return command();
  } catch (const Refusal& refusal) {
    reports::Refused refused;
    *refused.mutable_error() = refusal.error();
    if (json) print(to_json(refused));
    print_error(refusal.what());
    return kRefused;
  } catch (const ServiceError& problem) {
    print_error(
        fmt::format("kiln: {}: {}", status_name(problem.code()), printable(problem.what())));
    return problem.code() == StatusCode::kInvalidArgument ? kUsage : kServiceFailed;
  } catch (const std::runtime_error& problem) {
    // This is a UsageError, or a file that cannot be read or written.
    print_error(fmt::format("kiln: {}", printable(problem.what())));
    return kUsage;
  }
}

}  // namespace kiln::cli
