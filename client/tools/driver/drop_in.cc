// Shares the files of the CUDA driver's JIT cache. libcuda looks a file up with fopen, and after a
// miss writes the file under the same name.
#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <map>

#include "client/guest/connection.h"
#include "client/guest/descriptors.h"
#include "client/guest/drop_in/dlsym.h"
#include "client/guest/drop_in/fork_safety.h"
#include "client/guest/drop_in/loaded_objects.h"
#include "common/base/path_text.h"

namespace kiln::dropin {
namespace {

constexpr const char* kDriverTool = "driver";
constexpr const char* kDriverLabel = "the CUDA driver";
// Entries whose keys lack this prefix may hold half a file.
constexpr const char* kKeyVersion = "2:";

using Time = std::chrono::steady_clock::time_point;

struct CacheFile {
  std::string path;
  // "X/Y/HASH".
  std::string name;
  // The first bytes of the driver's library, which tell its builds apart.
  std::string driver;
};

struct Pending {
  std::map<std::string, Time> missed_at;
  std::map<FILE*, CacheFile> being_written;
};

// Under lock_tables. Never destroyed, since the driver may close a file at exit.
Pending& pending() {
  static auto* const all = new Pending;
  return *all;
}

// While this is zero, fclose takes no lock.
std::atomic<int> open_for_writing = 0;

// The "X/Y/HASH" that the path ends in, or nothing.
std::string_view entry_name(std::string_view path) {
  const size_t hash = path.find_last_not_of("0123456789abcdef");
  const bool fits = hash != std::string_view::npos && hash >= 4 && hash + 1 < path.size() &&
                    path[hash] == '/' && path[hash - 2] == '/' && path[hash - 4] == '/';
  return fits ? path.substr(hash - 3) : "";
}

bool is_cache_folder(std::string_view folder) {
  const auto bare = [](std::string_view path) {
    return path.substr(0, path.find_last_not_of('/') + 1);
  };
  const char* chosen = std::getenv("CUDA_CACHE_PATH");
  return bare(folder).ends_with("/.nv/ComputeCache") ||
         (chosen != nullptr && bare(folder) == bare(chosen));
}

std::optional<CacheFile> cache_file(std::string_view path, const void* caller) {
  const std::string_view name = entry_name(path);
  if (name.empty() || !is_cache_folder(path.substr(0, path.size() - name.size())) ||
      !guest::is_served(kDriverTool)) {
    return std::nullopt;
  }
  const auto no_fork = hold_off_forks();
  const LoadedObject driver = object_at(caller);
  if (!base_name(driver.path).starts_with("libcuda.so")) return std::nullopt;
  return CacheFile{std::string(path), std::string(name), driver.headers()};
}

guest::Message request_for(const char* type, const CacheFile& file) {
  guest::Message request = guest::request(type, kDriverTool);
  request.add("name", file.name).add("key", kKeyVersion + file.driver + file.name);
  request.add("field_kind", "compiler").add("field_name", "the driver").add("field", file.driver);
  return request;
}

// Writes the file atomically, since another process may be reading it. Returns false on failure.
bool place(const std::string& path, std::string_view bytes) {
  std::string partial = path + ".XXXXXX";
  Fd file(::mkostemp(partial.data(), O_CLOEXEC));
  if (!file) return false;
  const bool is_placed = guest::write_fully(file.get(), bytes) && ::close(file.release()) == 0 &&
                         ::rename(partial.c_str(), path.c_str()) == 0;
  if (!is_placed) ::unlink(partial.c_str());
  return is_placed;
}

// The driver gives no sign of a failed compile, so this takes no lease, and a miss is counted only
// when it is stored. A hit counts once, since the driver may read a file often but compiles it
// once.
std::optional<std::string> fetch(const CacheFile& file) {
  std::optional<std::string> bytes;
  guest::with_relay(kDriverLabel, [&](int relay) {
    const guest::Message reply =
        request_for("get", file).add("probe", 1).add("counts_once", 1).ask(relay);
    if (reply.has("output")) {
      bytes = reply.text("output");
    } else {
      const auto lock = lock_tables();
      pending().missed_at[file.name] = std::chrono::steady_clock::now();
    }
  });
  return bytes;
}

void store(const CacheFile& file, const std::string& bytes) {
  int64_t microseconds = 0;
  if (const auto lock = lock_tables(); const auto miss = pending().missed_at.extract(file.name))
    microseconds =
        (std::chrono::steady_clock::now() - miss.mapped()) / std::chrono::microseconds(1);
  guest::with_relay(kDriverLabel, [&](int relay) {
    guest::Message request = request_for("put", file).add("microseconds", microseconds);
    request.add("output_name", "file").add("output", bytes).ask(relay);
  });
}

// Opens a nameless file that holds the bytes. Returns null on failure.
FILE* stream_in_memory(std::string_view bytes, const char* mode) {
  Fd memory(::memfd_create("driver-cache", MFD_CLOEXEC));
  const bool is_filled =
      memory && guest::write_fully(memory.get(), bytes) && ::lseek(memory.get(), 0, SEEK_SET) == 0;
  FILE* stream = is_filled ? ::fdopen(memory.get(), mode) : nullptr;
  if (stream != nullptr) memory.release();
  return stream;
}

// The driver reads a hit from memory, because CUDA_CACHE_MAXSIZE bounds only the files that the
// driver itself has written. Returns null if the real fopen must answer.
FILE* open_to_read(const CacheFile& file, const char* mode) {
  if (::access(file.path.c_str(), F_OK) == 0) return nullptr;
  const std::optional<std::string> bytes = fetch(file);
  return bytes ? stream_in_memory(*bytes, mode) : nullptr;
}

// The driver writes into memory, because another process may rewrite the file itself at any time.
// Returns null if the real fopen must answer, as when the driver has yet to make the folder.
FILE* open_to_write(const CacheFile& file, const char* mode) {
  if (::access(std::string(folder_of(file.path)).c_str(), W_OK) != 0) return nullptr;
  FILE* stream = stream_in_memory("", mode);
  if (stream == nullptr) return nullptr;
  const auto lock = lock_tables();
  pending().being_written[stream] = file;
  ++open_for_writing;
  return stream;
}

using Open = FILE*(const char*, const char*);

FILE* open_stream(Open* real, const char* path, const char* mode, const void* caller) {
  const int saved = errno;
  const std::optional<CacheFile> file = path == nullptr ? std::nullopt : cache_file(path, caller);
  FILE* stream = nullptr;
  if (file && mode[0] == 'r') stream = open_to_read(*file, mode);
  if (file && mode[0] == 'w') stream = open_to_write(*file, mode);
  errno = saved;
  return stream != nullptr ? stream : real(path, mode);
}

int close_stream(int (*real)(FILE*), FILE* stream) {
  if (open_for_writing == 0) return real(stream);
  auto lock = lock_tables();
  const auto written = pending().being_written.extract(stream);
  lock.unlock();
  if (!written) return real(stream);
  --open_for_writing;
  const bool is_whole = std::fflush(stream) == 0 && std::ferror(stream) == 0;
  const std::optional<std::string> bytes =
      is_whole ? guest::contents_of(::fileno(stream)) : std::nullopt;
  if (real(stream) != 0 || !bytes) return EOF;
  const bool is_placed = place(written.mapped().path, *bytes);
  if (!bytes->empty()) store(written.mapped(), *bytes);
  return is_placed ? 0 : EOF;
}

}  // namespace

[[gnu::visibility("default")]] FILE* hooked_fopen(const char*, const char*) asm("fopen");
[[gnu::visibility("default")]] FILE* hooked_fopen64(const char*, const char*) asm("fopen64");
[[gnu::visibility("default")]] int hooked_fclose(FILE*) asm("fclose");

FILE* hooked_fopen(const char* path, const char* mode) {
  static std::atomic<Open*> real;
  return open_stream(next_definition(real, "fopen"), path, mode, __builtin_return_address(0));
}

FILE* hooked_fopen64(const char* path, const char* mode) {
  static std::atomic<Open*> real;
  return open_stream(next_definition(real, "fopen64"), path, mode, __builtin_return_address(0));
}

int hooked_fclose(FILE* stream) {
  static std::atomic<int (*)(FILE*)> real;
  return close_stream(next_definition(real, "fclose"), stream);
}

}  // namespace kiln::dropin
