#include "client/relay/event_log.h"

#include <fcntl.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/util/delimited_message_util.h>

namespace kiln::cli {

namespace pb = google::protobuf;

EventLog::EventLog(const fs::path& path)
    : file_(::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) {
  if (!file_) throw_errno("cannot create " + path.string());
}

bool EventLog::add(const Event& event) const {
  if (!file_) return true;
  std::string bytes;
  {
    pb::io::StringOutputStream stream(&bytes);
    pb::util::SerializeDelimitedToZeroCopyStream(event, &stream);
  }
  // A single write is never mixed with another thread's.
  return ::write(file_.get(), bytes.data(), bytes.size()) == std::ssize(bytes);
}

void EventLog::for_each(const std::function<void(const Event&)>& visit) const {
  if (!file_) return;
  ::lseek(file_.get(), 0, SEEK_SET);
  pb::io::FileInputStream stream(file_.get());
  for (Event event; pb::util::ParseDelimitedFromZeroCopyStream(&event, &stream, nullptr);) {
    visit(event);
    event.Clear();
  }
}

}  // namespace kiln::cli
