// Loads a cubin through the CUDA Driver API and launches its kernels. The driver is loaded at run
// time, so a program needs no CUDA to build. Module and Kernel are thread-safe and cheap to copy.
//
// Every failure is thrown as a Refusal. Each launch is first checked against the limits of the GPU
// that will run it, so the error names the broken limit where the driver would say only "invalid
// argument".
//
// A Module or a Kernel may be destroyed at any time. Once a Module and all its Kernels are
// destroyed, the cubin is unloaded at the next first launch from another Module. The cubin stays
// loaded if a CUDA graph has captured one of its kernels, or if `Kernel::function` was called.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>

#include "kiln/launch.h"

// These are the structs behind cuda.h's CUstream, CUfunction and CUlaunchAttribute.
struct CUstream_st;
struct CUfunc_st;
struct CUlaunchAttribute_st;

namespace kiln {

// Points to the bytes of one kernel argument. It does not own or copy them.
struct Argument {
  const void* data;
  size_t size;
  // If the kinds of both the argument and its parameter are known, a launch refuses an integer for
  // a floating-point parameter, and a floating-point number for an integer parameter. Arguments are
  // never converted.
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
  // The GPU to launch on. It is ignored if `stream` is not a default stream, since the launch then
  // runs in the stream's context. If no GPU is set, the launch runs in the current context, or else
  // in the primary context of device 0.
  std::optional<int> device;
  // Further launch attributes to pass to the driver. If they set a cluster size or the cooperative
  // flag, the launch check covers those too.
  const CUlaunchAttribute_st* attributes = nullptr;
  size_t attribute_count = 0;
};

class Module;

// One kernel of a Module. It keeps the module's cubin alive.
class Kernel {
 public:
  // Returns the kernel's description, such as its registers, shared memory and parameters.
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

  // Checks a launch without making it. If the launch would be refused, the error is returned in the
  // verdict, and is not thrown.
  v1::Verdict check(const v1::Launch& launch, const LaunchOptions& options = {}) const;

  // Returns the CUfunction, with the opt-in attributes that `launch` needs already set. The
  // function stays valid for as long as its context exists.
  CUfunc_st* function(const v1::Launch& launch = {}, const LaunchOptions& options = {}) const;

 private:
  friend class Module;
  struct State;
  explicit Kernel(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

// A cubin, which is loaded into the driver when one of its kernels is first needed.
class Module {
 public:
  // Throws a Refusal unless the artifact is a cubin and includes its binary.
  explicit Module(v1::Artifact artifact);

  // Finds a kernel by symbol, name expression or display name. The name may be empty if the cubin
  // has only one kernel. Throws a Refusal unless the name identifies exactly one kernel.
  Kernel kernel(const std::string& name = "") const;

 private:
  friend class Kernel;
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace kiln
