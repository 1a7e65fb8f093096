// Where a compile's headers come from: a client's disk, a recording, or the daemon's toolchain.
#pragma once

#include "kiln/v1/messages.pb.h"

namespace kiln {

class FileSource {
 public:
  virtual ~FileSource() = default;

  // One state for each path. Throws a ServiceError if the other side has gone.
  virtual v1::FileAnswer answer(const v1::FileQuery& query) = 0;
};

}  // namespace kiln
