#include "server/api/handlers.h"

#include <csignal>

#include "common/base/text.h"
#include "common/nvrtc/install_label.h"
#include "kiln/v1/kiln.grpc.pb.h"
#include "server/api/credentials.h"
#include "server/api/reactors.h"
#include "server/cache/admin.h"
#include "server/cache/export_key.h"
#include "server/cache/transfer.h"
#include "server/core/reported_misses.h"

namespace kiln {
namespace {

using Context = grpc::CallbackServerContext;
using Unary = Reactor<grpc::ServerUnaryReactor>;
template <class In, class Out>
using Bidirectional = Reads<In, Writes<Reactor<grpc::ServerBidiReactor<In, Out>>>>;
using FileStream = Bidirectional<v1::ClientMessage, v1::ServerMessage>;
using EntryCall = Bidirectional<v1::EntryMessage, v1::EntryMessage>;
template <class Message>
using Download = Writes<Reactor<grpc::ServerWriteReactor<Message>>>;
using Upload = Reads<v1::Chunk, Reactor<grpc::ServerReadReactor<v1::Chunk>>>;

grpc::Status to_grpc(const CallStatus& status) {
  // A status travels in a header, and a long one would be dropped whole.
  constexpr size_t kLongest = 2000;
  return {static_cast<grpc::StatusCode>(status.code),
          valid_utf8(status.message.substr(0, kLongest))};
}

class StreamFiles : public FileSource {
 public:
  explicit StreamFiles(FileStream& stream) : stream_(stream) {}

  v1::FileAnswer answer(const v1::FileQuery& query) override {
    v1::ServerMessage question;
    *question.mutable_files() = query;
    stream_.write(question);
    v1::ClientMessage reply;
    if (!stream_.read(reply)) {
      throw ServiceError(
          StatusCode::kCancelled,
          "the caller has gone, or did not answer about its files within --file-timeout");
    }
    if (!reply.has_files())
      throw ServiceError(StatusCode::kInvalidArgument, "a FileAnswer was expected");
    return std::move(*reply.mutable_files());
  }

 private:
  FileStream& stream_;
};

class EntryCallStream : public CallerStream {
 public:
  explicit EntryCallStream(EntryCall& call) : call_(call) {}

  bool await_message(Seconds timeout) override { return call_.await_message(timeout); }
  bool read(v1::EntryMessage& message) override { return call_.read(message); }
  void write(const v1::EntryMessage& message) override { call_.write(message); }

 private:
  EntryCall& call_;
};

class Handlers final : public v1::Kiln::CallbackService {
 public:
  Handlers(const Settings& settings, kiln::Service& service, Calls& calls)
      : settings_(settings), access_(settings.access), service_(service), calls_(calls) {}

  // A hit in memory is answered on gRPC's own thread, with no hop.
  grpc::ServerUnaryReactor* Compile(Context* context, const v1::CompileRequest* request,
                                    v1::CompileResponse* response) override {
    const Clock::time_point start = Clock::now();
    bool hit = false;
    const CallStatus status = status_of([&] {
      static const std::atomic<bool> kNever = false;
      ResponseBudget::Share share(response_budget_);
      const Caller caller{kNever, nullptr, nvrtc_of(*context), admit(*context, Role::kUser),
                          &share};
      hit = service_.compile_from_memory(*request, caller, *response);
    });
    if (!hit && status.code == StatusCode::kOk) {
      return serve<Unary>("Compile", Role::kUser, context,
                          [=, this](Unary& call, CallSummary& summary) {
                            *response = service_.compile(*request, caller_of(*context, call));
                            summary.add(*request, *response);
                          });
    }
    CallSummary summary;
    summary.add(*request, *response);
    calls_.record("Compile", start, status, summary);
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(to_grpc(status));
    return reactor;
  }

  grpc::ServerWriteReactor<v1::BatchResult>* CompileBatch(
      Context* context, const v1::BatchRequest* request) override {
    return serve<Download<v1::BatchResult>>(
        "CompileBatch", Role::kUser, context, [=, this](auto& call, CallSummary& summary) {
          run_batch(*request, caller_of(*context, call), summary,
                    [&](const v1::BatchResult& result) { call.write(result); });
        });
  }

