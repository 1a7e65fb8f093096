// The memory of NVRTC's front end, in a compile that builds or uses a precompiled header.
//
// NVRTC maps it afresh for each compile, 64 KiB at a time, and then takes a fault for nearly every
// page. This program defines mmap, and puts the same bytes into huge pages that it keeps, which
// saves a fifth of a small compile.
#pragma once

#include "common/nvrtc/library.h"

namespace kiln::worker {

// A precompiled header is tied to its heap's address, so call this before any fork. Returns false
// for an NVRTC that has no precompiled headers.
bool set_up_pch_heap(const NvrtcLibrary& nvrtc);

}  // namespace kiln::worker
