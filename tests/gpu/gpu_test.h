// Tests that need a GPU. Each goes through the daemon, and is skipped where there is no GPU.
#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include "kiln/client.h"
#include "kiln/module.h"

namespace kiln {

// Any function of the driver. The arguments must have its exact types.
template <class... Arguments>
int call_driver(const char* name, Arguments... arguments) {
  static void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW);
  return reinterpret_cast<int (*)(Arguments...)>(::dlsym(driver, name))(arguments...);
}

template <class Element>
class DeviceArray {
 public:
  explicit DeviceArray(const std::vector<Element>& values) : count_(values.size()) {
    EXPECT_EQ(call_driver("cuMemAlloc_v2", &pointer_, bytes()), 0);
    EXPECT_EQ(call_driver("cuMemcpyHtoD_v2", pointer_, values.data(), bytes()), 0);
  }
  explicit DeviceArray(size_t zeros) : DeviceArray(std::vector<Element>(zeros)) {}
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { call_driver("cuMemFree_v2", pointer_); }

  Element* pointer() const { return pointer_; }
  std::vector<Element> read() const {
    std::vector<Element> values(count_);
    EXPECT_EQ(call_driver("cuMemcpyDtoH_v2", values.data(), pointer_, bytes()), 0);
    return values;
  }

 private:
  size_t bytes() const { return count_ * sizeof(Element); }

  size_t count_;
  Element* pointer_ = nullptr;
};

class GpuTest : public testing::Test {
 protected:
  void SetUp() override;

  Module load(const v1::Program& program);
  static v1::Program example(const std::string& file, const std::vector<std::string>& options = {});

  Client client_;
  v1::Device device_;
};

}  // namespace kiln
