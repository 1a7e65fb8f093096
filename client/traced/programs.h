// Recognises the programs of a host toolchain by their file names. The tracer uses these functions
// too, so none of them allocates.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace kiln::traced {

// Strips the target prefix, the version and any suffix from a program's name. Returns "g++" for
// x86_64-linux-gnu-g++-12 and for g++.real, and "ld" for ld.gold.
constexpr std::string_view plain_name(std::string_view program) {
  program = program.substr(0, program.find_last_not_of("0123456789.-") + 1);
  program.remove_prefix(program.rfind('-') + 1);
  return program.substr(0, program.find('.'));
}

constexpr bool is_named(std::string_view program, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, plain_name(program)) != names.end();
}

constexpr bool is_shell(std::string_view program) {
  return is_named(program, {"sh", "dash", "bash", "busybox"});
}

constexpr bool is_clang(std::string_view program) {
  return is_named(program, {"clang", "clang++"});
}

// Matches GCC's cc1 and cc1plus. It also matches `clang -cc1`, which the trace names "cc1".
constexpr bool is_front_end(std::string_view program) { return program.starts_with("cc1"); }

constexpr bool is_compiler_driver(std::string_view program) {
  return !is_front_end(program) &&
         (is_clang(program) || is_named(program, {"gcc", "g++", "cc", "c++"}));
}

constexpr bool is_assembler(std::string_view program) { return is_named(program, {"as"}); }

constexpr bool is_linker(std::string_view program) { return is_named(program, {"ld", "lld"}); }

}  // namespace kiln::traced
