#include "server/tools/nvrtc/pch/build.h"

#include <fcntl.h>

#include "common/base/clock.h"
#include "common/base/text.h"

namespace kiln {
namespace {

LookUpRecorder replay(const PchOrder& order, const PchBuildContext& context) {
  std::unordered_map<std::string_view, const LookUp*> by_path;
  for (const LookUp& look_up : *order.files) by_path.emplace(look_up.path, &look_up);
  const auto open = [by_path = std::move(by_path), &order, &context](const std::string& path,
                                                                     uint64_t) {
    const auto found = by_path.find(path);
    if (found == by_path.end()) {
      const auto read = order.live ? order.live->await(path, context.waiters) : std::nullopt;
      return read.value_or(OpenFile{{v1::FileState::UNREADABLE}, nullptr, path});
    }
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

void check_macros(const PchOrder& order, VolatileMacros all) {
  for (const std::string& text : order.call.header_texts) all.scan(text);
  for (const std::string& option : order.call.options) all.scan(option);
  all.scan(order.prefix.text);
  if (all.clock() || all.base_file())
    throw NoPch(
        "its includes may use __DATE__, __TIME__ or __BASE_FILE__, which a PCH would freeze");
  if (order.prefix.as_header && all.include_level())
    throw NoPch("its includes follow a declaration and may use __INCLUDE_LEVEL__");
}

Replay replay_of(const PchOrder& order, const PrefixLog& built, const PrefixLog& loaded) {
  if (!built.during.starts_with(loaded.during) || built.after != loaded.after)
    throw NoPch("a PCH would change the warnings that its includes give");
  Replay replay{loaded.during, built.during.substr(loaded.during.size())};
  // Other sources have these directives under another name, and on other lines.
  if (!order.prefix.depends_on_name() &&
      (contains(replay.text, kPrefixHeader) || contains(replay.text, order.call.name + "(") ||
       contains(replay.text, " of " + order.call.name) ||
       contains(replay.text, " of \"" + order.call.name))) {
    throw NoPch("a warning from its includes names the source file");
  }
  return replay;
}

}  // namespace

Fd Pch::open() const {
  return Fd(::open(fmt::format("/proc/self/fd/{}", file.get()).c_str(), O_RDONLY | O_CLOEXEC));
}

std::unique_ptr<Pch> build_pch(const PchOrder& order, const MacroNames& moved,
                               const PchBuildContext& context) {
  auto pch = std::make_unique<Pch>(Pch{.file = nameless_file(context.folder), .moved = moved});
  const auto compile = [&](const NvrtcCall& call, LookUpRecorder& recorder, const Fd& file,
                           VolatileMacros& macros) {
    PrefixLog log(
        order.workers->run({call, recorder, macros, context.waiters, order.strict, file.get()}));
    if (log.error.empty()) return log;
    throw NoPch(moved.empty() ? "its includes do not compile alone: " + log.error
                              : "its includes use a macro whose value differs between compiles");
  };
  const auto compile_again = [&](const NvrtcCall& call, const Fd& file) {
    LookUpRecorder recorder = replay(order, context);
    VolatileMacros known;
    return compile(call, recorder, file, known);
  };

  LookUpRecorder recorder = replay(order, context);
  Clock::time_point start = Clock::now();
  const PrefixLog built = compile(prefix_call(order.call, order.prefix, moved, true), recorder,
                                  pch->file, pch->volatile_macros);
  // Building takes up to twice as long as parsing does.
  const double parsing = seconds_since(start) / 2;
  pch->manifest = recorder.manifest();
  check_macros(order, pch->volatile_macros);
  if (order.prefix.depends_on_name()) {
    // NVRTC warns of a constant or a static that is never used, but not of one in a header.
    const PrefixLog plain = compile_again(plain_prefix_call(order.call, order.prefix, moved), Fd());
    if (plain.during != built.during || plain.after != built.after) {
      throw NoPch(
          "a PCH would hide a warning about the declarations before its includes, such as "
          "that a constant or a static is not used");
    }
  }

  // A test compile shows what loading the PCH costs, and which warnings it omits. The next compile
  // may be waiting, so the test is skipped for a build beside a compile if the prefix gave no
  // warnings. On a busy machine, one timing says little.
  if (order.live && built.during.empty() && built.after.empty()) pch->saving_seconds = parsing;
  constexpr int kMaxTrials = 3;
  for (int trials = 0; trials < kMaxTrials && pch->saving_seconds <= 0; ++trials) {
    start = Clock::now();
    const PrefixLog loaded =
        compile_again(prefix_call(order.call, order.prefix, moved, false), pch->open());
    pch->saving_seconds = parsing - seconds_since(start);
    if (contains(loaded.during, "precompiled header"))
      throw NoPch("NVRTC did not accept the PCH that was built");
    pch->warnings = replay_of(order, built, loaded);
  }
  if (pch->saving_seconds <= 0)
    throw NoPch("the PCH takes longer to load than its includes take to parse");

  pch->bytes = static_cast<uint64_t>(::lseek(pch->file.get(), 0, SEEK_END));
  pch->fixed = movable_macros(order.call.options);
  for (const std::string& name : moved) pch->fixed.erase(name);
  return pch;
}

}  // namespace kiln
