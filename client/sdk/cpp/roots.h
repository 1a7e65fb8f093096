// Finds a program's roots: the folders whose files the client may send to the daemon.
#pragma once

#include "common/files/local_files.h"

namespace kiln {

// Returns whether the program could include a file from the caller's disk.
bool uses_files(const v1::Program& program);

// Returns whether the program's options name a folder or a file by a relative path.
bool needs_working_directory(const v1::Program& program);

// Sets the program's working directory if its options have relative paths. Appends the program's
// default roots to `roots`: its include folders, the folders of its pre-includes, and the source's
// folder and repository.
void anchor_program(v1::Program& program, bool strict, std::vector<fs::path>& roots);

// Returns the process's cache of file digests, which is kept in the user's runtime folder.
DigestCache& user_digests();

}  // namespace kiln
