// Printing for people. Results go to stdout, and errors and progress to stderr.
#pragma once

#include <functional>

#include "common/launch/verdicts.h"

namespace kiln::cli {

// These escape control characters, but not line breaks: pass a user's text through `printable`.
void print(std::string_view line);
void print_error(std::string_view line);
void print_json(const google::protobuf::Message& message);

using Row = std::vector<std::string>;
void print_table(std::vector<Row> rows);

// These two return whether anything was refused.
bool print_result(const v1::TargetResult& result, std::string_view made, bool full_log);
bool print_verdicts(const Repeated<v1::Verdict>& verdicts);
// As in "32 registers, 0 B static shared".
std::string resources_text(const v1::Kernel& kernel);
void print_kernels(const v1::Artifact& artifact);

// "H100 SXM (sm_90a)", or "sm_90a".
std::string target_label(const std::string& target, const v1::Device& device);

// Runs a command, and turns what it throws into a message and an exit status.
int report_failures(bool json, const std::function<int()>& command);

}  // namespace kiln::cli
