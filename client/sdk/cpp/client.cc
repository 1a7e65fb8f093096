#include "kiln/client.h"

#include <grpcpp/generic/generic_stub.h>

#include <future>

#include "client/sdk/cpp/connection.h"
#include "client/sdk/cpp/driver.h"
#include "client/sdk/cpp/fleet.h"
#include "client/sdk/cpp/native.h"
#include "client/sdk/cpp/roots.h"
#include "common/base/text.h"
#include "common/binary/kinds.h"
#include "common/config/cuda_libraries.h"
#include "common/config/input_limits.h"
#include "common/ipc/spin_wait.h"
#include "common/nvrtc/installation.h"

namespace kiln {
namespace {

using Stub = v1::Kiln::Stub;
using Connection = Client::Connection;
using OnMessage = std::function<void(v1::ServerMessage&)>;

template <class Request, class Response>
using Method = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

// Makes a call with one reply. If the reply has a `replica` field, sets it to the replica that
// answered.
template <class Request, class Response>
Response unary(Connection& connection, Method<Request, Response> method, const Request& request,
               const CallOptions& options) {
  Response response;
  constexpr bool kOfReplica = requires { response.replica(); };
  constexpr bool kIsWork = std::is_same_v<Response, v1::CompileResponse>;
  const auto replica =
      connection.call(kIsWork ? Connection::Route::kWork : Connection::Route::kOne, options,
                      [&](const auto& link, grpc::ClientContext& context) {
                        return (*link.stub.*method)(&context, request, &response);
                      });
  if constexpr (kOfReplica) {
    if (replica) response.set_replica(*replica);
  }
  return response;
}

// Asks each replica in turn, since perhaps only the replica that made an artifact has it, or knows
// that this caller asked for it.
template <class Request, class Response>
Response ask_replicas_for_artifact(Connection& connection, Method<Request, Response> method,
                                   const Request& request, const CallOptions& options) {
  Response response;
  const auto ask = [&](const auto& link, grpc::ClientContext& context) {
    return (*link.stub.*method)(&context, request, &response);
  };
  connection.call_replicas(Connection::Route::kLookUp, options, ask,
                           [&](const auto&) { return response.error().code() != v1::NOT_CACHED; });
  return response;
}

// Makes a Compile call that only looks in the cache, and so returns quickly. Runs `meanwhile`,
// which must not throw, while the call is in flight.
v1::CompileResponse look_up(Connection& connection, const v1::CompileRequest& request,
                            const CallOptions& options, const std::function<void()>& meanwhile) {
  v1::CompileResponse response;
  connection.call(Connection::Route::kLookUp, options,
                  [&](const auto& link, grpc::ClientContext& context) {
                    grpc::CompletionQueue queue;
                    grpc::Status status;
                    const auto call = link.stub->AsyncCompile(&context, request, &queue);
                    call->Finish(&response, &status, &status);
                    meanwhile();
                    void* tag = nullptr;
                    bool ok = false;
                    const auto answered = [&] {
                      return queue.AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC)) ==
                             grpc::CompletionQueue::GOT_EVENT;
                    };
                    if (!spin_until(std::chrono::milliseconds(3), answered)) queue.Next(&tag, &ok);
                    return status;
                  });
  return response;
}

LocalFiles disk_under(std::vector<fs::path> roots, const CallOptions& options) {
  roots.insert(roots.end(), options.roots.begin(), options.roots.end());
  std::sort(roots.begin(), roots.end());
  roots.erase(std::unique(roots.begin(), roots.end()), roots.end());
  return {roots, user_digests()};
}

bool is_hit(const v1::CompileResponse& response) {
  return response.results_size() == 1 &&
         has(std::array{v1::MEMORY, v1::DISK, v1::REMOTE}, response.results(0).origin());
}

// Gets a hit in one round trip by offering the files of earlier programs. Returns nothing if the
// request missed or the files have changed.
std::optional<v1::CompileResponse> try_likely_files(Connection& connection,
                                                    v1::CompileRequest& request,
                                                    const std::vector<fs::path>& roots,
                                                    const CallOptions& options) {
  if (options.files != nullptr || request.targets_size() + request.target_devices_size() > 1)
    return std::nullopt;
  std::optional<v1::OfferedFiles> likely = connection.likely_files().find(request.program());
  if (!likely) return std::nullopt;
  *request.mutable_offered_files() = std::move(*likely);
  // The disk is read while the daemon works, and the reply counts only if nothing has changed.
  LocalFiles disk = disk_under(roots, options);
  v1::FileAnswer now;
  v1::CompileResponse response = look_up(
      connection, request, options, [&] { now = disk.answer(request.offered_files().query()); });
  v1::OfferedFiles offered = std::move(*request.mutable_offered_files());
  request.clear_offered_files();
  if (now.SerializeAsString() != offered.answer().SerializeAsString()) {
    *offered.mutable_answer() = std::move(now);
    connection.likely_files().remember(request.program(), offered);
    return std::nullopt;
  }
  if (response.results().empty() || response.results(0).error().code() == v1::NOT_CACHED)
    return std::nullopt;
  return response;
}

