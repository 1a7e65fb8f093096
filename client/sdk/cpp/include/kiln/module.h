// Loads a cubin through the CUDA Driver API and launches its kernels. The driver is loaded at run
// time, so a program needs no CUDA to build. Both classes are thread-safe and cheap to copy.
//
// Every failure is a Refusal. A launch is first checked against the live device, so that what it
// cannot take is explained, and never a bare "invalid argument".
//
// A Module or a Kernel may be destroyed at any time. Its cubin is unloaded when another module is
// first launched, unless a graph has captured it or `function` has been called.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>

#include "kiln/launch.h"

// What cuda.h's CUstream, CUfunction and CUlaunchAttribute are made of.
struct CUstream_st;
struct CUfunc_st;
struct CUlaunchAttribute_st;

namespace kiln {

struct Argument {
  const void* data;
  size_t size;
  // An integer is refused for a floating-point parameter, and the other way round, where the kinds
  // of both are known. Nothing is converted.
  v1::Parameter::Kind kind = v1::Parameter::KIND_UNSPECIFIED;

  template <class Value>
  static Argument of(const Value& value) {
    constexpr bool kIsInteger = std::is_integral_v<Value> || std::is_enum_v<Value> ||
                                std::is_pointer_v<Value> || std::is_null_pointer_v<Value>;
    return {&value, sizeof(Value),
            std::is_floating_point_v<Value> ? v1::Parameter::FLOATING_POINT
            : kIsInteger                    ? v1::Parameter::INTEGER
                                            : v1::Parameter::KIND_UNSPECIFIED};
  }
};

struct LaunchOptions {
  CUstream_st* stream = nullptr;
  // If this is not set, the launch runs in the stream's context, or else the current context, or
  // else the primary context of device 0.
  std::optional<int> device;
  // Further attributes for the driver. A cluster size or a cooperative flag among them is checked
  // too.
  const CUlaunchAttribute_st* attributes = nullptr;
  size_t attribute_count = 0;
};

class Module;

class Kernel {
 public:
  const v1::Kernel& resources() const;

  // Checks the launch and the arguments, sets the opt-in attributes that the launch needs, and
  // launches the kernel. `launch.kernel` is not read.
  void launch_with(const v1::Launch& launch, const LaunchOptions& options,
                   std::span<const Argument> arguments) const;

  template <class... Values>
  void launch(const v1::Launch& launch, const LaunchOptions& options,
              const Values&... values) const {
    static_assert((std::is_trivially_copyable_v<Values> && ...),
                  "a kernel's arguments are copied as bytes");
    const std::array<Argument, sizeof...(Values)> arguments = {Argument::of(values)...};
    launch_with(launch, options, arguments);
  }

  // Returns the verdict that a launch would get. A refusal is returned, not thrown.
  v1::Verdict check(const v1::Launch& launch, const LaunchOptions& options = {}) const;

  // Returns the CUfunction, opted in for `launch`. It stays valid for as long as its context.
  CUfunc_st* function(const v1::Launch& launch = {}, const LaunchOptions& options = {}) const;

 private:
  friend class Module;
  struct State;
  explicit Kernel(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

class Module {
 public:
  // Throws a Refusal unless the artifact is a cubin that has its binary.
  explicit Module(v1::Artifact artifact);

  // Finds a kernel by symbol, name expression or display name. An empty name means the only kernel.
  Kernel kernel(const std::string& name = "") const;

 private:
  friend class Kernel;
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace kiln
