#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "kiln/v1/kiln.grpc.pb.h"
#include "tests/bench/harness.h"

namespace kiln::bench {

int run_bare_server(const std::string& address, const fs::path& response) {
  class Canned : public v1::Kiln::CallbackService {
   public:
    grpc::ServerUnaryReactor* Compile(grpc::CallbackServerContext* context,
                                      const v1::CompileRequest*,
                                      v1::CompileResponse* reply) override {
      *reply = canned;
      grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
      reactor->Finish(grpc::Status::OK);
      return reactor;
    }
    v1::CompileResponse canned;
  };
  Canned service;
  if (!service.canned.ParseFromString(read_file(response))) return 1;
  grpc::ServerBuilder()
      .AddListeningPort(address, grpc::InsecureServerCredentials())
      .RegisterService(&service)
      .BuildAndStart()
      ->Wait();
  return 0;
}

}  // namespace kiln::bench