// Sends a request, and answers the daemon's questions about files until the daemon has replied.
// `first` is read again at each attempt, so `before_attempt` may change it.
void with_files(Connection& connection, const v1::ClientMessage& first, std::vector<fs::path> roots,
                const CallOptions& options, const OnMessage& on_message,
                const std::function<void()>& before_attempt = {}) {
  LocalFiles disk = disk_under(std::move(roots), options);
  FileSource& files = options.files ? *options.files : disk;
  const auto route = first.has_explain() ? Connection::Route::kLookUp : Connection::Route::kWork;
  connection.call(route, options, [&](const auto& link, grpc::ClientContext& context) {
    if (before_attempt) before_attempt();
    const auto stream = link.stub->WithFiles(&context);
    return run_stream(*stream, context, [&] {
      stream->Write(first);
      v1::OfferedFiles told;
      for (v1::ServerMessage message; stream->Read(&message);) {
        if (!message.has_files()) {
          if (is_hit(message.compile()))
            connection.likely_files().remember(first.compile().program(), told);
          on_message(message);
          continue;
        }
        v1::ClientMessage answer;
        *answer.mutable_files() = files.answer(message.files());
        stream->Write(answer);
        if (!first.has_compile() || message.files().want_content()) continue;
        told.mutable_query()->MergeFrom(message.files());
        told.mutable_answer()->MergeFrom(answer.files());
      }
    });
  });
  user_digests().save();
}

// Like with_files, for the calls that have one reply.
v1::ServerMessage ask_with_files(Connection& connection, const v1::ClientMessage& first,
                                 std::vector<fs::path> roots, const CallOptions& options) {
  v1::ServerMessage reply;
  with_files(connection, first, std::move(roots), options,
             [&](v1::ServerMessage& message) { reply.Swap(&message); });
  return reply;
}

// `inspect` returns the library's path and the id of its build.
template <class Inspect>
std::string use_library(Connection& connection, const CudaLibrary& kind, const Inspect& inspect,
                        const CallOptions& options) {
  v1::AdoptToolchainRequest request;
  try {
    const auto build = inspect();
    if (!connection.is_per_user()) return build.id;
    request.set_library(build.library.string());
    request.set_tool(kind.tool);
  } catch (const std::runtime_error& problem) {
    throw Refusal(v1::UNKNOWN_TOOLCHAIN, problem.what());
  }
  return unary(connection, &Stub::AdoptToolchain, request, options).id();
}

NativeTargets prepare(v1::CompileRequest& request, std::vector<fs::path>& roots) {
  if (request.has_program()) anchor_program(*request.mutable_program(), request.strict(), roots);
  return NativeTargets(request);
}

v1::Program program_named(const fs::path& path, std::string source) {
  v1::Program program;
  program.set_source_data(std::move(source));
  program.set_name(valid_utf8(path.native()));
  program.set_working_directory(valid_utf8(fs::current_path().native()));
  return program;
}

}  // namespace

Client::Client(ClientOptions options)
    : connection_(std::make_unique<Connection>(std::move(options))) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

bool Client::is_per_user() const { return connection_->is_per_user(); }

v1::CompileResponse Client::compile(const v1::CompileRequest& request, const CallOptions& options) {
  const bool files =
      options.files != nullptr || !options.roots.empty() || uses_files(request.program());
  if (!files && !NativeTargets::in(request))
    return unary(*connection_, &Stub::Compile, request, options);
  v1::ClientMessage first;
  std::vector<fs::path> roots;
  const NativeTargets native = prepare(*first.mutable_compile() = request, roots);
  std::optional<v1::CompileResponse> response =
      files ? try_likely_files(*connection_, *first.mutable_compile(), roots, options)
            : unary(*connection_, &Stub::Compile, first.compile(), options);
  if (!response)
    response = std::move(
        *ask_with_files(*connection_, first, std::move(roots), options).mutable_compile());
  native.restore_order(*response->mutable_results());
  return std::move(*response);
}

