// The host's C and C++ compilers. client/traced knows their programs, since nvcc runs them too.
#include "client/relay/interceptor.h"
#include "client/tools/cxx/command.h"
#include "client/traced/dependency.h"
#include "client/traced/search.h"
#include "client/traced/trace.h"
#include "common/base/path_text.h"

namespace kiln::cli {
namespace {

traced::Findings inspect_host_compile(const traced::Trace& trace,
                                      const traced::Invocation& invocation) {
  using namespace traced;
  Findings found;
  // Any program can have a compiler's name.
  if (std::ranges::none_of(trace.events, [](const traced::Event& event) {
        return event.is_from_preprocessor() || is_assembler(event.program);
      }))
    found.refusal = invocation.driver + " ran neither GCC's compiler nor clang's";
  // A library with versioned symbols holds its own file name.
  if (invocation.is_executable && trace.has_output() &&
      holds(MappedFile(trace.scratch / kOutputName).bytes(), base_name(invocation.output)))
    found.held_paths.insert(dependency(Aspect::kOutputName));
  return found;
}

}  // namespace

std::unique_ptr<Interceptor> make_cxx_interceptor(Session& /*session*/) {
  return traced::make_interceptor(
      {.parse = cxx::parse_command, .inspect = inspect_host_compile, .has_response_files = true});
}

}  // namespace kiln::cli
