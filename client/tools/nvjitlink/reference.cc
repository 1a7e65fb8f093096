// The reference link of `kiln run --verify`: one link by the real library.
#include "client/guest/protocol.h"
#include "common/nvjitlink/library.h"

namespace kiln::cli {

wire::Writer answer_as_nvjitlink(const protocol::Message& job) {
  const LinkLibrary library(job.text("library"));
  if (::chdir(job.text("working_directory").c_str()) != 0) throw_errno("no working directory");
  wire::Reader call(job.text("call"));
  wire::Writer output;
  write_link_output(output, library.link(read_link_call(call)));
  return output;
}

}  // namespace kiln::cli
