// kiln_bench [hits|header-hits|cub-misses|misses|links|warming|scale]...: prints a line of JSON for
// each ratio.
#include "common/base/text.h"
#include "common/config/grpc_tuning.h"
#include "tests/bench/harness.h"

int main(int argc, char** argv) try {
  kiln::turn_off_deadlock_detection();
  using namespace kiln::bench;
  const std::vector<std::string> words(argv + 1, argv + argc);
  // The benchmark starts itself in these two roles.
  if (words.size() == 3 && words[0] == "bare-server") return run_bare_server(words[1], words[2]);
  if (words.size() == 4 && words[0] == "compile-share") {
    compile_share(std::stoi(words[1]), std::stoi(words[2]), std::stoi(words[3]));
    return 0;
  }
  const std::pair<std::string, void (*)()> parts[] = {{"hits", measure_hits},
                                                      {"header-hits", measure_header_hits},
                                                      {"cub-misses", measure_cub_misses},
                                                      {"misses", measure_misses},
                                                      {"links", measure_links},
                                                      {"warming", measure_warming},
                                                      {"scale", measure_scale}};
  for (const std::string& word : words) {
    if (std::ranges::none_of(parts, [&](const auto& part) { return part.first == word; }))
      throw std::runtime_error("there is no part " + word);
  }
  fmt::print(stderr, "NVRTC is {}\n", nvrtc().library.string());
  for (const auto& [name, measure] : parts) {
    if (words.empty() || kiln::has(words, name)) measure();
  }
  return 0;
} catch (const std::exception& problem) {
  fmt::print(stderr, "kiln_bench: {}\n", problem.what());
  return 1;
}
