// Printing for people. Results go to stdout, and errors and progress to stderr.
#pragma once

#include <functional>

#include "common/launch/verdicts.h"

namespace kiln::cli {

// These print a line. They escape control characters other than line breaks and tabs, so pass a
// user's text through `printable` first.
void print(std::string_view line);
void print_error(std::string_view line);
void print_json(const google::protobuf::Message& message);

using Row = std::vector<std::string>;
// Prints the rows in aligned columns. Every cell is escaped.
void print_table(std::vector<Row> rows);

// These print a result or its verdicts. `made` is the verb for a miss, such as "compiled" or
// "linked". print_verdicts returns whether any launch was refused.
void print_result(const v1::TargetResult& result, std::string_view made, bool full_log);
bool print_verdicts(const Repeated<v1::Verdict>& verdicts);
// Returns a text such as "32 registers, 0 B static shared".
std::string resources_text(const v1::Kernel& kernel);
// Lists the kernels of an artifact, or warns that it has none.
void print_kernels(const v1::Artifact& artifact);

// Returns "H100 SXM (sm_90a)" for a named GPU, or "sm_90a" for a bare architecture.
std::string target_label(const std::string& target, const v1::Device& device);

// Runs a command, and turns what it throws into a message and an exit status.
int report_failures(bool json, const std::function<int()>& command);

}  // namespace kiln::cli
