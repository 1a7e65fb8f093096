#include "server/tools/library_tool.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "server/support/log.h"

namespace kiln {

void LibraryTool::for_each_build(const fs::path& nvrtc,
                                 const std::function<bool(const LibraryBuild&)>& visit) {
  const auto visit_paths = [&](const std::vector<fs::path>& paths) {
    return std::ranges::any_of(paths, [&](const fs::path& path) {
      std::optional<LibraryBuild> build;
      try {
        build = inspect_library(path, kind_);
      } catch (const std::runtime_error&) {
        return false;
      }
      return visit(*build);
    });
  };
  const auto visit_beside = [&](const fs::path& library) {
    return visit_paths(
        installed_with(library, kind_.folder, fmt::format("{}.so.1[2-9]", kind_.stem)));
  };
  MutexLock lock(mutex_);
  const std::vector<LibraryBuild> preferred = preferred_;
  const std::map<std::string, LibraryBuild> known = known_;
  lock.unlock();
  if (std::ranges::any_of(preferred, visit) || (!nvrtc.empty() && visit_beside(nvrtc)) ||
      visit_paths(search_libraries({}, kind_)) || std::ranges::any_of(nvrtcs_(), visit_beside)) {
    return;
  }
  for (const auto& [id, build] : known) {
    if (visit(build)) return;
  }
}

v1::Toolchain LibraryTool::describe(const LibraryBuild& build) const {
  v1::Toolchain described;
  described.set_tool(kind_.tool);
  described.set_id(build.id);
  described.set_version(build.version);
  described.set_library(valid_utf8(build.library.native()));
  return described;
}

std::vector<v1::Toolchain> LibraryTool::builds() {
  std::vector<v1::Toolchain> builds;
  const std::vector<fs::path> nvrtcs = nvrtcs_();
  for_each_build(nvrtcs.empty() ? fs::path() : nvrtcs[0], [&](const LibraryBuild& build) {
    if (std::ranges::count(builds, build.id, &v1::Toolchain::id) == 0)
      builds.push_back(describe(build));
    return false;
  });
  return builds;
}

v1::Toolchain LibraryTool::adopt(const fs::path& path) {
  const LibraryBuild build = inspect_library(path, kind_);
  const MutexLock lock(mutex_);
  return describe(known_[build.id] = build);
}

void LibraryTool::prefer(const fs::path& path) {
  const LibraryBuild build = inspect_library(path, kind_);
  const MutexLock lock(mutex_);
  preferred_.push_back(build);
}

LibraryBuild LibraryTool::find(const std::string& wanted, const fs::path& nvrtc) {
  if (const MutexLock lock(mutex_); known_.contains(wanted)) return known_.at(wanted);
  std::optional<LibraryBuild> found;
  std::vector<std::string> others;
  for_each_build(nvrtc, [&](const LibraryBuild& build) {
    const std::string label = fmt::format("{} ({})", build.version, build.id);
    if (!has(others, label)) others.push_back(label);
    if (!wanted.empty() && wanted != build.id && !(build.version + ".").starts_with(wanted + "."))
      return false;
    // Code of one major release does not link in another.
    const bool suits =
        !wanted.empty() || nvrtc.empty() || major_of(build.library) == major_of(nvrtc);
    if (suits || !found) found = build;
    return suits;
  });
  if (found) {
    const MutexLock lock(mutex_);
    if (found->id == wanted) known_[wanted] = *found;
    return *found;
  }
  v1::Error error = make_error(
      v1::UNKNOWN_TOOLCHAIN,
      others.empty()
          ? fmt::format("the daemon has no {}: it found no {}.so", kind_.label, kind_.stem)
          : fmt::format("the daemon has no {} '{}'; it has {}", kind_.label, valid_utf8(wanted),
                        join(others, ", ")));
  error.mutable_names()->Add(others.begin(), others.end());
  add_fix(error, fmt::format("install it where the daemon's NVRTC is (NVIDIA's {} wheel, or "
                             "kiln-jit[link]), or give it to kilnd with --{}",
                             kind_.package, kind_.tool));
  throw Refusal(error);
}

WorkerPool& LibraryTool::pool_of(const LibraryBuild& build) {
  const MutexLock lock(pools_mutex_);
  if (const auto found = pools_.find(build.id); found != pools_.end()) return found->second;
  const WorkerProgram program{
      fmt::format("kiln-{}-worker", kind_.tool),
      {build.library},
      [build, kind = kind_] { return inspect_library(build.library, kind).id == build.id; },
      1};
  try {
    WorkerPool& pool = pools_.try_emplace(build.id, program, context_).first->second;
    log::info(fmt::format("loaded {}", kind_.label), {{"version", build.version},
                                                      {"id", build.id},
                                                      {"library", build.library.native()},
                                                      {"sandbox", pool.sandbox()}});
    return pool;
  } catch (const std::runtime_error& problem) {
    throw Refusal(v1::UNKNOWN_TOOLCHAIN,
                  fmt::format("{} does not work: {}", build.library.string(), problem.what()));
  }
}

void LibraryTool::run(const LibraryBuild& build, const Job& job) { pool_of(build).run(job); }

}  // namespace kiln
