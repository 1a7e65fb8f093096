// Tells Kiln's files from others in a folder or a bucket, and removes those past a limit.
#pragma once

#include <string_view>

#include "server/cache/shared/shared_store.h"

namespace kiln {

// Returns whether `text` has exactly `digits` hex digits, in the lower case that Kiln writes.
bool is_lower_hex(std::string_view text, size_t digits);

void sort_newest_first(std::vector<StoredFile>& files);

// Returns the store's files, newest first. Another program's file is left out if it is large. A
// small file with a path like Kiln's may be listed, since reading every file would take too long.
std::vector<StoredFile> list_kilns_files(SharedStore& store);

// Removes the files that are older than `max_age`, and then the oldest files until the rest fit in
// `max_bytes`. `files` is from list_kilns_files. A file is removed only if its content shows that
// Kiln wrote it.
void remove_files_beyond(SharedStore& store, const std::vector<StoredFile>& files,
                         uint64_t max_bytes, Seconds max_age);

}  // namespace kiln
