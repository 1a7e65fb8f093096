// Uses the installed headers and library alone.
#include <kiln/client.h>
#include <kiln/module.h>

#include <iostream>

int main() try {
  kiln::v1::CompileRequest request;
  request.mutable_program()->set_source("__global__ void k(float x) {}");
  request.add_targets("native");
  const kiln::v1::CompileResponse response = kiln::Client().compile(request);
  const kiln::Kernel kernel = kiln::Module(kiln::artifact_or_throw(response.results(0))).kernel();

  kiln::v1::Launch launch;
  *launch.mutable_block() = kiln::make_dim3(128);
  launch.set_dynamic_shared_max(true);
  kernel.launch(launch, {}, 2.5F);
  try {
    kernel.launch(launch, {}, 2);
    return 1;
  } catch (const kiln::Refusal& refusal) {
    if (refusal.error().code() != kiln::v1::INVALID_ARGUMENTS) return 1;
  }
  launch.set_dynamic_shared_bytes(300000);
  kernel.launch(launch, {}, 2.5F);
} catch (const kiln::Refusal& refusal) {
  std::cout << refusal.error().limit() << "\n";
}
