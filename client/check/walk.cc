#include "client/check/walk.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <deque>
#include <set>

#include "client/check/limits.h"
#include "client/check/zip.h"
#include "common/binary/kinds.h"

namespace kiln::checking {
namespace {

constexpr uint64_t kMaxMetadataBytes = kMiB;
constexpr uint64_t kMaxIrBytes = 4 * kMiB;
constexpr std::string_view kThinArchive = "!<thin>\n";

fs::path with_extension(fs::path path, const char* extension) {
  return path.replace_extension(extension);
}

// Triton keeps each kernel as PTX, as a cubin and as metadata, and loads the cubin.
bool is_tritons_ptx(const fs::path& path, const std::function<bool(const fs::path&)>& exists) {
  return path.extension() == ".ptx" && exists(with_extension(path, ".cubin")) &&
         exists(with_extension(path, ".json"));
}

// Returns the path of the group file, in which Triton's cache lists a kernel's files.
fs::path triton_group_of(const fs::path& cubin) {
  return cubin.parent_path() / ("__grp__" + cubin.stem().string() + ".json");
}

bool is_other_archive(std::string_view bytes) {
  using namespace std::string_view_literals;
  constexpr size_t kTarMagicAt = 257;
  // These start gzip, bzip2, xz, zstd, LZ4, 7-Zip and RPM files.
  constexpr std::array kMagics = {
      "\x1f\x8b\x08"sv,     "BZh"sv,        "\xfd\x37zXZ"sv,     "\x28\xb5\x2f\xfd"sv,
      "\x04\x22\x4d\x18"sv, "7z\xbc\xaf"sv, "\xed\xab\xee\xdb"sv};
  return std::ranges::any_of(kMagics,
                             [&](std::string_view magic) { return bytes.starts_with(magic); }) ||
         (bytes.size() > kTarMagicAt && bytes.substr(kTarMagicAt).starts_with("ustar"));
}

bool is_file(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable);
}

TritonFiles triton_files_beside(const fs::path& cubin) {
  const fs::path json = with_extension(cubin, ".json");
  if (cubin.extension() != ".cubin" || !is_file(json)) return {};
  check_unpacked("its metadata", fs::file_size(json), kMaxMetadataBytes);
  TritonFiles files{.json = read_file(json), .is_cached = is_file(triton_group_of(cubin))};
  if (const fs::path ir = with_extension(cubin, ".ttir"); is_file(ir))
    files.ir = MappedFile(ir).bytes().substr(0, kMaxIrBytes);
  return files;
}

TritonFiles triton_files_beside(const fs::path& cubin, const Zip& zip) {
  const Zip::Member* json = zip.find(with_extension(cubin, ".json"));
  if (cubin.extension() != ".cubin" || json == nullptr) return {};
  const Zip::Member* ir = zip.find(with_extension(cubin, ".ttir"));
  return {.json = zip.read(*json, kMaxMetadataBytes),
          .ir = ir != nullptr ? zip.read(*ir, kMaxIrBytes) : "",
          .is_cached = zip.find(triton_group_of(cubin)) != nullptr};
}

// Copies a pipe to a file, since a pipe cannot be mapped.
void spool(const fs::path& from, const fs::path& to) {
  const Fd source(::open(from.c_str(), O_RDONLY | O_CLOEXEC));
  FileWriter writer(to);
  std::string buffer(kMiB, '\0');
  for (uint64_t total = 0;;) {
    const ssize_t got = source ? ::read(source.get(), buffer.data(), buffer.size()) : -1;
    if (got < 0) throw_errno("cannot read " + from.string());
    if (got == 0) return writer.commit();
    check_unpacked("the stream", total += static_cast<uint64_t>(got), kMaxImageBytes);
    writer.write({buffer.data(), static_cast<size_t>(got)});
  }
}

class Walker {
 public:
  explicit Walker(const Visitor& visitor) : visitor_(visitor) {}

  void visit_path(const fs::path& path) {
    if (::access(path.c_str(), R_OK) != 0) throw_errno("cannot read " + path.string());
    if (fs::is_directory(path)) return visit_folder(path);
    if (is_file(path)) {
      const fs::path cubin = with_extension(path, ".cubin");
      const fs::path file = path.extension() == ".json" && is_file(cubin) ? cubin : path;
      return report_failure_of(file, [&] {
        TritonFiles triton = triton_files_beside(file);
        // A user who names one cubin is asking about that cubin, and not about what Triton would
        // compile for another GPU.
        triton.is_cached = false;
        visit_content(file, file, std::move(triton), 0);
      });
    }
    const ScopedPath scratch(make_private_folder());
    report_failure_of(path, [&] {
      spool(path, scratch.path() / "stream");
      visit_content(scratch.path() / "stream", path, {}, 0);
    });
  }

