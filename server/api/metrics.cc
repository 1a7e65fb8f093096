#include "server/api/metrics.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include "common/base/text.h"
#include "server/support/log.h"

namespace kiln {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;

struct Sample {
  template <class Number>
  Sample(Number number, std::vector<ClientMetric::Label> names = {})
      : value(static_cast<double>(number)), labels(std::move(names)) {}

  double value;
  std::vector<ClientMetric::Label> labels;
};

// By Prometheus's convention, the name of a counter ends in _total.
MetricFamily family(const std::string& name, const std::string& help,
                    const std::vector<Sample>& samples) {
  MetricFamily made{"kiln_" + name, help,
                    name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge};
  for (const Sample& sample : samples) {
    ClientMetric& metric = made.metric.emplace_back();
    metric.label = sample.labels;
    metric.counter.value = metric.gauge.value = sample.value;
  }
  return made;
}

MetricFamily histogram(const std::string& name, const std::string& help,
                       const std::vector<const Timings*>& parts) {
  MetricFamily made{"kiln_" + name, help, MetricType::Histogram};
  ClientMetric::Histogram& data = made.metric.emplace_back().histogram;
  for (const Timings* timings : parts) data.sample_sum += timings->total_seconds;
  for (size_t i = 0; i <= Timings::kBounds.size(); ++i) {
    for (const Timings* timings : parts) data.sample_count += timings->buckets[i];
    data.bucket.push_back({data.sample_count, i < Timings::kBounds.size()
                                                  ? Timings::kBounds[i]
                                                  : std::numeric_limits<double>::infinity()});
  }
  return made;
}

class Collector : public prometheus::Collectable {
 public:
  Collector(Service& service, Calls& calls) : service_(service), calls_(calls) {}

  std::vector<MetricFamily> Collect() const override {
    // Prometheus adds up restarts and replicas itself, and takes a counter that drops for a
    // restart.
    const v1::Stats stats = service_.process_stats();
    std::vector<const Timings*> compile_times;
    for (const auto& [tool, counters] : service_.tools().counters())
      compile_times.push_back(&counters->compile_time);
    std::vector<Sample> requests;
    for (const auto& [kind, count] : calls_.outcomes()) {
      requests.push_back({count, {{"method", std::string(kind.first)}, {"outcome", kind.second}}});
    }
    std::vector<Sample> tool_compiles;
    std::vector<Sample> tool_hits;
    std::vector<Sample> tool_misses;
    std::vector<Sample> tool_fall_backs;
    for (const auto& [tool, counts] : stats.tools()) {
      tool_compiles.push_back({counts.compiles(), {{"tool", tool}, {"result", "ok"}}});
      tool_compiles.push_back({counts.failed_compiles(), {{"tool", tool}, {"result", "failed"}}});
      tool_hits.push_back({counts.hits(), {{"tool", tool}}});
      for (const auto& [reason, count] : counts.misses())
        tool_misses.push_back({count, {{"tool", tool}, {"reason", reason}}});
      for (const auto& [reason, count] : counts.fall_backs())
        tool_fall_backs.push_back({count, {{"tool", tool}, {"reason", reason}}});
    }
    const auto with = [](const char* label, const char* value, uint64_t count) {
      return Sample(count, {{label, value}});
    };
    return {
        family("requests_total", "Calls, by method and outcome", requests),
        family(
            "hits_total", "Results that needed no compile, by tier",
            {with("tier", "memory", stats.memory_hits()), with("tier", "disk", stats.disk_hits()),
             with("tier", "remote", stats.remote_hits()), with("tier", "joined", stats.joined())}),
        family("compiles_total", "Compiles for requests, by all tools",
               {with("result", "ok", stats.compiles()),
                with("result", "failed", stats.failed_compiles())}),
        family("tool_compiles_total", "Runs of each tool", tool_compiles),
        family("tool_hits_total", "Results of each tool that needed no run", tool_hits),
        family("tool_misses_total", "Misses that callers have reported, by reason", tool_misses),
        family("tool_fall_backs_total", "Compiles that callers ran without Kiln, by reason",
               tool_fall_backs),
        histogram("compile_seconds", "Time in the compiler", compile_times),
        histogram("queue_seconds", "Time waiting for a worker", {&service_.counters().queue_time}),
        family("compile_seconds_saved_total", "What the hits took when they were compiled",
               {stats.saved_seconds()}),
        family("cache_bytes", "Bytes held, by tier",
               {with("tier", "memory", stats.memory_bytes()),
                with("tier", "disk", stats.cache_bytes()), with("tier", "pch", stats.pch_bytes())}),
        family("cache_entries", "Entries on disk", {stats.cache_entries()}),
        family("evictions_total", "Entries removed to stay under the cap", {stats.evictions()}),
        family("damaged_entries_total", "Entries that failed their checksum",
               {stats.damaged_entries()}),
        family("remote_errors_total", "Failed operations on the shared tier",
               {stats.remote_errors()}),
        family("uploads_pending", "Entries on their way to the shared tier",
               {stats.pending_uploads()}),
        family("workers", "Compiles that may run at once", {stats.workers()}),
        family("compiles_running", "Compiles in progress", {stats.running()}),
        family("compiles_queued", "Compiles waiting for a worker", {stats.queued()}),
        family("worker_restarts_total", "Workers that died or were killed",
               {stats.worker_restarts()}),
        family("header_bytes_received_total", "Bytes of headers sent by callers",
               {stats.header_bytes_received()}),
        family("pch_builds_total", "Precompiled headers built", {stats.pch_builds()}),
        family("pch_uses_total", "Compiles that used one", {stats.pch_uses()}),
        family("trials_total", "Compiles that checked a warning or a fix", {stats.trials()}),
    };
  }

 private:
  Service& service_;
  Calls& calls_;
};

}  // namespace

struct MetricsServer::State {
  std::shared_ptr<prometheus::Collectable> collector;
  prometheus::Exposer exposer;
};

MetricsServer::MetricsServer(const std::string& address, Service& service, Calls& calls) {
  // CivetWeb takes numbers only.
  const std::string numeric = replace_all(address, "localhost:", "127.0.0.1:");
  try {
    state_.reset(
        new State{std::make_shared<Collector>(service, calls), prometheus::Exposer(numeric, 1)});
  } catch (const std::exception&) {
    throw std::runtime_error("cannot serve metrics on " + address +
                             ": it is in use, or not IP:PORT");
  }
  state_->exposer.RegisterCollectable(state_->collector);
  log::info("serving metrics",
            {{"port", std::to_string(state_->exposer.GetListeningPorts().at(0)), true}});
}

MetricsServer::~MetricsServer() = default;

}  // namespace kiln
