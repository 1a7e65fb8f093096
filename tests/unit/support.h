// What the unit tests share. They run against the real NVRTC and SQLite.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "common/base/text.h"
#include "common/nvrtc/library.h"
#include "server/core/service.h"

namespace kiln {

fs::path data_file(const std::string& name);

// Each row by column name.
std::vector<std::map<std::string, std::string>> read_csv(const std::string& name);

NvrtcInstallation default_nvrtc();

// Called in this process, with no Kiln in between.
NvrtcOutput compile_directly(const NvrtcInstallation& nvrtc, const std::string& source,
                             std::vector<std::string> options);

// Describes an NVRTC 13.0 that is never loaded.
ToolchainInfo imaginary_toolchain();

// The error that `work` is refused with. It has no code if there was no refusal.
v1::Error refusal_of(const std::function<void()>& work);

struct FixedWaiters : Waiters {
  explicit FixedWaiters(bool is_urgent) : urgent(is_urgent) {}
  bool interactive() const override { return urgent; }
  bool abandoned() const override { return gone; }

  std::atomic<bool> urgent;
  std::atomic<bool> gone = false;
};

inline void wait_until(const std::function<bool()>& condition) {
  for (const Clock::time_point start = Clock::now(); !condition();) {
    ASSERT_LT(seconds_since(start), 60);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

class InFolder : public testing::Test {
 protected:
  const fs::path& folder() const { return folder_.path(); }
  fs::path write(const std::string& name, const std::string& text) const;
  // With its cache in the folder, and the default NVRTC loaded.
  std::unique_ptr<Service> start_service(uint32_t workers) const;

 private:
  ScopedPath folder_{fs::canonical(make_private_folder())};
};

}  // namespace kiln
