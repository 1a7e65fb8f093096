#include "client/relay/interceptor.h"
#include "client/tools/nvcc/nvcc.h"

namespace kiln::cli {

std::unique_ptr<Interceptor> make_nvcc_interceptor(Session& /*session*/) {
  return traced::make_interceptor(
      {.parse = nvcc::parse_command,
       .inspect = nvcc::inspect,
       .normalise = nvcc::normalise,
       .helpers = {"../nvvm/bin/cicc", "cudafe++", "ptxas", "fatbinary", "nvlink", "tileiras"},
       .prefers_own_folder = true,
       .output_writers = {"cicc", "ptxas", "fatbinary"},
       .path_recorders = {"cicc", "cudafe++", "ptxas"},
       .time_recorders = {"ptxas"},
       .packed_suffixes = {".ptx", ".cubin"}});
}

}  // namespace kiln::cli
