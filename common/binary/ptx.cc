#include "common/binary/ptx.h"

#include "common/base/text.h"
#include "common/binary/ptx_code.h"
#include "common/binary/ptx_tokens.h"
#include "common/launch/dims.h"
#include "common/launch/names.h"
#include "common/launch/target.h"

namespace kiln {
namespace {

using ptx::find_directive;
using ptx::skip_blanks_and_comments;
using ptx::skip_to;
using ptx::take_token;

uint32_t take_number(std::string_view& text) {
  return static_cast<uint32_t>(parse_unsigned(take_token(text)).value_or(0));
}

v1::Dim3 take_dim3(std::string_view& text) {
  Dims dims = {1, 1, 1};
  for (uint32_t& size : dims) {
    size = take_number(text);
    skip_blanks_and_comments(text);
    if (!consume(text, ",")) break;
  }
  return make_dim3(dims[0], dims[1], dims[2]);
}

size_t find_entry(std::string_view text) { return find_directive(text, ".entry"); }

// Reads a kernel's directives, up to its body. Returns false for a declaration, which has no body.
bool read_directives(std::string_view& text, v1::Kernel& kernel) {
  while (true) {
    const std::string_view token = take_token(text);
    if (token == "{" || token == ";" || token.empty()) return token == "{";
    if (token == ".maxntid")
      kernel.set_max_threads_per_block(static_cast<uint32_t>(volume(dims_of(take_dim3(text)))));
    if (token == ".reqntid") *kernel.mutable_required_block() = take_dim3(text);
    if (token == ".reqnctapercluster") *kernel.mutable_required_cluster() = take_dim3(text);
    if (token == ".explicitcluster") kernel.set_needs_cluster(true);
    if (token == ".maxclusterrank") kernel.set_max_blocks_per_cluster(take_number(text));
    if (token == ".blocksareclusters") kernel.set_grid_counts_clusters(true);
    if (token == ".pragma") skip_to(text, text.find(';') + 1);
  }
}

// PTX 9.0 came with CUDA 13.0, and so on, but 12.6 brought no new version.
uint32_t cuda_version_of_ptx(std::string_view version) {
  const uint32_t number = parse_cuda_version(version);
  if (number == 0) return 0;
  return number + 4000 + (number >= 8060 && number < 9000 ? 10 : 0);
}

}  // namespace

std::string newest_ptx_version(uint32_t cuda_version) {
  const uint32_t major = cuda_version / 1000;
  const uint32_t minor = cuda_version % 1000 / 10;
  return fmt::format("{}.{}", major - 4, major == 12 && minor >= 6 ? minor - 1 : minor);
}

bool is_ptx(std::string_view text) {
  skip_blanks_and_comments(text);
  return text.starts_with(".version");
}

v1::Artifact read_ptx(std::string_view ptx) {
  v1::Artifact artifact;
  artifact.set_kind(v1::PTX);
  artifact.set_loadable(!ptx.empty());
  std::string_view rest = ptx;
  if (take_token(rest) == ".version")
    artifact.set_cuda_version(cuda_version_of_ptx(take_token(rest)));
  if (take_token(rest) == ".target") artifact.set_target(valid_utf8(take_token(rest)));

  ptx::CodeReader code(ptx);
  for (skip_to(rest, find_entry(rest)); consume(rest, ".entry");) {
    std::string_view text = rest.substr(0, find_entry(rest));
    rest.remove_prefix(text.size());
    v1::Kernel kernel;
    kernel.set_name(valid_utf8(take_token(text)));
    if (!read_directives(text, kernel)) continue;
    kernel.set_display_name(display_name(kernel.name()));
    code.describe(text, kernel);
    *artifact.add_kernels() = std::move(kernel);
  }
  return artifact;
}

std::vector<std::string> kernels_defined_in(std::string_view ptx) {
  std::vector<std::string> symbols;
  for (skip_to(ptx, find_entry(ptx)); consume(ptx, ".entry"); skip_to(ptx, find_entry(ptx))) {
    const std::string_view name = take_token(ptx);
    if (v1::Kernel unused; read_directives(ptx, unused)) symbols.push_back(valid_utf8(name));
  }
  return symbols;
}

std::vector<PtxKernel> kernels_declared_in(std::string_view ptx) {
  std::vector<PtxKernel> kernels;
  for (skip_to(ptx, find_entry(ptx)); consume(ptx, ".entry"); skip_to(ptx, find_entry(ptx))) {
    PtxKernel& kernel = kernels.emplace_back();
    kernel.name = take_token(ptx);
    if (take_token(ptx) != "(") continue;
    for (std::string_view token; !(token = take_token(ptx)).empty() && token != ")";) {
      if (token.starts_with(".param")) kernel.parameters.emplace_back();
      if (!kernel.parameters.empty()) kernel.parameters.back().append(token).append(" ");
    }
  }
  return kernels;
}

}  // namespace kiln
