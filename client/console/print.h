// Prints the output of commands. Results go to stdout, and errors and progress go to stderr.
#pragma once

#include <functional>

#include "common/launch/verdicts.h"

namespace kiln::cli {

// These two print a line, to stdout and to stderr respectively. They escape control characters but
// keep line breaks and tabs, so pass a user's text through `printable` first to escape those too.
void print(std::string_view line);
void print_error(std::string_view line);
void print_json(const google::protobuf::Message& message);

using Row = std::vector<std::string>;
// Prints the rows in aligned columns. Every cell is escaped.
void print_table(std::vector<Row> rows);

// Runs a command and returns its exit status. If the command throws a Refusal or a
// std::runtime_error, prints the message and returns the matching exit status.
int report_failures(bool json, const std::function<int()>& command);

}  // namespace kiln::cli
