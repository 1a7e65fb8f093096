#include "kiln/module.h"

#include <map>
#include <utility>

#include "client/sdk/cpp/driver.h"
#include "common/base/errors.h"
#include "common/base/mutex.h"
#include "common/base/text.h"
#include "common/launch/names.h"
#include "common/launch/validate.h"

namespace kiln {
namespace {

// A struct may be given as any bytes of its size, such as a __half as its bits.
void check_kind(const v1::Kernel& kernel, size_t index, v1::Parameter::Kind given) {
  const v1::Parameter::Kind wanted = kernel.parameters(static_cast<int>(index)).kind();
  const auto is_number = [](v1::Parameter::Kind kind) {
    return kind == v1::Parameter::INTEGER || kind == v1::Parameter::FLOATING_POINT;
  };
  if (given == wanted || !is_number(given) || !is_number(wanted)) return;
  const auto in_words = [](v1::Parameter::Kind kind) {
    return kind == v1::Parameter::INTEGER ? "an integer or a pointer" : "a floating-point number";
  };
  throw Refusal(v1::INVALID_ARGUMENTS,
                fmt::format("parameter {} of {} is {}, but its argument is {}", index,
                            kernel.display_name(), in_words(wanted), in_words(given)));
}

void check_arguments(const v1::Kernel& kernel, std::span<const Argument> arguments) {
  const auto expected = static_cast<size_t>(kernel.parameters_size());
  if (arguments.size() != expected) {
    throw Refusal(make_error(v1::INVALID_ARGUMENTS,
                             fmt::format("{} takes {} arguments, but was given {}",
                                         kernel.display_name(), expected, arguments.size()),
                             arguments.size(), expected));
  }
  for (size_t i = 0; i < expected; ++i) {
    check_kind(kernel, i, arguments[i].kind);
    const uint32_t size = kernel.parameters(static_cast<int>(i)).size();
    if (arguments[i].size == size) continue;
    throw Refusal(make_error(v1::INVALID_ARGUMENTS,
                             fmt::format("parameter {} of {} has {} bytes, but its argument has {}",
                                         i, kernel.display_name(), size, arguments[i].size),
                             arguments[i].size, size));
  }
}

// A launch merged with the caller's attributes, and the attributes to pass to the driver.
struct FullLaunch {
  FullLaunch(const v1::Launch& given, const v1::Kernel& kernel, const LaunchOptions& options)
      : launch(given) {
    launch.set_kernel(kernel.name());
    const auto* extra = reinterpret_cast<const cuda::LaunchAttribute*>(options.attributes);
    for (const cuda::LaunchAttribute& attribute : std::span(extra, options.attribute_count)) {
      if (attribute.id == cuda::LaunchAttribute::kClusterDimension) {
        *launch.mutable_cluster() =
            make_dim3(attribute.value[0], attribute.value[1], attribute.value[2]);
      } else if (attribute.id == cuda::LaunchAttribute::kCooperative) {
        launch.set_cooperative(attribute.value[0] != 0);
      } else {
        attributes.push_back(attribute);
      }
    }
    if (launch.cooperative()) attributes.push_back({cuda::LaunchAttribute::kCooperative, {1}});
    // A GPU with no clusters refuses even a cluster of one block.
    const Dims cluster = dims_of(launch.cluster());
    if (launch.has_cluster() && (volume(cluster) > 1 || kernel.needs_cluster())) {
      attributes.push_back(
          {cuda::LaunchAttribute::kClusterDimension, {cluster[0], cluster[1], cluster[2]}});
    }
  }

  v1::Launch launch;
  std::vector<cuda::LaunchAttribute> attributes;
};

enum class Use { kRunsNow, kMayBeInGraph };

// Unloading spoils a stream capture, and a destructor may run during one, or with no context, or
// after a fork. So the libraries of dropped modules wait here for a safe moment.
class DroppedLibraries {
 public:
  // The instance is never destroyed, since a Module may be a static too.
  static DroppedLibraries& instance() {
    static auto* const dropped = new DroppedLibraries;
    return *dropped;
  }

  void add(cuda::Handle library) {
    const MutexLock lock(mutex_);
    libraries_.push_back(library);
  }

  void unload() {
    MutexLock lock(mutex_);
    const std::vector<cuda::Handle> libraries = std::exchange(libraries_, {});
    lock.unlock();
    for (cuda::Handle library : libraries) cuda::driver().cuLibraryUnload(library);
  }

 private:
  Mutex mutex_;
  std::vector<cuda::Handle> libraries_ KILN_GUARDED_BY(mutex_);
};

}  // namespace

struct Module::State {
  struct Entry {
    cuda::Handle handle = nullptr;
    // The attributes that have been set so far. They are only ever raised, so that threads cannot
    // undo each other's settings.
    std::map<int, v1::LoaderAttributes> attributes_by_device;
  };

  ~State() {
    if (library != nullptr && !pinned) DroppedLibraries::instance().add(library);
  }

