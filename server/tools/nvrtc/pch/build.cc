#include "server/tools/nvrtc/pch/build.h"

#include <fcntl.h>

#include "common/base/clock.h"
#include "common/base/text.h"

namespace kiln {
namespace {

LookUpRecorder replay(const PchOrder& order, const PchBuildContext& context) {
  std::unordered_map<std::string_view, const LookUp*> by_path;
  for (const LookUp& look_up : *order.files) by_path.emplace(look_up.path, &look_up);
  const auto open = [by_path = std::move(by_path), &context](const std::string& path, uint64_t) {
    const auto found = by_path.find(path);
    if (found == by_path.end()) return OpenFile{{v1::FileState::UNREADABLE}, nullptr, path};
    const LookUp& look_up = *found->second;
    if (look_up.sha256.empty()) return OpenFile{};
    const std::shared_ptr<const FileContent> content = context.contents.find(look_up.sha256);
    if (!content) throw std::runtime_error(path + " is no longer in memory");
    return OpenFile{{v1::FileState::PRESENT, look_up.sha256, 0, look_up.first_seen}, content};
  };
  return {open, context.limits};
}

Fd nameless_file(const fs::path& folder) {
  std::string path = folder / ".kiln-pch-XXXXXX";
  Fd file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) throw_errno("cannot write to " + folder.string());
  ::unlink(path.c_str());
  return file;
}

}  // namespace

Fd Pch::open() const {
  return Fd(::open(fmt::format("/proc/self/fd/{}", file.get()).c_str(), O_RDONLY | O_CLOEXEC));
}

std::unique_ptr<Pch> build_pch(const PchOrder& order, const MacroNames& moved,
                               const PchBuildContext& context) {
  auto pch = std::make_unique<Pch>(Pch{.file = nameless_file(context.folder), .moved = moved});
  // Returns the seconds that it took.
  const auto compile_prefix = [&](LookUpRecorder& recorder, const Fd& file, bool create) {
    const NvrtcCall call = prefix_call(order.call, order.prefix, moved, create);
    const Clock::time_point start = Clock::now();
    const NvrtcOutput output = order.workers->run(
        {call, recorder, pch->volatile_macros, context.waiters, order.strict, file.get()});
    const std::string complaint = complaint_about_prefix(output);
    if (complaint.empty()) return seconds_since(start);
    throw NoPch(moved.empty() ? "one would not repeat what its includes report: " + complaint
                              : "its includes use a macro whose value differs between compiles, "
                                "or they warn");
  };

  LookUpRecorder recorder = replay(order, context);
  const double building = compile_prefix(recorder, pch->file, true);
  pch->manifest = recorder.manifest();
  VolatileMacros all = pch->volatile_macros;
  for (const std::string& text : order.call.header_texts) all.scan(text);
  for (const std::string& option : order.call.options) all.scan(option);
  all.scan(order.prefix.directives);
  if (all.clock() || all.base_file())
    throw NoPch("its includes may use __DATE__, __TIME__ or __BASE_FILE__, which one would freeze");

  // A trial shows that NVRTC takes the file, and what loading it costs. On a busy machine, one
  // timing of a few milliseconds says little.
  constexpr int kMostTrials = 3;
  for (int trials = 0; trials < kMostTrials && pch->saving_seconds <= 0; ++trials) {
    LookUpRecorder trial = replay(order, context);
    const double loading = compile_prefix(trial, pch->open(), false);
    // Building takes up to twice as long as parsing does.
    pch->saving_seconds = building / 2 - loading;
  }
  if (pch->saving_seconds <= 0) throw NoPch("one takes longer to load than its includes to parse");

  pch->bytes = static_cast<uint64_t>(::lseek(pch->file.get(), 0, SEEK_END));
  pch->fixed = movable_macros(order.call.options);
  for (const std::string& name : moved) pch->fixed.erase(name);
  return pch;
}

}  // namespace kiln
