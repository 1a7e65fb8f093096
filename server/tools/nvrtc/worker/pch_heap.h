// The memory of NVRTC's front end, in a compile that builds or uses a precompiled header.
//
// NVRTC maps it afresh for each compile, 64 KiB at a time, and then takes a fault for nearly every
// page. This program defines mmap, and puts the same bytes into huge pages that it keeps, which
// saves a fifth of a small compile.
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

// After each compile, with its precompiled header if it had one. The next compile is likely to have
// the same, and then finds it in the heap already.
void read_pch_ahead(Fd file);
// Lets go of that file, and of the heap's pages.
void give_back_pch_heap();

}  // namespace kiln::worker
