// Calls a Kiln daemon. A Client is thread-safe, and should be kept: it holds the connection.
//
// What is wrong with a kernel comes in the response. A failure of the service is thrown as a
// ServiceError, and a target "native" on a machine with no such GPU as a Refusal.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "kiln/file_source.h"
#include "kiln/launch.h"

// Kiln's CMake package defines this as the kilnd that was installed with the library.
#ifndef KILN_INSTALLED_DAEMON
#define KILN_INSTALLED_DAEMON ""
#endif

namespace kiln {

// What is left empty is read from the variable named beside it.
struct ClientOptions {
  // KILN_SERVER: "unix:PATH" or "HOST:PORT". With neither, the per-user daemon, which is started
  // when it is needed and again if it dies.
  std::string server;
  // KILN_TOKEN, or the first token in KILN_TOKEN_FILE.
  std::string token;
  std::string token_file;
  // KILN_TLS_CA, KILN_TLS_CLIENT_CERT and KILN_TLS_CLIENT_KEY: PEM files. Any of them turns TLS
  // on, as does a server of the form "https://HOST:PORT".
  std::string tls_ca;
  std::string tls_client_cert;
  std::string tls_client_key;

  bool start_daemon = true;
  // The kilnd to start. With none there, the one beside this program, or else the one on PATH.
  std::string daemon = KILN_INSTALLED_DAEMON;  // NOLINT(readability-redundant-string-init)
  // A request that names no toolchain gets the NVRTC that this process's environment has, and not
  // the one where the per-user daemon happened to be started.
  bool own_nvrtc = false;

  // KILN_ALLOW_PLAINTEXT: call a server beyond loopback without TLS, which is otherwise refused.
  // Whoever is on that network can then read tokens and source, and send code that will be run.
  bool allow_plaintext = false;
};

struct CallOptions {
  // Folders whose files may be sent, besides the include folders and the source's own folder
  // and repository.
  std::vector<std::string> roots;
  std::optional<std::chrono::duration<double>> timeout;
  std::stop_token stop;
  // Answers for the caller's files in place of the disk.
  FileSource* files = nullptr;
};

// How a caller takes part in the leases of caller-made entries.
struct LeaseOptions {
  // How other callers are told of this one. Empty means this process's id and host.
  std::string holder;
  // Asked each second, from another thread. A few seconds of false end the lease, or the wait for
  // one. If it is empty, the caller is at work for as long as this process runs.
  std::function<bool()> is_at_work;
  // Called when the caller starts to wait for a lease's holder, and again if that holder stalls.
  std::function<void(const v1::EntryMessage::Waiting&)> on_wait;
};

class Client {
 public:
  // Does not connect yet.
  explicit Client(ClientOptions options = {});
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  ~Client();

  // Headers on disk are offered if the program has include folders, a working directory or an
  // absolute name. Targets and devices may be "native" or "native:N".
  v1::CompileResponse compile(const v1::CompileRequest& request, const CallOptions& options = {});
  // `on_result` is called on this thread, which also answers for the files: keep it short.
  void compile_batch(const v1::BatchRequest& request,
                     const std::function<void(v1::BatchResult)>& on_result,
                     const CallOptions& options = {});
  // Its programs' headers are offered as for `compile`.
  v1::CompileResponse link(const v1::LinkRequest& request, const CallOptions& options = {});
  v1::SelectResponse select(const v1::SelectRequest& request, const CallOptions& options = {});
  v1::ExplainResponse explain(const v1::CompileRequest& request, const CallOptions& options = {});

  // What a compiler made in a caller's process. Returns nothing for a miss.
  std::optional<v1::CallerEntry> find_entry(const v1::EntryKey& key,
                                            const CallOptions& options = {});
  // Waits for whoever is making it. On a miss it calls `make` while others wait, stores what that
  // gives, and returns nothing. So `make` must not wait for other callers. If `make` gives nothing,
  // the waiters all call their own `make` at once. If it throws, one of them takes its place.
  std::optional<v1::CallerEntry> find_or_make_entry(
      const v1::EntryKey& key, const std::function<std::optional<v1::CallerEntry>()>& make,
      const CallOptions& options = {}, const LeaseOptions& lease = {});
  // Needs the writer role. `recorded` is as in EntryRequest.
  void store_entry(const v1::EntryKey& key, const v1::CallerEntry& entry, bool recorded = false,
                   const CallOptions& options = {});
  // Says why a compile missed. Call it once the compile's entry has been stored.
  v1::ExplainMissResponse explain_miss(const v1::ExplainMissRequest& request,
                                       const CallOptions& options = {});
  // Adds to the daemon's statistics and metrics. It never starts a per-user daemon.
  void report_misses(const v1::ReportMissesRequest& request, const CallOptions& options = {});

  // Unless the caller is an admin, an id must be one that its own requests were answered with.
  v1::GetArtifactResponse get_artifact(const v1::GetArtifactRequest& request,
                                       const CallOptions& options = {});
  v1::ValidateResponse validate(v1::ValidateRequest request, const CallOptions& options = {});
  v1::ListToolchainsResponse list_toolchains(const CallOptions& options = {});
  // Of a fleet, this and the cache's calls go to one replica, which their `replica` names.
  v1::Stats stats(const CallOptions& options = {});
  // Of each replica that answers, or of the one daemon.
  std::vector<v1::Stats> fleet_stats(const CallOptions& options = {});
  // Asks gRPC's health service, which needs no token.
  bool is_serving(const CallOptions& options = {});

  // The id by which requests name the NVRTC at `path`. The per-user daemon is made to load it;
  // a shared one must have that build already.
  std::string use_nvrtc(const std::filesystem::path& path, const CallOptions& options = {});
  // The same, for a LinkRequest's `linker`.
  std::string use_nvjitlink(const std::filesystem::path& path, const CallOptions& options = {});

  // These need the admin role.
  v1::ListCacheResponse list_cache(const v1::ListCacheRequest& request,
                                   const CallOptions& options = {});
  v1::ShowCacheEntryResponse show_cache_entry(const v1::ShowCacheEntryRequest& request,
                                              const CallOptions& options = {});
  // Sets one replica's counts to zero, and returns its statistics as they were.
  v1::Stats zero_stats(const CallOptions& options = {});
  v1::CacheReport prune_cache(const v1::PruneCacheRequest& request,
                              const CallOptions& options = {});
  v1::CacheReport verify_cache(const CallOptions& options = {});
  void export_cache(const std::filesystem::path& file, const CallOptions& options = {});
  v1::CacheReport import_cache(const std::filesystem::path& file, const CallOptions& options = {});
  void shutdown(const CallOptions& options = {});

  bool is_per_user() const;

  // An implementation detail.
  class Connection;

 private:
  std::unique_ptr<Connection> connection_;
};

// A program whose quoted includes are beside the file. Throws std::system_error, or a Refusal for
// a file that is too large.
v1::Program program_from_file(const std::filesystem::path& path);

// A source, or a binary of any kind that can be linked. Throws as program_from_file does.
v1::LinkInput link_input_from_file(const std::filesystem::path& path);

// Throws the result's error, or that of its first refused launch, as a Refusal.
const v1::Artifact& artifact_or_throw(const v1::TargetResult& result);

// A GPU of this machine, with the limits that its driver reports. Throws a Refusal.
v1::Device native_device(int ordinal = 0);

}  // namespace kiln