void Client::compile_batch(const v1::BatchRequest& request,
                           const std::function<void(v1::BatchResult)>& on_result,
                           const CallOptions& options) {
  if (connection_->is_fleet() && request.items_size() > 1)
    return spread_batch(*this, request, on_result, options);
  v1::ClientMessage first;
  Repeated<v1::BatchRequest::Item>& items = *(*first.mutable_batch() = request).mutable_items();
  std::vector<fs::path> roots;
  std::map<std::string, NativeTargets> pending;
  for (v1::BatchRequest::Item& item : items)
    pending.emplace(item.id(), prepare(*item.mutable_request(), roots));

  const auto deliver = [&](v1::ServerMessage& message) {
    v1::BatchResult& result = *message.mutable_batch();
    const auto finished = pending.extract(result.id());
    if (!finished) return;
    if (result.has_response())
      finished.mapped().restore_order(*result.mutable_response()->mutable_results());
    on_result(std::move(result));
  };
  // If the daemon dies, the next attempt asks only for the items that have no result yet.
  const auto drop_finished = [&] {
    const auto finished = [&](const v1::BatchRequest::Item& item) {
      return !pending.contains(item.id());
    };
    items.erase(std::remove_if(items.begin(), items.end(), finished), items.end());
  };
  with_files(*connection_, first, std::move(roots), options, deliver, drop_finished);
}

v1::CompileResponse Client::link(const v1::LinkRequest& request, const CallOptions& options) {
  if (request.strict()) return unary(*connection_, &Stub::Link, request, options);
  v1::ClientMessage first;
  v1::LinkRequest& sent = *first.mutable_link() = request;
  std::vector<fs::path> roots;
  for (v1::LinkInput& input : *sent.mutable_inputs()) {
    if (input.has_program()) anchor_program(*input.mutable_program(), false, roots);
  }
  const NativeTargets native(sent);
  v1::CompileResponse response =
      std::move(*ask_with_files(*connection_, first, std::move(roots), options).mutable_compile());
  native.restore_order(*response.mutable_results());
  return response;
}

v1::SelectResponse Client::select(const v1::SelectRequest& request, const CallOptions& options) {
  v1::ClientMessage first;
  v1::SelectRequest& sent = *first.mutable_select() = request;
  std::vector<fs::path> roots;
  for (v1::Variant& variant : *sent.mutable_variants()) {
    if (variant.has_program()) anchor_program(*variant.mutable_program(), false, roots);
    for (std::string& target : *variant.mutable_targets()) {
      if (is_native(target)) target = native_device_named(target).compute_capability();
    }
  }
  const NativeTargets native(sent);
  v1::SelectResponse response =
      std::move(*ask_with_files(*connection_, first, std::move(roots), options).mutable_select());
  native.restore_order(*response.mutable_selections());
  return response;
}

v1::ExplainResponse Client::explain(const v1::CompileRequest& request, const CallOptions& options) {
  v1::ClientMessage first;
  std::vector<fs::path> roots;
  const NativeTargets native = prepare(*first.mutable_explain() = request, roots);
  v1::ExplainResponse response =
      std::move(*ask_with_files(*connection_, first, std::move(roots), options).mutable_explain());
  native.restore_order(*response.mutable_explanations());
  return response;
}

v1::GetArtifactResponse Client::get_artifact(const v1::GetArtifactRequest& request,
                                             const CallOptions& options) {
  return ask_replicas_for_artifact(*connection_, &Stub::GetArtifact, request, options);
}

v1::ValidateResponse Client::validate(v1::ValidateRequest request, const CallOptions& options) {
  resolve_native(*request.mutable_devices());
  return ask_replicas_for_artifact(*connection_, &Stub::Validate, request, options);
}

v1::ListToolchainsResponse Client::list_toolchains(const CallOptions& options) {
  return unary(*connection_, &Stub::ListToolchains, v1::ListToolchainsRequest(), options);
}

v1::Stats Client::stats(const CallOptions& options) {
  return unary(*connection_, &Stub::GetStats, v1::GetStatsRequest(), options);
}

std::vector<v1::Stats> Client::fleet_stats(const CallOptions& options) {
  if (!connection_->is_fleet()) return {stats(options)};
  std::vector<v1::Stats> all;
  v1::Stats answer;
  const auto ask = [&](const Connection::Link& link, grpc::ClientContext& context) {
    return link.stub->GetStats(&context, {}, &answer);
  };
  connection_->call_replicas(Connection::Route::kWork, options, ask, [&](const auto& replica) {
    if (std::ranges::count(all, replica, &v1::Stats::replica) == 0)
      all.emplace_back(answer).set_replica(replica);
    return false;
  });
  std::ranges::sort(all, {}, &v1::Stats::replica);
  return all;
}

v1::ListCacheResponse Client::list_cache(const v1::ListCacheRequest& request,
                                         const CallOptions& options) {
  return unary(*connection_, &Stub::ListCache, request, options);
}

