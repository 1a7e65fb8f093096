// One program for one target, as NVRTC will be given it, and the key that stands for that.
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

// The paths that a plan has made-up names for, as the caller spelt them.
struct Spellings {
  std::string name;
  // By their positions in the call's options.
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
  // The output holds file paths, so real ones are used and keyed.
  bool real_paths = false;

  NvrtcCall call;
  // The options past this many are derived from the key.
  size_t keyed_options = 0;
  PathMap paths;
  Spellings spelt;
  // All of `spelt`, as the text of the look-up kSpellingsPath.
  std::string spellings_text;
  // The source's path as the caller gave it.
  std::string caller_name;
  // About options that were dropped.
  std::vector<v1::Diagnostic> notes;
  // Covers all but the headers on disk, which are known only after the compile.
  std::string key;

  // A file that the compiler named, as the caller would name it.
  std::string shown_file(const std::string& seen) const;
};

// A manifest that has this look-up holds only for callers who spell their paths the same way.
constexpr const char* kSpellingsPath = "/kiln/nowhere/spellings";

// Throws a Refusal. `target` may be left out only in strict mode.
Plan make_plan(const v1::Program& program, std::optional<Target> target, v1::OutputKind kind,
               bool strict, const ToolchainInfo& toolchain, const Limits& limits,
               StandIns stand_ins = {});

// All that goes into the key, in order. The values point into the plan.
KeyFields key_fields(const Plan& plan);

// The files that its compile sees. It points into the plan.
FileView::Layout layout_of(const Plan& plan);

}  // namespace kiln
