// How the programs under `kiln run --explain` tell it of refusals. Each process writes an Event of
// event.proto, as JSON, to one of a few files of its own, so that a loop cannot fill the disk.
#pragma once

namespace kiln::explaining {

// Holds the folder for those files, whose names end in ".json".
constexpr const char* kFolderVariable = "KILN_EXPLAIN";
// Lists the CUPTI libraries to try, if the program has loaded none.
constexpr const char* kCuptiVariable = "KILN_CUPTI";
constexpr unsigned kFilesPerProcess = 32;

}  // namespace kiln::explaining
