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

// Runs a command, and turns what it throws into a message and an exit status.
int report_failures(bool json, const std::function<int()>& command);

}  // namespace kiln::cli
