// Reads a zip file, such as a wheel. Every method throws a Refusal if the file is damaged.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "common/base/files.h"

struct zip;

namespace kiln::checking {

bool is_zip(std::string_view bytes);

class Zip {
 public:
  struct Member {
    uint64_t index;
    std::string name;
    uint64_t bytes;
  };

  explicit Zip(const fs::path& path);

  const std::vector<Member>& members() const { return members_; }
  // Returns null if no member has that name.
  const Member* find(const std::string& name) const;
  // Returns the member's first `max_bytes` bytes, or the whole member if it is shorter.
  std::string read(const Member& member, uint64_t max_bytes) const;
  void extract(const Member& member, const fs::path& to) const;

 private:
  void stream(const Member& member, uint64_t max_bytes,
              const std::function<void(std::string_view)>& on_piece) const;

  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::vector<Member> members_;
};

}  // namespace kiln::checking
