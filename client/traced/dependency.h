// A dependency is one thing that a compile depends on, such as a file or a variable, and its state
// is its present value. A manifest lists only the dependencies. Their states are hashed into the
// next key (see interceptor.cc), so no file's content and no variable's value is stored.
#pragma once

#include "client/traced/invocation.h"
#include "common/files/resolver.h"

namespace kiln::traced {

// The kind of a dependency, which decides what its state is. A dependency is a string: one of these
// characters, followed by a list of texts. Paths in the texts are portable, which means that they
// have placeholders for folders (see folders.h). The characters are stored in manifests.
enum class Aspect : char {
  // Whether a path is absent, a folder or a file, and the digest if it is a file.
  kContent = 'F',
  // As kContent, plus the real path if that is shorter than the given path, since GCC then uses the
  // real path.
  kSystemHeader = 'C',
  // For an input of the linker: what a shared library exports, or the content of any other file.
  kExports = 'X',
  kListing = 'L',
  kModificationTime = 'M',
  // Which of several paths have equal modification times.
  kEqualTimes = 'T',
  // Which of several paths name the same file or folder.
  kEqualFolders = 'I',
  kVariable = 'V',
  // The real path and the content of the program that a name finds on PATH.
  kProgram = 'P',
  // As kProgram, but with the path as PATH spells it, since a script can see that spelling.
  kScript = 'Q',
  // The content of the files that several libraries' names find on LD_LIBRARY_PATH.
  kLibraries = 'D',
  // The options to which a compiler's driver expands a flag such as -march=native.
  kProcessor = 'U',
  // A folder's path as it is spelt, or its path relative to a second folder that contains it.
  kSpelling = 'S',
  kRealPath = 'R',
  // These three are paths that the result contains, so they make an entry valid only at its
  // original paths. Their states leave out the location of generated source, and whatever
  // --base-dir hides.
  kHeldFolder = 'H',
  kWorkingDirectory = 'W',
  kSourceName = 'N',
  // These are paths from which names in the output are made. The first two keep the internal names
  // of different objects distinct in code that is linked later.
  kLinkName = 'K',
  kOutputPath = 'O',
  kOutputName = 'B',
};

// The state that replaces a path or a time which the key leaves out, because the program generated
// the source.
constexpr std::string_view kGeneratedState = "generated";

// Dependencies, each with its state.
using States = std::vector<std::pair<std::string, std::string>>;

std::string dependency(Aspect aspect, std::string_view text = "");
std::string dependency_of_all(Aspect aspect, const Words& texts);

// Computes the present states of dependencies. A reader looks at each folder and each file only
// once, so make a new reader to see later changes.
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
  // File digests by real path, so that a file whose stamp is not trusted is read only once.
  std::unordered_map<std::string, std::string> digests_;
};

}  // namespace kiln::traced