  grpc::ServerUnaryReactor* Select(Context* context, const v1::SelectRequest* request,
                                   v1::SelectResponse* response) override {
    return serve<Unary>("Select", Role::kUser, context,
                        [=, this](Unary& call, CallSummary& summary) {
                          *response = run_select(*request, caller_of(*context, call), summary);
                        });
  }

  grpc::ServerUnaryReactor* Explain(Context* context, const v1::CompileRequest* request,
                                    v1::ExplainResponse* response) override {
    return serve<Unary>("Explain", Role::kUser, context, [=, this](Unary& call, CallSummary&) {
      *response = service_.explain(*request, caller_of(*context, call));
    });
  }

  grpc::ServerUnaryReactor* Link(Context* context, const v1::LinkRequest* request,
                                 v1::CompileResponse* response) override {
    return serve<Unary>("Link", Role::kUser, context, [=, this](Unary& call, CallSummary& summary) {
      *response = service_.link(*request, caller_of(*context, call));
      summary.add(*response);
    });
  }

  grpc::ServerBidiReactor<v1::ClientMessage, v1::ServerMessage>* WithFiles(
      Context* context) override {
    return serve<FileStream>(
        "WithFiles", Role::kUser, context,
        [=, this](FileStream& call, CallSummary& summary) { with_files(*context, call, summary); });
  }

  grpc::ServerBidiReactor<v1::EntryMessage, v1::EntryMessage>* ExchangeEntry(
      Context* context) override {
    return serve<EntryCall>(
        "ExchangeEntry", Role::kUser, context,
        [=, this](EntryCall& call, CallSummary& summary) { exchange(*context, call, summary); });
  }

  grpc::ServerUnaryReactor* ExplainMiss(Context* context, const v1::ExplainMissRequest* request,
                                        v1::ExplainMissResponse* response) override {
    return serve<Unary>(
        "ExplainMiss", Role::kUser, context, [=, this](Unary& call, CallSummary& summary) {
          *response = service_.explain_miss(*request, call.requester, is_writer(*context));
          summary.detail = v1::Miss::Reason_Name(response->miss().reason());
        });
  }

  grpc::ServerUnaryReactor* ReportMisses(Context* context, const v1::ReportMissesRequest* request,
                                         v1::ReportMissesResponse*) override {
    return serve<Unary>("ReportMisses", Role::kUser, context, [=, this](Unary&, CallSummary&) {
      count_reported_misses(*request, service_.tools(), is_writer(*context));
    });
  }

  grpc::ServerUnaryReactor* GetArtifact(Context* context, const v1::GetArtifactRequest* request,
                                        v1::GetArtifactResponse* response) override {
    return serve<Unary>("GetArtifact", Role::kUser, context, [=, this](Unary& call, CallSummary&) {
      *response = service_.get_artifact(*request, caller_of(*context, call));
    });
  }

  grpc::ServerUnaryReactor* Validate(Context* context, const v1::ValidateRequest* request,
                                     v1::ValidateResponse* response) override {
    return serve<Unary>("Validate", Role::kUser, context, [=, this](Unary& call, CallSummary&) {
      *response = service_.validate(*request, caller_of(*context, call));
    });
  }

  grpc::ServerUnaryReactor* ListToolchains(Context* context, const v1::ListToolchainsRequest*,
                                           v1::ListToolchainsResponse* response) override {
    return serve<Unary>("ListToolchains", Role::kUser, context,
                        [=, this](Unary& call, CallSummary&) {
                          *response = service_.list_toolchains(caller_of(*context, call));
                        });
  }

  grpc::ServerUnaryReactor* GetStats(Context* context, const v1::GetStatsRequest*,
                                     v1::Stats* response) override {
    return serve<Unary>("GetStats", Role::kUser, context, [=, this](Unary& call, CallSummary&) {
      *response = with_calls_and_settings(service_.stats(), call.requester);
    });
  }

  grpc::ServerUnaryReactor* ZeroStats(Context* context, const v1::ZeroStatsRequest*,
                                      v1::Stats* response) override {
    return serve<Unary>("ZeroStats", Role::kAdmin, context, [=, this](Unary& call, CallSummary&) {
      *response = with_calls_and_settings(service_.zero_stats(), call.requester);
    });
  }

