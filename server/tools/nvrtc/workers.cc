#include "server/tools/nvrtc/workers.h"

#include <sys/stat.h>

#include "common/base/path_text.h"
#include "common/base/text.h"
#include "common/nvrtc/source_text.h"
#include "server/support/log.h"
#include "server/tools/diagnostics/log_parser.h"
#include "server/tools/nvrtc/pch/recipe.h"

namespace kiln {
namespace {

// NVRTC leaks a little on each compile, and more on each failure.
constexpr int kJobsPerWorker = 500;

// A file as source text.
struct Header {
  // What forgiving mode reads instead, if it differs.
  std::optional<std::string> repaired;
  VolatileMacros volatile_macros;
};

const Header& as_header(const FileContent& content) {
  return std::any_cast<const Header&>(content.derived.get([&] {
    Header header{repair_text(content.bytes)};
    header.volatile_macros.scan(content.bytes);
    if (header.repaired) header.volatile_macros.scan(*header.repaired);
    return header;
  }));
}

std::vector<std::string> unasked_paths(const NvrtcJob& job) {
  const NvrtcCall& call = job.call;
  std::vector<std::string> paths = {"__nv_nvrtc_builtin_header.h", "__nv_name_map",
                                    kLastPrecompiledHeader, prefix_header_of(call),
                                    std::string(folder_of(call.name))};
  // A compile that is given a working directory records paths, and the source's time with them.
  if (call.working_directory == kNowhere) paths.push_back(call.name);
  // In forgiving mode they are files too, so that "m.h" and "./m.h" are included once.
  if (job.strict) paths.insert(paths.end(), call.header_names.begin(), call.header_names.end());
  return paths;
}

void answer_look_up(const NvrtcJob& job, wire::Reader& question, wire::Writer& answer) {
  const bool opening = question.number() != 0;
  const ServedFile file = job.recorder.serve(question.text(), opening);
  std::string_view text;
  if (file.content) {
    const Header& header = as_header(*file.content);
    job.volatile_macros.merge(header.volatile_macros);
    text = !job.strict && header.repaired ? *header.repaired : file.content->bytes;
  }
  const uint64_t other_type = file.is_folder ? S_IFDIR : 0;
  answer.number(file.content ? S_IFREG : other_type).number(file.inode);
  answer.number(static_cast<uint64_t>(file.modified)).text(text);
}

void read_greeting(wire::Reader greeting, ToolchainInfo& info) {
  const std::string ptx = greeting.text();
  info.version = between(ptx, ", V", "\n").value_or("");
  info.banner = fmt::format("V{} {}", info.version, between(ptx, "Build ID: ", "\n").value_or(""));
  info.cuda_version = parse_cuda_version(info.version);
  if (info.cuda_version == 0) throw std::runtime_error("its PTX names no version");
  info.has_no_cache = greeting.number() != 0;
  info.has_random_seed = greeting.number() != 0;
  if (greeting.number() == 0) info.no_pch_reason = "NVRTC has precompiled headers only since 12.8";
  for (uint64_t left = greeting.number(); left > 0; --left)
    info.architectures.push_back(static_cast<uint32_t>(greeting.number()));
}

}  // namespace

const VolatileMacros& volatile_macros_in(const FileContent& header) {
  return as_header(header).volatile_macros;
}

NvrtcWorkers::NvrtcWorkers(const NvrtcInstallation& installation, bool try_pch,
                           const WorkerContext& context)
    : info_{.installation = installation,
            .include_folders = include_folders_of(installation.library)} {
  try {
    start(try_pch, context);
    if (!try_pch) info_.no_pch_reason = "the daemon's --pch-size is 0";
  } catch (const std::runtime_error& problem) {
    if (!try_pch) throw;
    start(false, context);
    info_.no_pch_reason = problem.what();
    log::warn("precompiled headers are off for this NVRTC", {{"reason", problem.what()}});
  }
}

void NvrtcWorkers::start(bool try_pch, const WorkerContext& context) {
  const NvrtcInstallation& nvrtc = info_.installation;
  pool_ = std::make_unique<WorkerPool>(
      WorkerProgram{"kiln-worker",
                    {nvrtc.library, nvrtc.builtins, try_pch ? "pch" : "no-pch"},
                    [nvrtc] { return inspect_nvrtc(nvrtc.library).id == nvrtc.id; },
                    kJobsPerWorker},
      context);
  read_greeting(pool_->take_greeting(), info_);
}

NvrtcOutput NvrtcWorkers::run(const NvrtcJob& job) {
  const auto write_request = [&](wire::Writer& request) {
    write_call(request, job.call);
    request.texts(unasked_paths(job)).number(job.other_clock);
  };
  NvrtcOutput output;
  const auto take_output = [&](wire::Reader& message) {
    constexpr int kNvrtcOutOfMemory = 1;
    output = read_output(message);
    if (output.result == kNvrtcOutOfMemory ||
        (output.result != kNvrtcSuccess && ran_out_of_memory(output.log))) {
      throw Refusal(v1::COMPILE_OUT_OF_MEMORY, "NVRTC could not allocate memory");
    }
  };
  pool_->run({job.call.name, job.waiters, write_request, take_output,
              std::bind_front(answer_look_up, std::cref(job)), job.pch});
  return output;
}

}  // namespace kiln
