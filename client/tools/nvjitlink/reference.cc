// The other side of `kiln run --verify`: one link by the real library. The request has the
// library's path, a working directory and the call.
#include "common/nvjitlink/library.h"

namespace kiln::cli {

wire::Writer answer_as_nvjitlink(wire::Reader& request) {
  const LinkLibrary library(request.text());
  if (::chdir(request.text().c_str()) != 0) throw_errno("cannot enter the working directory");
  wire::Writer reply;
  write_link_output(reply, library.link(read_link_call(request)));
  return reply;
}

}  // namespace kiln::cli
