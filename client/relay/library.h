// The relay's end of guest/drop_in/library_call.h. It serves calls of those NVIDIA libraries that
// the daemon runs itself, such as NVRTC.
#pragma once

#include "client/relay/interceptor.h"

namespace kiln::cli {

// One build of a library that a process has loaded, with the daemon's id for that build.
// Thread-safe.
class DaemonBuild {
 public:
  using Adopt = std::string (Client::*)(const fs::path&, const CallOptions&);

  // `headers` are the first bytes that the process loaded from `library`. Throws std::runtime_error
  // if the file has been replaced since.
  DaemonBuild(fs::path library, std::string_view headers, Adopt adopt);

  // Calls `send` with the daemon's id for this build, and returns the result. `send` must make a
  // request for exactly one target. Throws std::runtime_error if the daemon refuses the build.
  v1::TargetResult ask(Session& session,
                       const std::function<v1::CompileResponse(Client&, const std::string&)>& send);

 private:
  // Returns the daemon's id for this build. The id is cached, unless `again` is set.
  std::string id(Client& client, const CallOptions& options, bool again);

  const fs::path library_;
  const Adopt adopt_;
  // Held while the daemon is asked.
  Mutex mutex_;
  std::string id_ KILN_GUARDED_BY(mutex_);
  std::string refusal_ KILN_GUARDED_BY(mutex_);
};

// The base class of the Interceptor for such a library. `Installation` describes the library's
// files, and must have the library's path in a member named `library`.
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

  // If `inspect` or `answer` throws, the call falls back, with the exception as its reason. A reply
  // with no `output` also leaves the work to the real library.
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
  // Keyed by the library's path and its first bytes, as the drop-in sends them.
  std::map<std::pair<std::string, std::string>, Library> loaded_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln::cli
