// Manages the heap of NVRTC's front end in a compile that builds or uses a precompiled header.
//
// NVRTC maps the heap afresh for each compile, 64 KiB at a time, and then takes a fault for nearly
// every page. The worker program overrides mmap, and puts the same bytes into huge pages that it
// keeps, which saves a fifth of a small compile.
#pragma once

#include "common/base/fd.h"
#include "common/nvrtc/library.h"

namespace kiln::worker {

// Call this first. It turns huge pages off for this process and its children where they are too
// large to pay, such as the 512 MiB of an aarch64 kernel with 64 KiB pages.
void choose_huge_pages();

// A precompiled header is tied to its heap's address, so call this before any fork. Returns false
// for an NVRTC that has no precompiled headers. Throws std::runtime_error if there is no room.
bool set_up_pch_heap(const NvrtcLibrary& nvrtc);

// Call this after each compile, with its precompiled header if it had one. It reads the file into
// the heap again, since the next compile is likely to use the same file.
void read_pch_ahead(Fd file);
// Closes the file that read_pch_ahead() kept, and returns the heap's pages to the system.
void give_back_pch_heap();

}  // namespace kiln::worker
