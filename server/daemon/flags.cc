#include "server/daemon/flags.h"

#include "common/config/loopback.h"
#include "common/config/resources.h"
#include "common/config/version.h"
#include "server/daemon/flag_table.h"

namespace kiln {
namespace {

void add_serving_flags(FlagTable& flags, Settings& settings) {
  flags
      .option("--listen", "ADDRESS", settings.listen,
              "Listen at unix:PATH or HOST:PORT. May be repeated (default: a socket that only your "
              "user can use).")
      ->delimiter(',');
  CLI::Option* socket_mode =
      add_parsed(flags.app(), "--socket-mode", "OCTAL", "660",
                 "The file mode of Unix sockets, which decides who may use them (default: 600).",
                 [&](const std::string& text) {
                   settings.socket_mode = static_cast<uint32_t>(
                       std::min<uint64_t>(parse_unsigned(text, 8).value_or(01000), 01000));
                   return settings.socket_mode <= 0777;
                 });
  flags.shown_by(socket_mode, [&settings] { return fmt::format("{:o}", settings.socket_mode); });
  flags.option("--metrics", "ADDRESS", settings.metrics,
               "Serve Prometheus metrics at IP:PORT/metrics.");
  flags
      .option("--log-format", "FORMAT", settings.log.format,
              "Log as text or as json (default: text).")
      ->check(CLI::IsMember({"text", "json"}));
  flags
      .option("--log-level", "LEVEL", settings.log.level,
              "Log at the level info, warn, error or off (default: info).")
      ->check(CLI::IsMember({"info", "warn", "error", "off"}));
  flags.option("--log-file", "FILE", settings.log.file,
               "Log to this file, with rotation, and not to standard error.");
  flags.time("--drain-timeout", settings.drain_timeout,
             "How long running calls may take after SIGTERM (default: 25s).");
  flags.time(
      "--idle-exit", settings.idle_exit,
      "Exit after this long with no call (default: never, or 30m with --detach and no --listen).");
  flags.flag("--detach", settings.detach, "Go into the background once the daemon is ready.");
}

void add_access_flags(FlagTable& flags, Settings& settings) {
  flags.option("--token-file", "FILE", settings.access.token_file,
               "Require a bearer token from this file, which has one token on each line. The word "
               "'admin' or 'writer' after a token gives it that role.");
  auto* certificate = flags.option("--tls-cert", "FILE", settings.tls.certificate,
                                   "Use TLS on TCP addresses, with this certificate chain in PEM.");
  certificate->needs(
      flags.option("--tls-key", "FILE", settings.tls.key, "The private key for --tls-cert.")
          ->needs(certificate));
  auto* client_ca = flags
                        .option("--tls-client-ca", "FILE", settings.tls.client_ca,
                                "Require client certificates that this CA has signed.")
                        ->needs(certificate);
  flags
      .option("--admin-subject", "NAME", settings.access.admin_subjects,
              "Give the admin role to client certificates with this common name.")
      ->delimiter(',')
      ->needs(client_ca);
  flags
      .option("--writer-subject", "NAME", settings.access.writer_subjects,
              "Give the writer role to client certificates with this common name.")
      ->delimiter(',')
      ->needs(client_ca);
  flags.flag("--allow-unauthenticated", settings.allow_unauthenticated,
             "Listen for other machines with no tokens or client certificates.");
  flags.flag("--allow-plaintext", settings.allow_plaintext,
             "Listen for other machines without TLS.");
}

void add_cache_flags(FlagTable& flags, CacheOptions& cache) {
  flags.option("--cache", "FILE", cache.file,
               "Keep the cache in this SQLite file (default: ~/.cache/kiln/cache.db).");
  flags.size("--cache-size", cache.file_bytes, "The size limit of the cache file (default: 4G).");
  flags.size("--memory-size", cache.memory_bytes,
             "The size limit of the entries that are also kept in memory (default: 256M).");
  flags
      .option("--read-only-cache", "FILE", cache.read_only_files,
              "Also serve the entries of this file from kiln cache export. May be repeated.")
      ->delimiter(',')
      ->check(CLI::ExistingFile);
  flags.flag(
      "--trust-caller-entries", cache.trust_caller_entries,
      "Let results that programs compiled themselves, as with Triton, pass through the shared "
      "tier, imports, read-only caches and recordings. Such results can hold host code.");
}

void add_shared_tier_flags(FlagTable& flags, SharedOptions& shared) {
  flags.url("--remote-cache", shared.url,
            "Share entries with other daemons through this store: redis://..., rediss://..., "
            "s3://BUCKET/PREFIX or file:///PATH.");
  flags.url("--remote-endpoint", shared.endpoint,
            "The URL of an S3 service other than AWS (default: AWS_ENDPOINT_URL).");
  flags.option("--remote-password-file", "FILE", shared.password_file,
               "Read Redis's password from this file, to keep it out of the URL.");
  flags.option("--remote-ca", "FILE", shared.ca_file,
               "The CA of the Redis or S3 server (default: the system's CAs).");
  auto* certificate =
      flags.option("--remote-cert-file", "FILE", shared.cert_file,
                   "Present this client certificate, in PEM, to a rediss:// server.");
  flags
      .option("--remote-key-file", "FILE", shared.key_file,
              "The private key for --remote-cert-file (default: the same file).")
      ->needs(certificate);
  flags.flag("--remote-instance-role", shared.use_instance_role,
             "Ask EC2's instance metadata service for S3 credentials, if there are no others.");
  flags.flag("--remote-allow-plaintext", shared.allow_plaintext,
             "Allow redis:// or an http:// endpoint on another machine, with no encryption.");
  flags.time(
      "--remote-timeout", shared.timeout,
      "How long one request waits for the shared tier before it goes on without it (default: 1s).");
  flags.time(
      "--remote-lease", shared.lease,
      "How long other daemons wait for the compile of a daemon that has died (default: 5s).");
  flags.time("--remote-max-age", shared.max_age,
             "Remove shared entries that have not been used for this long (default: the tier's "
             "recorded limit, or 30d).");
  flags.size(
      "--remote-size", shared.max_bytes,
      "The size limit of a shared folder or bucket (default: the tier's recorded limit, or 10G).");
}

void add_compile_flags(FlagTable& flags, Settings& settings) {
  ServiceOptions& service = settings.service;
  Limits& limits = service.limits;
  const Resources resources = available_resources();
  // A compile with CUB or CUTLASS takes about this much.
  constexpr uint64_t kMemoryPerWorker = 1024 * kMiB;
  service.workers = static_cast<uint32_t>(
      std::clamp<uint64_t>(resources.memory_bytes / kMemoryPerWorker, 1, resources.cpus));
  limits.worker_memory = std::min(limits.worker_memory, resources.memory_bytes / 4 * 3);
  const CLI::Range positive(1, INT32_MAX);

  flags
      .option("--nvrtc", "PATH", settings.nvrtc,
              "Compile with this NVRTC library, or the library in this folder. May be repeated, "
              "and requests get the first unless they choose (default: search for one).")
      ->delimiter(',');
  flags
      .option("--nvjitlink", "PATH", settings.nvjitlink,
              "Link with this nvJitLink, given as for --nvrtc (default: the library beside NVRTC, "
              "or search for one).")
      ->delimiter(',');
  flags
      .option("--nvfatbin", "PATH", settings.nvfatbin,
              "Pack fatbins with this nvFatbin, given and found as for --nvjitlink.")
      ->delimiter(',');
  flags
      .option("--workers", "N", service.workers,
              "How many compiles run at once (default: the cgroup's CPUs, but at most one for each "
              "GiB of memory).")
      ->check(CLI::Range(1, 1024));
  flags.size("--worker-memory", limits.worker_memory,
             "The memory for one compile, and also for all idle workers together (default: 8G, but "
             "at most 3/4 of the cgroup's memory).");
  limits.total_worker_memory = 0;
  flags.size("--total-worker-memory", limits.total_worker_memory,
             "The memory for all workers together (default: the cgroup's memory, less what the "
             "daemon needs).");
  flags.time("--worker-idle", limits.worker_idle_seconds,
             "End a worker that has had no work for this long (default: 30s).");
  flags.time("--compile-timeout", limits.compile_seconds,
             "The time limit of one compile (default: 10m).");
  flags.time("--trial-time", limits.trial_seconds,
             "The time for the extra compiles that check one result's warnings and suggested fixes "
             "(default: 20s).");
  flags.size("--pch-size", service.nvrtc.pch_bytes,
             "The size limit of precompiled headers on disk. 0 turns them off (default: 2G).");
  flags.size("--header-cache-size", service.header_cache_bytes,
             "The size limit of the callers' headers that are kept in memory (default: 32M).");
  flags.size("--max-source-size", limits.source_bytes,
             "The size limit of one source (default: 16M).");
  flags.size("--max-header-size", limits.header_bytes,
             "The size limit of all headers of one compile together (default: 128M).");
  flags
      .option("--max-headers", "N", limits.headers,
              "The most headers that one compile may read (default: 20000).")
      ->check(positive);
  flags.size("--max-entry-size", limits.entry_bytes,
             "The size limit of one result that a program compiled itself (default: 512M).");
  flags
      .option("--max-batch", "N", limits.batch,
              "The most items, variants, inputs or targets in one call (default: 10000).")
      ->check(positive);
  flags
      .option("--max-checks", "N", limits.checks,
              "The limit on targets x devices x launches in one request (default: 100000).")
      ->check(positive);
  flags
      .option("--max-queue", "N", limits.queue,
              "The most compiles of each priority that may wait for a worker (default: 1024).")
      ->check(CLI::Range(0, INT32_MAX));
  flags
      .option("--max-calls", "N", settings.calls,
              "The most calls in progress, apart from small hits from memory (default: 4096).")
      ->check(positive);
  flags.size("--max-message-size", settings.message_bytes,
             "The size limit of one request (default: 256M).");
  flags.time("--file-timeout", settings.file_timeout,
             "How long a caller may take to answer a question about its files, or to send or read "
             "a message (default: 20s).");
}

// Leaves room for the daemon's tiers and requests, and for workers to grow between two checks.
uint64_t memory_for_workers(const ServiceOptions& service) {
  const uint64_t all = available_resources().memory_bytes;
  const uint64_t daemon = service.cache.memory_bytes + service.header_cache_bytes + 128 * kMiB;
  return all - std::min(daemon + all / 8, all / 2);
}

// An address beyond loopback needs both authentication and TLS, unless a flag waives either.
void check_protected(const std::string& address, const Settings& settings) {
  const bool authenticated = !settings.access.token_file.empty() || !settings.tls.client_ca.empty();
  std::vector<std::string> needs;
  if (!authenticated && !settings.allow_unauthenticated) {
    needs.emplace_back(
        "authentication (give --token-file or --tls-client-ca, or else --allow-unauthenticated)");
  }
  if (settings.tls.certificate.empty() && !settings.allow_plaintext) {
    needs.emplace_back(
        "TLS (give --tls-cert and --tls-key, or else --allow-plaintext if you trust that network)");
  }
  if (needs.empty()) return;
  throw CLI::ValidationError("--listen", fmt::format("{} is beyond loopback, so it needs {}",
                                                     address, join(needs, " and ")));
}

void check_and_complete(Settings& settings) {
  uint64_t& for_workers = settings.service.limits.total_worker_memory;
  if (for_workers == 0) for_workers = memory_for_workers(settings.service);
  const SharedOptions& shared = settings.service.cache.shared;
  if (shared.lease < Seconds(0.1) || shared.lease > Seconds(60)) {
    throw CLI::ValidationError("--remote-lease", "must be from 100ms to 60s");
  }
  for (std::string& address : settings.listen) {
    if (const std::string path = socket_path_of(address); !path.empty()) {
      address = "unix:" + fs::absolute(path).lexically_normal().string();
    } else if (!contains(address, ":") ||
               parse_unsigned(address.substr(address.rfind(':') + 1)).value_or(65536) > 65535) {
      throw CLI::ValidationError("--listen",
                                 fmt::format("'{}' is not unix:PATH or HOST:PORT", address));
    } else if (!is_loopback_host(address.substr(0, address.rfind(':')))) {
      check_protected(address, settings);
    }
  }
  settings.per_user = settings.listen.empty();
  settings.access.socket_is_private = (settings.socket_mode & 077U) == 0;
  settings.service.worker_folder = helper_file("");
  for (fs::path& file : settings.service.cache.read_only_files) file = fs::absolute(file);
  if (!settings.log.file.empty()) settings.log.file = fs::absolute(settings.log.file);
}

}  // namespace

DescribeSettings parse_settings(int argc, char** argv, Settings& settings) {
  CLI::App app(
      "Kiln's daemon compiles, links and caches CUDA kernels, and checks their launches. Each flag "
      "can also be set by the variable in brackets. Write a SIZE as in 64M, and a TIME as in 10m.",
      "kilnd");
  use_plain_help(app);
  app.footer("kilnd --listen localhost:7878 --cache-size 20G");
  FlagTable flags(app);
  app.option_defaults()->group("Serving");
  add_serving_flags(flags, settings);
  app.option_defaults()->group("Access");
  add_access_flags(flags, settings);
  app.option_defaults()->group("Cache");
  add_cache_flags(flags, settings.service.cache);
  app.option_defaults()->group("Shared tier");
  add_shared_tier_flags(flags, settings.service.cache.shared);
  app.option_defaults()->group("Compiling and limits");
  add_compile_flags(flags, settings);
  for (CLI::Option* option : app.get_options()) {
    if (option == app.get_help_ptr()) continue;
    option->envname("KILN_" + upper(replace_all(option->get_lnames().at(0), "-", "_")));
  }
  // Only clients give this, so it has no variable and is not in the help.
  app.add_option("--client-digest", settings.client_digest)->group("");
  app.set_version_flag("--version", "kilnd " + std::string(version()), "Print Kiln's version.")
      ->group("Options");
  app.callback([&] {
    check_and_complete(settings);
    if (settings.detach && settings.per_user && app.count("--idle-exit") == 0)
      settings.idle_exit = std::chrono::minutes(30);
  });
  parse_or_exit(app, argc, argv);
  return flags.describer({argv + 1, argv + argc});
}

}  // namespace kiln
