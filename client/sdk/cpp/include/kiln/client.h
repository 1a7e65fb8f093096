// The C++ client of a Kiln daemon. A Client is thread-safe. Reuse a Client for many calls, since it
// holds the connection.
//
// A problem with a kernel, such as a compile error or a launch that does not fit, is returned in
// the response. A call throws a ServiceError if the service fails or the request is malformed. It
// throws a Refusal if the request names the target "native" and this machine has no such GPU.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "kiln/file_source.h"
#include "kiln/launch.h"

// Kiln's CMake package defines this macro as the path of the kilnd that was installed with the
// library.
#ifndef KILN_INSTALLED_DAEMON
#define KILN_INSTALLED_DAEMON ""
#endif

namespace kiln {

// Says which daemon to call, and how. If a field is left empty, its value is read from the
// environment variable that its comment names.
struct ClientOptions {
  // KILN_SERVER: the daemon's address, as "unix:PATH" or "HOST:PORT". If neither the field nor the
  // variable is set, the client uses the per-user daemon. The client starts that daemon when it is
  // needed, and restarts it if it dies.
  std::string server;
  // KILN_TOKEN and KILN_TOKEN_FILE: the access token, or a file whose first token is used.
  std::string token;
  std::string token_file;
  // KILN_TLS_CA, KILN_TLS_CLIENT_CERT and KILN_TLS_CLIENT_KEY: the paths of PEM files. The client
  // certificate and its key must be given together. A CA or a client certificate turns TLS on, as
  // does a server of the form "https://HOST:PORT".
  std::string tls_ca;
  std::string tls_client_cert;
  std::string tls_client_key;

  // If false, the client never starts the per-user daemon, and calls fail unless it is running.
  bool start_daemon = true;
  // The path of the kilnd to start. If no executable is at this path, the client uses the kilnd in
  // this program's folder, or else the kilnd on PATH.
  std::string daemon = KILN_INSTALLED_DAEMON;  // NOLINT(readability-redundant-string-init)
  // If true, a request that names no toolchain is compiled with the NVRTC of this process's
  // environment, and not with the NVRTC of the environment in which the per-user daemon was
  // started. This has no effect on other daemons.
  bool own_nvrtc = false;

  // KILN_ALLOW_PLAINTEXT: allows calls without TLS to a server at an address other than loopback,
  // which are otherwise refused. Anyone on that network can then read tokens and source, and can
  // send code that this program will run.
  bool allow_plaintext = false;
};

struct CallOptions {
  // Further folders whose files the client may send to the daemon. The include folders, the
  // source's folder and the source's repository are always allowed.
  std::vector<std::string> roots;
  std::optional<std::chrono::duration<double>> timeout;
  // Requesting a stop cancels the call.
  std::stop_token stop;
  // If set, this object answers the daemon's questions about files, and the disk is not read. It is
  // not owned, and must outlive the call.
  FileSource* files = nullptr;
};

// Options for `find_or_make_entry`. A lease is the right to make a missing entry: while the lease's
// holder compiles, other callers who want that entry wait.
struct LeaseOptions {
  // Describes this caller to the callers who wait for its lease. If empty, this process's id and
  // host name are used.
  std::string holder;
  // Returns whether the caller is still making progress. It is called each second, on another
  // thread. If it returns false for a few seconds, the caller loses its lease, or its place among
  // the waiting callers. If it is empty, the caller counts as active for as long as this process
  // runs.
  std::function<bool()> is_at_work;
  // Called when the caller starts to wait for a lease's holder, and again if that holder stalls.
  std::function<void(const v1::EntryMessage::Waiting&)> on_wait;
};

class Client {
 public:
  // Does not connect: the first call does. Throws a ServiceError if the options cannot be used, as
  // when a token file cannot be read or the server needs TLS.
  explicit Client(ClientOptions options = {});
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  ~Client();

  // Compiles the program for each target, or returns the cached results. The daemon may read
  // headers from this machine's disk if the program has include folders, a working directory or an
  // absolute name. A target or a device may be "native" or "native:N", which means a GPU of this
  // machine.
  v1::CompileResponse compile(const v1::CompileRequest& request, const CallOptions& options = {});
  // Compiles the items of a batch, and calls `on_result` for each item as it finishes. `on_result`
  // should return quickly: it runs on the calling thread, which also answers the daemon's questions
  // about files.
  void compile_batch(const v1::BatchRequest& request,
                     const std::function<void(v1::BatchResult)>& on_result,
                     const CallOptions& options = {});
  // Compiles the sources among the inputs, and links all the inputs with nvJitLink. The sources'
  // headers are read as in `compile`.
  v1::CompileResponse link(const v1::LinkRequest& request, const CallOptions& options = {});
  // For each target, finds the first variant that compiles and whose launches all fit.
  v1::SelectResponse select(const v1::SelectRequest& request, const CallOptions& options = {});
  // Returns the cache key and the effective options of a compile. It never compiles.
  v1::ExplainResponse explain(const v1::CompileRequest& request, const CallOptions& options = {});

