// Tells the programs of a host toolchain by their file names. The tracer uses this too, so nothing
// here allocates.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace kiln::traced {

// "g++" for x86_64-linux-gnu-g++-12 and for g++.real, and "ld" for ld.gold.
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

// The trace gives this name to clang's compiler proper too, which is `clang -cc1`.
constexpr bool is_front_end(std::string_view program) { return program.starts_with("cc1"); }

constexpr bool is_compiler_driver(std::string_view program) {
  return !is_front_end(program) &&
         (is_clang(program) || is_named(program, {"gcc", "g++", "cc", "c++"}));
}

constexpr bool is_assembler(std::string_view program) { return is_named(program, {"as"}); }

constexpr bool is_linker(std::string_view program) { return is_named(program, {"ld", "lld"}); }

}  // namespace kiln::traced