  grpc::ServerUnaryReactor* ShowCacheEntry(Context* context,
                                           const v1::ShowCacheEntryRequest* request,
                                           v1::ShowCacheEntryResponse* response) override {
    return unary("ShowCacheEntry", Role::kAdmin, context, response,
                 [=, this] { return show_cache_entry(service_.cache(), *request); });
  }

  grpc::ServerUnaryReactor* ListCache(Context* context, const v1::ListCacheRequest* request,
                                      v1::ListCacheResponse* response) override {
    return unary("ListCache", Role::kAdmin, context, response,
                 [=, this] { return list_cache(service_.cache(), *request); });
  }

  grpc::ServerUnaryReactor* AdoptToolchain(Context* context,
                                           const v1::AdoptToolchainRequest* request,
                                           v1::Toolchain* response) override {
    return unary("AdoptToolchain", Role::kAdmin, context, response, [=, this] {
      if (settings_.per_user) return service_.adopt(request->tool(), request->library());
      throw ServiceError(StatusCode::kPermissionDenied,
                         "a shared daemon loads only the libraries that its operator gave it");
    });
  }

  grpc::ServerUnaryReactor* PruneCache(Context* context, const v1::PruneCacheRequest* request,
                                       v1::CacheReport* response) override {
    return unary("PruneCache", Role::kAdmin, context, response,
                 [=, this] { return service_.prune_cache(*request); });
  }

  grpc::ServerUnaryReactor* VerifyCache(Context* context, const v1::VerifyCacheRequest*,
                                        v1::CacheReport* response) override {
    return unary("VerifyCache", Role::kAdmin, context, response,
                 [this] { return service_.cache().disk().verify(); });
  }

  grpc::ServerWriteReactor<v1::Chunk>* ExportCache(Context* context,
                                                   const v1::ExportCacheRequest*) override {
    return serve<Download<v1::Chunk>>(
        "ExportCache", Role::kAdmin, context, [=, this](auto& call, CallSummary&) {
          export_cache(service_.cache(), export_key_file(), [&](std::string_view piece) {
            v1::Chunk chunk;
            chunk.set_data(std::string(piece));
            call.write(chunk);
          });
        });
  }

  grpc::ServerReadReactor<v1::Chunk>* ImportCache(Context* context,
                                                  v1::CacheReport* response) override {
    return serve<Upload>(
        "ImportCache", Role::kAdmin, context, [=, this](Upload& call, CallSummary&) {
          *response = import_cache(service_.cache(), export_key_file(), [&](std::string& piece) {
            v1::Chunk chunk;
            const bool more = call.read(chunk);
            piece = std::move(*chunk.mutable_data());
            return more;
          });
        });
  }

  grpc::ServerUnaryReactor* Shutdown(Context* context, const v1::ShutdownRequest*,
                                     v1::ShutdownResponse*) override {
    return serve<Unary>("Shutdown", Role::kAdmin, context,
                        [](Unary&, CallSummary&) { ::kill(::getpid(), SIGTERM); });
  }

 private:
  // Throws a ServiceError unless the caller has the role.
  Requester admit(const Context& context, Role role) {
    const Credentials credentials = credentials_of(context);
    access_.check(credentials, role);
    calls_.admit();
    const bool is_admin = settings_.per_user || access_.is_admin(credentials);
    return {access_.name_of(credentials), is_admin ? nullptr : &grants_};
  }

  bool is_writer(const Context& context) const {
    return settings_.per_user || access_.is_writer(credentials_of(context));
  }

  v1::Stats with_calls_and_settings(v1::Stats stats, const Requester& requester) {
    stats.set_calls(static_cast<uint32_t>(calls_.running()));
    if (requester.is_admin())
      stats.mutable_settings()->Add(settings_.in_force.begin(), settings_.in_force.end());
    return stats;
  }

  std::string nvrtc_of(const Context& context) const {
    // Only its owner reaches a per-user daemon, and one that was given --nvrtc keeps to that.
    const bool may_choose = settings_.per_user && settings_.nvrtc.empty();
    return may_choose ? header_of(context, kInstallLabelHeader) : "";
  }

  // A shared daemon signs no export, since its admins must not be able to pass for writers.
  fs::path export_key_file() const {
    return settings_.per_user ? ExportKey::users_file() : fs::path();
  }

