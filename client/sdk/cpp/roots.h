// Which of this machine's files a program may send.
#pragma once

#include "common/files/local_files.h"

namespace kiln {

// Whether the program could include a file from the caller's disk.
bool uses_files(const v1::Program& program);

// Whether its options name a folder or a file by a relative path.
bool needs_working_directory(const v1::Program& program);

// Gives relative paths their starting point, and adds the program's default roots: its include
// folders, those of its pre-includes, and the source's folder and repository.
void anchor_program(v1::Program& program, bool strict, std::vector<fs::path>& roots);

// One for the process, kept on disk between runs where there is a private folder for it.
DigestCache& user_digests();

}  // namespace kiln