  // Loads the kernel and sets the attributes that the verdict calls for. The verdict is checked
  // first, because it explains a binary that the driver would merely refuse.
  CUfunc_st* prepare(const v1::Verdict& verdict, int ordinal, Use use) {
    if (verdict.has_error()) throw Refusal(verdict.error());
    const cuda::Driver& api = cuda::driver();
    const MutexLock lock(mutex);
    pinned = pinned || use == Use::kMayBeInGraph;
    if (library == nullptr) {
      if (use == Use::kRunsNow) DroppedLibraries::instance().unload();
      cuda::check(api.cuLibraryLoadData(&library, artifact.binary().data(), nullptr, nullptr, 0,
                                        nullptr, nullptr, 0),
                  "loading the cubin");
    }
    Entry& entry = entries[verdict.kernel()];
    if (entry.handle == nullptr) {
      cuda::check(api.cuLibraryGetKernel(&entry.handle, library, verdict.kernel().c_str()),
                  "finding the kernel");
    }
    v1::LoaderAttributes& set = entry.attributes_by_device[ordinal];
    const uint32_t bytes = verdict.attributes().max_dynamic_shared_size_bytes();
    if (bytes > set.max_dynamic_shared_size_bytes()) {
      cuda::check(api.cuKernelSetAttribute(cuda::kMaxDynamicSharedSizeBytes,
                                           static_cast<int>(bytes), entry.handle, ordinal),
                  "opting in to shared memory");
      set.set_max_dynamic_shared_size_bytes(bytes);
    }
    if (verdict.attributes().non_portable_cluster_size_allowed() &&
        !set.non_portable_cluster_size_allowed()) {
      cuda::check(
          api.cuKernelSetAttribute(cuda::kNonPortableClusterSizeAllowed, 1, entry.handle, ordinal),
          "opting in to a large cluster");
      set.set_non_portable_cluster_size_allowed(true);
    }
    CUfunc_st* function = nullptr;
    cuda::check(api.cuKernelGetFunction(&function, entry.handle), "loading the kernel");
    return function;
  }

  v1::Artifact artifact;
  Mutex mutex;
  cuda::Handle library KILN_GUARDED_BY(mutex) = nullptr;
  // A graph does not keep its kernels' library loaded, and may be replayed at any time.
  bool pinned KILN_GUARDED_BY(mutex) = false;
  std::map<std::string, Entry> entries KILN_GUARDED_BY(mutex);
};

struct Kernel::State {
  v1::Verdict validate(const FullLaunch& full, int ordinal) const {
    return validate_launch(module->artifact, full.launch, cuda::device(ordinal));
  }

  std::shared_ptr<Module::State> module;
  const v1::Kernel& resources;
};

Module::Module(v1::Artifact artifact) : state_(std::make_shared<State>()) {
  if (artifact.kind() != v1::CUBIN || artifact.binary().empty()) {
    throw Refusal(v1::NOT_LOADABLE,
                  "a Module needs an artifact that is a cubin and includes its binary");
  }
  state_->artifact = std::move(artifact);
}

Kernel Module::kernel(const std::string& name) const {
  return Kernel(
      std::make_shared<Kernel::State>(Kernel::State{state_, find_kernel(state_->artifact, name)}));
}

const v1::Kernel& Kernel::resources() const { return state_->resources; }

v1::Verdict Kernel::check(const v1::Launch& launch, const LaunchOptions& options) const {
  const cuda::ContextScope context(options);
  return state_->validate(FullLaunch(launch, resources(), options), context.ordinal());
}

CUfunc_st* Kernel::function(const v1::Launch& launch, const LaunchOptions& options) const {
  const cuda::ContextScope context(options);
  FullLaunch full(launch, resources(), options);
  // The caller wants only the handle, so a missing grid or cluster must not cause a refusal.
  if (!launch.has_grid()) {
    if (resources().needs_cluster() && !full.launch.has_cluster())
      *full.launch.mutable_cluster() = resources().required_cluster();
    *full.launch.mutable_grid() =
        full.launch.has_cluster() ? full.launch.cluster() : resources().required_cluster();
  }
  return state_->module->prepare(state_->validate(full, context.ordinal()), context.ordinal(),
                                 Use::kMayBeInGraph);
}

void Kernel::launch_with(const v1::Launch& launch, const LaunchOptions& options,
                         std::span<const Argument> arguments) const {
  check_arguments(resources(), arguments);
  const cuda::ContextScope context(options);
  const FullLaunch full(launch, resources(), options);
  const v1::Verdict verdict = state_->validate(full, context.ordinal());
  const Use use = cuda::is_capturing(options.stream) ? Use::kMayBeInGraph : Use::kRunsNow;
  CUfunc_st* function = state_->module->prepare(verdict, context.ordinal(), use);

  std::vector<void*> pointers;
  pointers.reserve(arguments.size());
  for (const Argument& argument : arguments) pointers.push_back(const_cast<void*>(argument.data));
  const cuda::LaunchConfig config{
      dims_of(launch.grid()),         block_of(launch, resources()),
      verdict.dynamic_shared_bytes(), options.stream,
      full.attributes.data(),         static_cast<uint32_t>(full.attributes.size())};
  const cuda::Result result =
      cuda::driver().cuLaunchKernelEx(&config, function, pointers.data(), nullptr);
  if (result != 0) cuda::check(result, "the launch of " + resources().display_name());
}

}  // namespace kiln
