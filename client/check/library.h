// One file's kernels, on each GPU.
#pragma once

#include "client/check/triton.h"
#include "client/check/walk.h"
#include "common/launch/verdicts.h"
#include "kiln/v1/check.pb.h"

namespace kiln::checking {

struct Question {
  // Complete. With none, those that the file has images for.
  std::vector<v1::Device> devices;
  uint32_t driver_version = 0;
  Repeated<v1::Launch> launches;
};

struct LibraryAnswer {
  // With no counts yet.
  v1::LibraryCheck check;
  // Also of those that no launch matches.
  bool has_kernels = false;
  std::string warning;
  // Set if some of its fatbins are left out, since Kiln cannot read them.
  std::optional<v1::Error> not_checked;
};

// Throws a Refusal for a file that is damaged or past a limit.
LibraryAnswer check_library(const Binary& binary, const Question& question);

// The launch that a kernel is judged by: a grid that is left out is one cluster.
v1::Launch launch_for(const v1::Launch& given, const v1::Kernel& kernel,
                      const std::optional<TritonMetadata>& triton);

}  // namespace kiln::checking