  template <class Call>
  Caller caller_of(const Context& context, Call& call, FileSource* files = nullptr) const {
    return {call.cancelled, files, nvrtc_of(context), call.requester, &call.response_share};
  }

  // Runs `work` on a thread of its own, if the caller has the role.
  template <class Call>
  Call* serve(std::string_view method, Role role, Context* context,
              std::function<void(Call&, CallSummary&)> work) {
    auto* call = new Call(*context, settings_.file_timeout, response_budget_);
    auto summary = std::make_shared<CallSummary>();
    const auto done = [=, this, start = Clock::now()](const CallStatus& status) {
      calls_.record(method, start, status, *summary);
      call->Finish(to_grpc(status));
    };
    if (const CallStatus status = status_of([&] { call->requester = admit(*context, role); });
        status.code != StatusCode::kOk) {
      done(status);
    } else {
      calls_.run_on_thread(
          context->peer(), [=, work = std::move(work)] { work(*call, *summary); }, done);
    }
    return call;
  }

  template <class Response, class Work>
  Unary* unary(std::string_view method, Role role, Context* context, Response* response,
               Work work) {
    return serve<Unary>(method, role, context, [=](Unary&, CallSummary&) { *response = work(); });
  }

  void run_batch(const v1::BatchRequest& request, const Caller& caller, CallSummary& summary,
                 const std::function<void(v1::BatchResult)>& write) {
    Mutex mutex;
    summary.detail = fmt::format("{} items", request.items_size());
    service_.compile_batch(request, caller, [&](v1::BatchResult result) {
      const MutexLock lock(mutex);
      for (const v1::TargetResult& each : result.response().results()) summary.add(each);
      write(std::move(result));
      caller.response_share->release();
    });
  }

  v1::SelectResponse run_select(const v1::SelectRequest& request, const Caller& caller,
                                CallSummary& summary) {
    v1::SelectResponse response = service_.select(request, caller);
    for (const v1::Selection& selection : response.selections()) {
      if (selection.has_result()) summary.add(selection.result());
      summary.refused = summary.refused || selection.has_error();
    }
    return response;
  }

  void with_files(Context& context, FileStream& call, CallSummary& summary) {
    v1::ClientMessage first;
    call.read(first);
    StreamFiles files(call);
    const Caller caller = caller_of(context, call, &files);
    v1::ServerMessage last;
    if (first.has_compile()) {
      *last.mutable_compile() = service_.compile(first.compile(), caller);
      summary.add(first.compile(), last.compile());
    } else if (first.has_link()) {
      *last.mutable_compile() = service_.link(first.link(), caller);
      summary.add(last.compile());
    } else if (first.has_select()) {
      *last.mutable_select() = run_select(first.select(), caller, summary);
    } else if (first.has_explain()) {
      *last.mutable_explain() = service_.explain(first.explain(), caller);
    } else if (first.has_batch()) {
      return run_batch(first.batch(), caller, summary, [&](v1::BatchResult result) {
        *last.mutable_batch() = std::move(result);
        call.write(last);
      });
    } else {
      throw ServiceError(StatusCode::kInvalidArgument,
                         "the first message must be a request, within --max-message-size");
    }
    call.write(last);
  }

  void exchange(Context& context, EntryCall& call, CallSummary& summary) {
    v1::EntryMessage first;
    call.read(first);
    if (!first.has_request())
      throw ServiceError(StatusCode::kInvalidArgument, "the first message must be a request");
    EntryCallStream stream(call);
    const v1::Origin origin = service_.exchange_entry(first.request(), caller_of(context, call),
                                                      is_writer(context), stream);
    summary.detail =
        fmt::format("{}:{}", first.request().key().tool(),
                    origin == v1::ORIGIN_UNSPECIFIED ? "NOT_CACHED" : v1::Origin_Name(origin));
  }

  const Settings& settings_;
  const Access access_;
  kiln::Service& service_;
  Calls& calls_;
  Grants grants_;
  ResponseBudget response_budget_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_handlers(const Settings& settings, Service& service,
                                             Calls& calls) {
  return std::make_unique<Handlers>(settings, service, calls);
}

}  // namespace kiln
