// kiln-nvjitlink-worker LIBRARY: the process in which nvJitLink runs, one link in each.
//   job:    the call, and the path, size and time of each file that it may find
//   output: the output, the paths that it examined, and those that it tried to open
#include <sys/stat.h>

#include <cstdio>
#include <map>
#include <mutex>
#include <set>

#include "common/nvjitlink/library.h"
#include "server/run/worker/define_libc.h"
#include "server/run/worker/protocol.h"
#include "server/run/worker/serve.h"

namespace kiln::worker {
namespace {

// A split compile has threads.
std::mutex files_mutex;
std::map<std::string, std::pair<uint64_t, uint64_t>> source_files;
std::set<std::string> examined;
std::set<std::string> opened;

// Before 13.1, ptxas records the size and time of each file that line information names.
int describe(const char* path, struct stat* status) {
  const std::lock_guard lock(files_mutex);
  examined.insert(path);
  const auto found = source_files.find(path);
  errno = ENOENT;
  if (found == source_files.end()) return -1;
  *status = {};
  status->st_mode = S_IFREG;
  status->st_size = static_cast<off_t>(found->second.first);
  status->st_mtime = static_cast<time_t>(found->second.second);
  return 0;
}

template <class Result>
Result refuse(const char* path, Result result) {
  const std::lock_guard lock(files_mutex);
  opened.insert(path);
  errno = EACCES;
  return result;
}

void run_job(const LinkLibrary& library, int socket) {
  std::optional<wire::Reader> job = wire::Reader::receive(socket);
  if (!job) return;
  const LinkCall call = read_link_call(*job);
  // Forgets what the library tried while it loaded.
  examined = opened = {};
  for (uint64_t left = job->number(); left > 0; --left) {
    const std::string path = job->text();
    source_files[path] = {job->number(), job->number()};
  }
  wire::Writer done;
  write_link_output(done.number(kDone), library.link(call));
  done.texts({examined.begin(), examined.end()}).texts({opened.begin(), opened.end()}).send(socket);
}

}  // namespace

KILN_DEFINE_LIBC(stat, int, (const char* path, struct stat* out), describe(path, out))
KILN_DEFINE_LIBC(__xstat, int, (int, const char* path, struct stat* out), describe(path, out))
KILN_DEFINE_LIBC(fopen, FILE*, (const char* path), refuse<FILE*>(path, nullptr))
KILN_DEFINE_LIBC(fopen64, FILE*, (const char* path), refuse<FILE*>(path, nullptr))
KILN_DEFINE_LIBC(open, int, (const char* path), refuse(path, -1))
KILN_DEFINE_LIBC(mkdir, int, (const char* path), refuse(path, -1))
KILN_DEFINE_LIBC(unlink, int, (const char* path), refuse(path, -1))

}  // namespace kiln::worker

int main(int argc, char** argv) {
  using namespace kiln;
  if (argc != 2) {
    std::fputs("kiln-nvjitlink-worker is started by kilnd\n", stderr);
    return 2;
  }
  worker::serve(
      [&](wire::Writer&) { return std::bind_front(worker::run_job, LinkLibrary(argv[1])); });
}
