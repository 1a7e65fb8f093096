// Reads the code of a PTX module's kernels, to tell a stub from a kernel that works.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "kiln/v1/kernel.pb.h"

namespace kiln::ptx {

// The module's text must outlive the reader.
class CodeReader {
 public:
  explicit CodeReader(std::string_view module) : module_(module) {}

  // Sets the same fields of `kernel` as CodeTraits::describe(). `body` starts after the kernel's
  // opening brace.
  void describe(std::string_view body, v1::Kernel& kernel);

 private:
  std::string_view module_;
  // Few kernels need these two tables, so each is made when it is first used.
  std::optional<std::map<std::string_view, std::string_view>> functions_;
  std::optional<std::map<std::string_view, std::string>> strings_;
};

}  // namespace kiln::ptx
