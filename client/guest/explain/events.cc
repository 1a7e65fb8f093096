#include "client/guest/explain/events.h"

#include <fcntl.h>

#include <chrono>
#include <cstdlib>
#include <mutex>

#include "client/guest/explain/queries.h"
#include "client/guest/explain/protocol.h"
#include "common/base/fd.h"

namespace kiln::explaining {
namespace {

struct Events {
  std::string folder;
  std::mutex mutex;
  std::string last;
  unsigned count = 0;
};

// Never destroyed, since the driver may be called while the program exits.
Events& events() {
  static auto* const state = new Events;
  return *state;
}

std::string own_file(const std::string& name) { return std::to_string(::getpid()) + "." + name; }

// The kernel reads `bytes`, so that memory which is gone is an error and not a crash.
void write_bytes(const std::string& name, std::string_view bytes) {
  const std::string path = events().folder + "/" + name;
  const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  for (ssize_t written = 0; file && !bytes.empty(); bytes.remove_prefix(written)) {
    written = ::write(file.get(), bytes.data(), bytes.size());
    if (written <= 0) return;
  }
}

void write_event(const std::string& name, const std::string& fields) {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  // A whole number, since the program's locale may have another decimal point.
  write_bytes(own_file(name + ".json"),
              "{" + fields + number_field("pid", ::getpid()) +
                  "\"seconds\":" + std::to_string(now / std::chrono::microseconds(1)) + "e-6}");
}

// A repeat takes the file of the one before.
std::string name_for(const std::string& fields) {
  if (std::exchange(events().last, fields) != fields) ++events().count;
  return std::to_string(events().count % kFilesPerProcess);
}

}  // namespace

bool start_events() {
  const char* folder = std::getenv(kFolderVariable);
  if (folder != nullptr) events().folder = folder;
  return folder != nullptr;
}

void write_refusal(const std::string& fields) {
  const std::lock_guard lock(events().mutex);
  write_event(name_for(fields), fields);
}

void write_refused_load(const std::string& fields, std::string_view image) {
  const std::lock_guard lock(events().mutex);
  const std::string name = name_for(fields + std::to_string(image.size()));
  const std::string file = own_file(name + ".image");
  write_bytes(file, image);
  write_event(name, fields + object_field("load", text_field("image", file.c_str())));
}

void write_notice(const char* name, const std::string& fields) {
  const std::lock_guard lock(events().mutex);
  write_event(name, fields);
}

}  // namespace kiln::explaining