// Debian ships no stub for gRPC's health service. The service's reply has one field, an enum with
// the number 1. Field 1 of v1::Error is an enum too, so v1::Error can parse the reply.
bool Client::is_serving(const CallOptions& options) {
  constexpr int kServing = 1;
  const v1::GetStatsRequest empty;
  v1::Error reply;
  connection_->call(Connection::Route::kOne, options,
                    [&](const Connection::Link& link, grpc::ClientContext& context) {
                      std::promise<grpc::Status> done;
                      grpc::TemplatedGenericStub<v1::GetStatsRequest, v1::Error>(link.channel)
                          .UnaryCall(&context, "/grpc.health.v1.Health/Check", {}, &empty, &reply,
                                     [&](const grpc::Status& status) { done.set_value(status); });
                      return done.get_future().get();
                    });
  return static_cast<int>(reply.code()) == kServing;
}

std::string Client::use_nvrtc(const fs::path& path, const CallOptions& options) {
  return use_library(
      *connection_, kNvrtc, [&] { return inspect_nvrtc(path); }, options);
}

std::string Client::use_nvjitlink(const fs::path& path, const CallOptions& options) {
  return use_library(
      *connection_, kNvJitLink, [&] { return inspect_library(path, kNvJitLink); }, options);
}

v1::ShowCacheEntryResponse Client::show_cache_entry(const v1::ShowCacheEntryRequest& request,
                                                    const CallOptions& options) {
  return unary(*connection_, &Stub::ShowCacheEntry, request, options);
}

v1::Stats Client::zero_stats(const CallOptions& options) {
  return unary(*connection_, &Stub::ZeroStats, v1::ZeroStatsRequest(), options);
}

v1::CacheReport Client::prune_cache(const v1::PruneCacheRequest& request,
                                    const CallOptions& options) {
  return unary(*connection_, &Stub::PruneCache, request, options);
}

v1::CacheReport Client::verify_cache(const CallOptions& options) {
  return unary(*connection_, &Stub::VerifyCache, v1::VerifyCacheRequest(), options);
}

void Client::export_cache(const fs::path& file, const CallOptions& options) {
  std::optional<FileWriter> writer;
  connection_->call(Connection::Route::kOne, options,
                    [&](const Connection::Link& link, grpc::ClientContext& context) {
                      writer.emplace(file);
                      const auto stream = link.stub->ExportCache(&context, {});
                      return run_stream(*stream, context, [&] {
                        for (v1::Chunk chunk; stream->Read(&chunk);) writer->write(chunk.data());
                      });
                    });
  writer->commit();
}

v1::CacheReport Client::import_cache(const fs::path& file, const CallOptions& options) {
  constexpr size_t kChunkBytes = 1 << 20;
  const MappedFile mapped(file);
  v1::CacheReport report;
  const auto replica =
      connection_->call(Connection::Route::kOne, options,
                        [&](const Connection::Link& link, grpc::ClientContext& context) {
                          const auto stream = link.stub->ImportCache(&context, &report);
                          v1::Chunk chunk;
                          for (size_t at = 0; at < mapped.bytes().size(); at += kChunkBytes) {
                            chunk.set_data(std::string(mapped.bytes().substr(at, kChunkBytes)));
                            if (!stream->Write(chunk)) break;
                          }
                          stream->WritesDone();
                          return stream->Finish();
                        });
  if (replica) report.set_replica(*replica);
  return report;
}

void Client::shutdown(const CallOptions& options) {
  unary(*connection_, &Stub::Shutdown, v1::ShutdownRequest(), options);
}

v1::Program program_from_file(const fs::path& path) {
  return program_named(path, read_input(path, source_size_limit()));
}

v1::LinkInput link_input_from_file(const fs::path& path) {
  v1::LinkInput input;
  v1::Program program = program_named(path, read_input(path, message_size_limit()));
  // A damaged binary should be reported as one, and not compiled.
  const bool named_as_binary =
      has(std::array{".ptx", ".cubin", ".ltoir", ".fatbin", ".o", ".a"}, path.extension().string());
  if (named_as_binary || kind_of_binary(program.source_data()) != v1::LinkInput::KIND_UNSPECIFIED) {
    input.set_name(program.name());
    input.set_data(std::move(*program.mutable_source_data()));
  } else {
    *input.mutable_program() = std::move(program);
  }
  return input;
}

const v1::Artifact& artifact_or_throw(const v1::TargetResult& result) {
  if (const v1::Error* error = error_of(result)) throw Refusal(*error);
  return result.artifact();
}

v1::Device native_device(int ordinal) { return cuda::device(ordinal); }

}  // namespace kiln
