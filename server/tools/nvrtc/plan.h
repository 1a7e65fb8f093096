// Plans the compile of one program for one target: the call that NVRTC will be given, and its cache
// key.
#pragma once

#include <map>

#include "common/nvrtc/call.h"
#include "kiln/v1/messages.pb.h"
#include "server/inputs/file_view.h"
#include "server/step/key.h"
#include "server/support/limits.h"
#include "server/tools/nvrtc/stand_ins.h"
#include "server/tools/nvrtc/toolchain_info.h"

namespace kiln {

// The caller's own spellings of the paths for which a plan uses made-up names.
struct Spellings {
  std::string name;
  // The options as the caller spelt them, by their positions among the call's options.
  std::map<size_t, std::string> options;
  // One for each mount of the plan.
  std::vector<std::string> folders;
};

struct Plan {
  const ToolchainInfo* toolchain = nullptr;
  // Empty in strict mode where NVRTC is left to choose.
  std::string target;
  v1::OutputKind kind = v1::CUBIN;
  bool strict = false;
  StandIns stand_ins;
  // True if the output records file paths, as with -lineinfo. The real paths are then given to
  // NVRTC, and are part of the key.
  bool real_paths = false;

  NvrtcCall call;
  // How many of the call's options are in the key. The later options are derived from the key.
  size_t keyed_options = 0;
  PathMap paths;
  Spellings spelt;
  // `spelt` as one text, which is served as the content of the file kSpellingsPath.
  std::string spellings_text;
  // The source's path as the caller gave it.
  std::string caller_name;
  // Warnings about options that were dropped.
  std::vector<v1::Diagnostic> notes;
  // The key covers every input but the headers on disk, which are known only after the compile.
  std::string key;

  // Converts a path that the compiler named into the path by which the caller knows that file.
  std::string shown_file(const std::string& seen) const;
};

// The path of a made-up file whose content is `spellings_text`. A manifest that lists it matches
// only for callers who spell their paths the same way.
constexpr const char* kSpellingsPath = "/kiln/nowhere/spellings";

// Throws a Refusal if the program, its options or the target are invalid, or a limit is exceeded.
// `target` may be left out only in strict mode.
Plan make_plan(const v1::Program& program, std::optional<Target> target, v1::OutputKind kind,
               bool strict, const ToolchainInfo& toolchain, const Limits& limits,
               StandIns stand_ins = {});

// Returns everything that goes into the key, in order. The values point into the plan.
KeyFields key_fields(const Plan& plan);

// Returns the layout of the files that the plan's compile sees. The result points into the plan.
FileView::Layout layout_of(const Plan& plan);

}  // namespace kiln