  // Looks up a caller-made entry, which is the result of a compiler that runs on the caller's side,
  // such as Triton. Returns nullopt on a miss.
  std::optional<v1::CallerEntry> find_entry(const v1::EntryKey& key,
                                            const CallOptions& options = {});
  // Returns the entry if it is cached. If another caller is making the entry, waits for that caller
  // first.
  //
  // On a miss, calls `make`, stores the entry that `make` returns, and returns nullopt. Other
  // callers who want the entry wait while `make` runs, so `make` must not wait for them. If `make`
  // returns nullopt, all the waiting callers run their own `make` at once. If `make` throws, the
  // exception propagates, and one waiting caller takes over the lease.
  std::optional<v1::CallerEntry> find_or_make_entry(
      const v1::EntryKey& key, const std::function<std::optional<v1::CallerEntry>()>& make,
      const CallOptions& options = {}, const LeaseOptions& lease = {});
  // Stores a caller-made entry, which needs the writer role. Set `recorded` if the entry comes from
  // a recording. The daemon must then also have --trust-caller-entries.
  void store_entry(const v1::EntryKey& key, const v1::CallerEntry& entry, bool recorded = false,
                   const CallOptions& options = {});
  // Says why a compile missed. Call it once the compile's entry has been stored.
  v1::ExplainMissResponse explain_miss(const v1::ExplainMissRequest& request,
                                       const CallOptions& options = {});
  // Adds this caller's misses and fall-backs to the daemon's statistics and metrics. If the
  // per-user daemon is not running, throws a ServiceError and does not start the daemon.
  void report_misses(const v1::ReportMissesRequest& request, const CallOptions& options = {});

  // Returns a cached artifact by its id. Unless the caller is an admin, the id must come from a
  // response to one of the caller's own requests. Any other id gives the error NOT_CACHED.
  v1::GetArtifactResponse get_artifact(const v1::GetArtifactRequest& request,
                                       const CallOptions& options = {});
  // Checks launches of a cached artifact, or of a cubin that was made elsewhere. An artifact's id
  // is restricted as in `get_artifact`.
  v1::ValidateResponse validate(v1::ValidateRequest request, const CallOptions& options = {});
  v1::ListToolchainsResponse list_toolchains(const CallOptions& options = {});
  // Returns the daemon's statistics. In a fleet, this call and the `*_cache` calls below reach only
  // one replica, which the response's `replica` field names.
  v1::Stats stats(const CallOptions& options = {});
  // Returns the statistics of each replica that answers. For a single daemon, the result has one
  // element.
  std::vector<v1::Stats> fleet_stats(const CallOptions& options = {});
  // Returns whether gRPC's health service reports that the daemon is serving. This needs no token.
  bool is_serving(const CallOptions& options = {});

  // Returns the toolchain id by which requests can name the NVRTC library at `path`. The per-user
  // daemon is told to load the library, whereas a shared daemon must already have the same build.
  // Throws a Refusal if `path` is not a usable NVRTC.
  std::string use_nvrtc(const std::filesystem::path& path, const CallOptions& options = {});
  // Like `use_nvrtc`, but for nvJitLink. Put the returned id in a LinkRequest's `linker`.
  std::string use_nvjitlink(const std::filesystem::path& path, const CallOptions& options = {});

  // The calls from here to `shutdown` need the admin role.
  //
  // Returns one page of entries. Call it again with `after_id` until a page is empty.
  v1::ListCacheResponse list_cache(const v1::ListCacheRequest& request,
                                   const CallOptions& options = {});
  v1::ShowCacheEntryResponse show_cache_entry(const v1::ShowCacheEntryRequest& request,
                                              const CallOptions& options = {});
  // Sets the daemon's counts to zero, and returns its statistics from before the reset. In a fleet,
  // this resets only one replica.
  v1::Stats zero_stats(const CallOptions& options = {});
  v1::CacheReport prune_cache(const v1::PruneCacheRequest& request,
                              const CallOptions& options = {});
  // Checks every entry, and removes the damaged entries.
  v1::CacheReport verify_cache(const CallOptions& options = {});
  void export_cache(const std::filesystem::path& file, const CallOptions& options = {});
  v1::CacheReport import_cache(const std::filesystem::path& file, const CallOptions& options = {});
  // Tells the daemon to finish its running requests and then exit.
  void shutdown(const CallOptions& options = {});

  // Returns whether this client uses the per-user daemon, because no server was named.
  bool is_per_user() const;

  // This class is an implementation detail.
  class Connection;

 private:
  std::unique_ptr<Connection> connection_;
};

// Reads a source file into a program, whose quoted includes are looked for in the file's folder.
// Throws std::system_error if the file cannot be read, or a Refusal if it is too large.
v1::Program program_from_file(const std::filesystem::path& path);

// Reads an input for `link`: a source file, or any kind of binary that can be linked. Throws as
// program_from_file does.
v1::LinkInput link_input_from_file(const std::filesystem::path& path);

// Returns a reference to the artifact in `result`. Throws a Refusal if the result has an error, or
// if any of its launches was refused. The Refusal holds the first such error.
const v1::Artifact& artifact_or_throw(const v1::TargetResult& result);

// Returns a GPU of this machine, with the limits that its driver reports. Throws a Refusal if there
// is no driver or no such GPU.
v1::Device native_device(int ordinal = 0);

}  // namespace kiln
