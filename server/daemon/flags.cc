#include "server/daemon/flags.h"

#include "common/config/loopback.h"
#include "common/config/resources.h"
#include "common/config/version.h"
#include "server/daemon/flag_table.h"

namespace kiln {
namespace {

void add_serving_flags(FlagTable& flags, Settings& settings) {
  flags
      .option("--listen", settings.listen,
              "unix:PATH or HOST:PORT (default: a private per-user socket)")
      ->delimiter(',');
  CLI::Option* socket_mode =
      add_parsed(flags.app(), "--socket-mode", "OCTAL", "660", "Who may use a Unix socket (600)",
                 [&](const std::string& text) {
                   settings.socket_mode = static_cast<uint32_t>(
                       std::min<uint64_t>(parse_unsigned(text, 8).value_or(01000), 01000));
                   return settings.socket_mode <= 0777;
                 });
  flags.shown_by(socket_mode, [&settings] { return fmt::format("{:o}", settings.socket_mode); });
  flags.option("--metrics", settings.metrics, "Serve Prometheus metrics at HOST:PORT/metrics");
  flags.option("--log-format", settings.log.format, "How to log (text)")
      ->check(CLI::IsMember({"text", "json"}));
  flags.option("--log-level", settings.log.level, "What to log (info)")
      ->check(CLI::IsMember({"info", "warn", "error", "off"}));
  flags.option("--log-file", settings.log.file, "Log here, with rotation, and not to stderr");
  flags.time("--drain-timeout", settings.drain_timeout,
             "How long running calls get after SIGTERM (25s)");
  flags.time("--idle-exit", settings.idle_exit,
             "Exit after this long with no call (never; 30m if detached)");
  flags.flag("--detach", settings.detach, "Go into the background once ready");
}

void add_access_flags(FlagTable& flags, Settings& settings) {
  flags.option("--token-file", settings.access.token_file,
               "Bearer tokens, one a line; ' admin' or ' writer' after one gives that role");
  auto* certificate =
      flags.option("--tls-cert", settings.tls.certificate, "The PEM chain for TCP addresses");
  certificate->needs(
      flags.option("--tls-key", settings.tls.key, "Its private key")->needs(certificate));
  auto* client_ca = flags
                        .option("--tls-client-ca", settings.tls.client_ca,
                                "Require client certificates signed by this CA")
                        ->needs(certificate);
  flags
      .option("--admin-subject", settings.access.admin_subjects,
              "A client certificate's common name that has the admin role")
      ->delimiter(',')
      ->needs(client_ca);
  flags
      .option("--writer-subject", settings.access.writer_subjects,
              "A client certificate's common name that has the writer role")
      ->delimiter(',')
      ->needs(client_ca);
  flags.flag("--allow-unauthenticated", settings.allow_unauthenticated,
             "Listen beyond loopback with no tokens or client certificates");
  flags.flag("--allow-plaintext", settings.allow_plaintext, "Listen beyond loopback without TLS");
}

void add_cache_flags(FlagTable& flags, CacheOptions& cache) {
  flags.option("--cache", cache.file, "The SQLite file (~/.cache/kiln/cache.db)");
  flags.size("--cache-size", cache.file_bytes, "Its cap (4G)");
  flags.size("--memory-size", cache.memory_bytes, "The cap of the memory tier (256M)");
  flags.option("--read-only-cache", cache.read_only_files, "An export to serve from as well")
      ->delimiter(',')
      ->check(CLI::ExistingFile);
  flags.flag(
      "--trust-caller-entries", cache.trust_caller_entries,
      "Let what callers made cross the shared tier, imports, read-only caches and recordings");
  SharedOptions& shared = cache.shared;
  flags.url("--remote-cache", shared.url,
            "The fleet's tier: redis://..., rediss://..., s3://BUCKET/PREFIX or file:///...");
  flags.url("--remote-endpoint", shared.endpoint,
            "The URL of an S3 service other than AWS (AWS_ENDPOINT_URL)");
  flags.option("--remote-password-file", shared.password_file,
               "Redis's password, to keep it out of the URL");
  flags.option("--remote-ca", shared.ca_file, "The CA of a rediss:// or S3 server (the system's)");
  auto* certificate = flags.option("--remote-cert-file", shared.cert_file,
                                   "A client certificate for a rediss:// server, in PEM");
  flags.option("--remote-key-file", shared.key_file, "Its private key (in the same file)")
      ->needs(certificate);
  flags.flag("--remote-instance-role", shared.use_instance_role,
             "Ask EC2's instance metadata service for S3's credentials if there are no others");
  flags.flag("--remote-allow-plaintext", shared.allow_plaintext,
             "Use redis:// or an http:// endpoint beyond loopback, with no encryption");
  flags.time("--remote-timeout", shared.timeout,
             "How long the tier may take for one request before it is left alone (1s)");
  flags.time("--remote-lease", shared.lease,
             "How long a dead replica's compile is waited for (5s)");
  flags.time("--remote-max-age", shared.max_age,
             "Entries unread for this long are removed (the tier's own limit, or 30d)");
  flags.size("--remote-size", shared.max_bytes,
             "The cap of a file:// or s3:// tier (the tier's own limit, or 10G)");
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
      .option("--nvrtc", settings.nvrtc,
              "A libnvrtc or its folder; the first is the default (searched for)")
      ->delimiter(',');
  flags
      .option("--nvjitlink", settings.nvjitlink,
              "A libnvJitLink or its folder (the one installed with the NVRTC, or searched for)")
      ->delimiter(',');
  flags.option("--nvfatbin", settings.nvfatbin, "A libnvfatbin or its folder (likewise)")
      ->delimiter(',');
  flags
      .option("--workers", service.workers,
              "Compiles at once (the cgroup's CPUs, at most one a GiB)")
      ->check(CLI::Range(1, 1024));
  flags.size("--worker-memory", limits.worker_memory,
             "For one compile, and for all idle workers together (8G, or 3/4 of the cgroup's)");
  limits.total_worker_memory = 0;
  flags.size("--total-worker-memory", limits.total_worker_memory,
             "For all workers together (the cgroup's, less the daemon's own)");
  flags.time("--worker-idle", limits.worker_idle_seconds,
             "How long a worker waits for another compile before it ends (30s)");
  flags.time("--compile-timeout", limits.compile_seconds, "For one compile (10m)");
  flags.time("--trial-time", limits.trial_seconds,
             "For the further compiles that check one result's warning or fix (20s)");
  flags.size("--pch-size", service.nvrtc.pch_bytes,
             "The cap of precompiled headers on disk; 0 turns them off (2G)");
  flags.size("--header-cache-size", service.header_cache_bytes,
             "Callers' headers kept in memory (32M)");
  flags.size("--max-source-size", limits.source_bytes, "Of one source (16M)");
  flags.size("--max-header-size", limits.header_bytes, "Of all headers of one compile (128M)");
  flags.option("--max-headers", limits.headers, "Of one compile (20000)")->check(positive);
  flags.size("--max-entry-size", limits.entry_bytes, "Of one caller-made entry (512M)");
  flags
      .option("--max-batch", limits.batch, "Items, variants, inputs or targets in one call (10000)")
      ->check(positive);
  flags
      .option("--max-checks", limits.checks, "Targets x devices x launches in one request (100000)")
      ->check(positive);
  flags.option("--max-queue", limits.queue, "Waiting compiles of each priority (1024)")
      ->check(CLI::Range(0, INT32_MAX));
  flags.option("--max-calls", settings.calls, "Calls in progress, hits from memory aside (4096)")
      ->check(positive);
  flags.size("--max-message-size", settings.message_bytes, "Of one request (256M)");
  flags.time(
      "--file-timeout", settings.file_timeout,
      "How long a caller may take to answer about its files, or to send or read a message (20s)");
}

// The rest is for the daemon's tiers and requests, and for what workers grow between two checks.
uint64_t memory_for_workers(const ServiceOptions& service) {
  const uint64_t all = available_resources().memory_bytes;
  const uint64_t daemon = service.cache.memory_bytes + service.header_cache_bytes + 128 * kMiB;
  return all - std::min(daemon + all / 8, all / 2);
}

// An address beyond loopback needs both authentication and TLS, unless a flag waives one.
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
      "Compiles CUDA kernels with NVRTC, links and caches them, and checks their launches.",
      "kilnd");
  FlagTable flags(app);
  app.option_defaults()->group("Serving");
  add_serving_flags(flags, settings);
  app.option_defaults()->group("Access");
  add_access_flags(flags, settings);
  app.option_defaults()->group("Cache");
  add_cache_flags(flags, settings.service.cache);
  app.option_defaults()->group("Compiling and limits");
  add_compile_flags(flags, settings);
  for (CLI::Option* option : app.get_options()) {
    if (option == app.get_help_ptr()) continue;
    option->envname("KILN_" + upper(replace_all(option->get_lnames().at(0), "-", "_")));
  }
  // Only clients give this, so it has no variable and is not in the help.
  app.add_option("--client-digest", settings.client_digest)->group("");
  app.set_version_flag("--version", "kilnd " + std::string(version()))->group("Options");
  app.callback([&] {
    check_and_complete(settings);
    if (settings.detach && settings.per_user && app.count("--idle-exit") == 0)
      settings.idle_exit = std::chrono::minutes(30);
  });
  parse_or_exit(app, argc, argv);
  return flags.describer({argv + 1, argv + argc});
}

}  // namespace kiln
