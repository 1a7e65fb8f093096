// The interface through which a compile gets its headers. An implementation reads them from a
// client's disk, a recording, or the daemon's toolchain.
#pragma once

#include "kiln/v1/messages.pb.h"

namespace kiln {

class FileSource {
 public:
  virtual ~FileSource() = default;

  // Returns one FileState for each path in `query`, in order. Throws a ServiceError if the peer
  // that has the files has disconnected.
  virtual v1::FileAnswer answer(const v1::FileQuery& query) = 0;
};

}  // namespace kiln