 private:
  void visit_folder(const fs::path& folder) {
    // Links sort last, so that a library is reported under its real name.
    std::set<std::pair<bool, fs::path>> files;
    std::set<std::pair<dev_t, ino_t>> seen;
    const auto is_new = [&](const fs::path& path) {
      struct stat status {};
      return ::stat(path.c_str(), &status) == 0 &&
             seen.emplace(status.st_dev, status.st_ino).second;
    };
    for (std::deque<fs::path> pending = {folder}; !pending.empty();) {
      const fs::path next = pending.front();
      pending.pop_front();
      if (!is_new(next)) continue;
      report_failure_of(next, [&] {
        for (const fs::directory_entry& entry : fs::directory_iterator(next)) {
          if (is_file(entry)) files.emplace(entry.is_symlink(), entry);
          if (std::error_code broken; entry.is_directory(broken))
            pending.insert(entry.is_symlink() ? pending.end() : pending.begin(), entry);
        }
      });
    }
    for (const auto& [is_link, path] : files) {
      if (!is_tritons_ptx(path, is_file) && is_new(path)) visit_file(path);
    }
  }

  void visit_file(const fs::path& path) {
    report_failure_of(path, [&] { visit_content(path, path, triton_files_beside(path), 0); });
  }

  void visit_content(const fs::path& path, const std::string& shown, TritonFiles triton,
                     int depth) {
    const MappedFile file(path);
    if (is_zip(file.bytes())) {
      if (depth == 0) {
        unpacked_ = 0;
        max_unpacked_ = max_unpacked(file.bytes().size());
      }
      return visit_zip(path, shown, depth + 1);
    }
    if (file.bytes().starts_with(kThinArchive))
      throw Refusal(v1::INVALID_CUBIN, "it is a thin archive: check the objects that it names");
    const v1::LinkInput::Kind kind = kind_of_binary(file.bytes());
    if (kind != v1::LinkInput::KIND_UNSPECIFIED) {
      visitor_.on_binary({valid_utf8(shown), kind, file, std::move(triton)});
    } else if (has(std::array{".cubin", ".fatbin", ".whl"}, fs::path(shown).extension())) {
      throw Refusal(v1::INVALID_CUBIN, file.bytes().empty()
                                           ? "it is empty"
                                           : "it is damaged, or is not what its name says");
    } else if (is_other_archive(file.bytes())) {
      visitor_.on_other_archive(valid_utf8(shown));
    }
  }

  void visit_zip(const fs::path& file, const std::string& shown, int depth) {
    if (depth > kMaxNestingDepth) {
      throw Refusal(
          make_error(v1::LIMIT_EXCEEDED,
                     fmt::format("archives may be nested at most {} deep", kMaxNestingDepth), depth,
                     kMaxNestingDepth));
    }
    const Zip zip(file);
    for (const Zip::Member& member : zip.members()) {
      // Even an empty member takes time to visit, so each member counts as at least 4 KiB.
      unpacked_ += std::clamp<uint64_t>(member.bytes, 4 * kKiB, UINT64_MAX / 2);
      check_unpacked("the archive", unpacked_, max_unpacked_);
    }
    for (const Zip::Member& member : zip.members()) {
      const std::string path = shown + "/" + member.name;
      report_failure_of(path, [&] { visit_member(zip, member, path, depth); });
      if (unpacked_ > max_unpacked_) return;
    }
  }

  void visit_member(const Zip& zip, const Zip::Member& member, const std::string& shown,
                    int depth) {
    const fs::path name = member.name;
    if (is_tritons_ptx(name, [&](const fs::path& other) { return zip.find(other) != nullptr; }))
      return;
    const std::string start = zip.read(member, 4 * kKiB);
    if (!is_zip(start) && kind_of_binary(start) == v1::LinkInput::KIND_UNSPECIFIED &&
        !has(std::array{".ptx", ".cubin", ".fatbin"}, name.extension())) {
      if (is_other_archive(start)) visitor_.on_other_archive(valid_utf8(shown));
      return;
    }
    // The member's name could point outside the folder, so it is never used as a path.
    const ScopedPath scratch(make_private_folder());
    zip.extract(member, scratch.path() / "member");
    visit_content(scratch.path() / "member", shown, triton_files_beside(name, zip), depth);
  }

  void report_failure_of(const std::string& shown, const std::function<void()>& work) {
    try {
      work();
    } catch (const Refusal& refusal) {
      visitor_.on_failure(valid_utf8(shown), refusal.error());
    } catch (const std::system_error& problem) {
      visitor_.on_failure(valid_utf8(shown), make_error(v1::INVALID_CUBIN, problem.what()));
    }
  }

  const Visitor& visitor_;
  // The bytes unpacked so far from the outermost archive that is being read, and their limit.
  uint64_t unpacked_ = 0;
  uint64_t max_unpacked_ = 0;
};

}  // namespace

void walk(const fs::path& path, const Visitor& visitor) { Walker(visitor).visit_path(path); }

}  // namespace kiln::checking
