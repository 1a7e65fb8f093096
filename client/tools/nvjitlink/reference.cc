// kiln-nvjitlink-reference: one link by the real library, for `kiln run --verify`. On its standard
// input, a socket, it is given the library's path, a working directory and the call.
#include <cstdio>

#include "common/nvjitlink/library.h"

int main() try {
  using namespace kiln;
  wire::Reader job = wire::Reader::expect(STDIN_FILENO);
  const LinkLibrary library(job.text());
  if (::chdir(job.text().c_str()) != 0) throw_errno("cannot enter the working directory");
  wire::Writer reply;
  write_link_output(reply, library.link(read_link_call(job)));
  reply.send(STDIN_FILENO);
  return 0;
} catch (const std::exception& problem) {
  std::fprintf(stderr, "kiln-nvjitlink-reference: %s\n", problem.what());
  return 1;
}
