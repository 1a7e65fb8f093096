// One thing that a compile depends on, and its state now. A manifest lists only the
// dependencies. Their states go into the next key, so no content and no variable's value is stored.
#pragma once

#include "client/traced/invocation.h"
#include "common/files/resolver.h"

namespace kiln::traced {

// A dependency is one of these characters and a list of texts, in which paths are portable. The
// characters are stored.
enum class Aspect : char {
  // Absent, a folder, or a file's digest.
  kContent = 'F',
  // The content, and the real path if that is the shorter. GCC then uses the real path.
  kSystemHeader = 'C',
  // For an input of the linker: what a shared library exports, or else the content.
  kExports = 'X',
  kListing = 'L',
  kModificationTime = 'M',
  // Which of several paths have equal times.
  kEqualTimes = 'T',
  // Which of several paths name one file or folder.
  kEqualFolders = 'I',
  kVariable = 'V',
  // Which file a name finds on PATH.
  kProgram = 'P',
  // The same, as PATH spells it. A script can see that spelling.
  kScript = 'Q',
  // Which files the names of several libraries find on LD_LIBRARY_PATH.
  kLibraries = 'D',
  // What a compiler's driver makes of a flag such as -march=native.
  kProcessor = 'U',
  // How a folder is spelt, or where it is within a second folder.
  kSpelling = 'S',
  kRealPath = 'R',
  // These three are paths that the result holds. They leave out where generated source is, and
  // what --base-dir hides.
  kHeldFolder = 'H',
  kWorkingDirectory = 'W',
  kSourceName = 'N',
  // These two keep internal names apart in code that is linked later.
  kLinkName = 'K',
  kOutputPath = 'O',
  kOutputName = 'B',
};

// The state of a path or a time that the key leaves out, because the program generated the source.
constexpr std::string_view kGeneratedState = "generated";

// Dependencies, each with its state.
using States = std::vector<std::pair<std::string, std::string>>;

std::string dependency(Aspect aspect, std::string_view text = "");
std::string dependency_of_all(Aspect aspect, const Words& texts);

// Looks at each folder and each file once, so make a new one to see later changes.
class StateReader {
 public:
  explicit StateReader(const Invocation& invocation) : invocation_(invocation) {}

  // Throws std::runtime_error for an aspect that this release does not know.
  std::string state_of(std::string_view dependency);

 private:
  ResolvedPath resolve(std::string_view path);
  std::string content_state(const ResolvedPath& file);
  std::string program_state(Aspect aspect, std::string_view name);
  std::string libraries_state(const std::vector<std::string_view>& names);
  std::string equality_state(Aspect aspect, const std::vector<std::string_view>& paths);

  const Invocation& invocation_;
  Resolver resolver_;
  // By real path, so that a file whose stamp is not trusted is read only once.
  std::unordered_map<std::string, std::string> digests_;
};

}  // namespace kiln::traced
