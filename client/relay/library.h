// The relay's end of guest/drop_in/library_call.h: one of NVIDIA's libraries, whose work the daemon
// does itself.
#pragma once

#include "client/relay/interceptor.h"

namespace kiln::cli {

// A library that some process has loaded, as the daemon knows it. Thread-safe.
class DaemonBuild {
 public:
  using Adopt = std::string (Client::*)(const fs::path&, const CallOptions&);

  // `headers` are the first bytes that the process loaded from `library`. Throws std::runtime_error
  // if the file has been replaced since.
  DaemonBuild(fs::path library, std::string_view headers, Adopt adopt);

  // `send` makes a request for one target, with the daemon's id for this build. Throws
  // std::runtime_error if the daemon refuses the build.
  v1::TargetResult ask(Session& session,
                       const std::function<v1::CompileResponse(Client&, const std::string&)>& send);

 private:
  // Asks the daemon if it has not been asked yet, or `again`.
  std::string id(Client& client, const CallOptions& options, bool again);

  const fs::path library_;
  const Adopt adopt_;
  // Held while the daemon is asked.
  Mutex mutex_;
  std::string id_ KILN_GUARDED_BY(mutex_);
  std::string refusal_ KILN_GUARDED_BY(mutex_);
};

// `Installation` describes a library's files, and has its path as `library`.
template <class Installation>
class LibraryInterceptor : public Interceptor {
 public:
  explicit LibraryInterceptor(DaemonBuild::Adopt adopt) : adopt_(adopt) {}

  void serve(Call& call, const protocol::Message& request, int socket) final {
    protocol::Message reply;
    try {
      Library& library = library_at(request.text("library"), request.text("headers"));
      reply = answer(call, library.installation, library.build, request);
    } catch (const std::exception& problem) {
      call.fall_back(problem);
    }
    reply.send(socket);
  }

 private:
  struct Library {
    Library(const Installation& inspected, std::string_view headers, DaemonBuild::Adopt adopt)
        : installation(inspected), build(inspected.library, headers, adopt) {}

    const Installation installation;
    DaemonBuild build;
  };

  // These two throw the reason for a fall-back. A reply with no `output` also leaves the work to
  // the real library.
  virtual Installation inspect(const fs::path& library) = 0;
  virtual protocol::Message answer(Call& call, const Installation& installation, DaemonBuild& build,
                                   const protocol::Message& request) = 0;

  Library& library_at(const std::string& path, const std::string& headers) {
    const MutexLock lock(mutex_);
    if (const auto known = loaded_.find({path, headers}); known != loaded_.end())
      return known->second;
    return loaded_.try_emplace({path, headers}, inspect(path), headers, adopt_).first->second;
  }

  const DaemonBuild::Adopt adopt_;
  Mutex mutex_;
  // By the path and the headers that the drop-ins give.
  std::map<std::pair<std::string, std::string>, Library> loaded_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln::cli
