#include "client/commands/kernel.h"

#include "client/console/diagnostics.h"
#include "client/console/print.h"
#include "client/console/results.h"
#include "client/warm/prebuilt.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/config/input_limits.h"
#include "common/nvrtc/options.h"

namespace kiln::cli {
namespace {

template <class Request>
Request base_request(const BuildFlags<Request>& flags) {
  Request request = flags.request;
  *request.mutable_launches() = flags.launch.launches();
  flags.gpus.apply_to(request);
  request.set_omit_binary(flags.output_file.empty());
  return request;
}

v1::CompileRequest compile_request_from(const Common& common, const CompileFlags& flags,
                                        Client& client) {
  v1::CompileRequest request = base_request(flags);
  *request.mutable_program() = flags.program.load();
  const auto names_target = [](const Option& option) {
    return option.is(OptionRole::kArchitecture) && option.value != "native";
  };
  if (request.targets().empty() &&
      std::ranges::none_of(parse_options(flags.program.options), names_target)) {
    request.add_targets("native");
  }
  request.set_toolchain(common.toolchain_for(client));
  return request;
}

// Writes the binary unless something was refused, and removes it from the result. PTX that is saved
// `beside_cubin` is named compute_XX, so that the two files do not collide.
void save_binary(v1::TargetResult& result, const std::string& pattern, bool add_target_to_name,
                 bool beside_cubin = false) {
  if (pattern.empty() || !result.has_artifact()) return;
  const std::string target =
      beside_cubin ? replace_all(result.target(), "sm_", "compute_") : result.target();
  fs::path path = replace_all(pattern, "{target}", target);
  if (add_target_to_name && !contains(pattern, "{target}"))
    path.replace_extension(target + path.extension().string());
  if (error_of(result) == nullptr) write_file(path, result.artifact().binary());
  result.mutable_artifact()->clear_binary();
  if (result.has_raw()) result.mutable_raw()->clear_ptx();
}

void refuse_to_overwrite(const std::string& input, const std::string& output) {
  std::error_code either_missing;
  if (fs::equivalent(input, output, either_missing))
    throw UsageError("the output would overwrite the source");
}

// Calls the daemon, saves the binaries and prints the results. Returns the exit status.
template <class Request>
int build_and_report(const Common& common, const BuildFlags<Request>& flags, std::string_view made,
                     const std::function<v1::CompileResponse()>& call) {
  v1::CompileResponse response;
  try {
    response = call();
  } catch (const Refusal& refusal) {
    v1::TargetResult& result = *response.add_results();
    result.set_target(flags.gpus.targets.empty() ? "native" : join(flags.gpus.targets, ", "));
    *result.mutable_error() = refusal.error();
  }
  bool refused = false;
  std::set<std::string> warned;
  const auto report = [&](const v1::TargetResult& result, std::string_view how) {
    if (result.has_storage_warning() && warned.insert(result.storage_warning()).second)
      print_error("warning: " + printable(result.storage_warning()));
    const v1::Error* error = error_of(result);
    refused = refused || error != nullptr;
    if (!common.json) print_result(result, how, common.full_log);
    if (common.json && error != nullptr) print_error(describe(*error));
  };
  for (v1::TargetResult& result : *response.mutable_results()) {
    const auto is_its_cubin = [&](const v1::TargetResult& other) {
      return result.artifact().kind() == v1::PTX && other.target() == result.target() &&
             other.artifact().kind() == v1::CUBIN;
    };
    if (flags.request.output() != v1::FATBIN) {
      save_binary(result, flags.output_file, response.results_size() > 1,
                  std::ranges::any_of(response.results(), is_its_cubin));
    }
    report(result, made);
  }
  if (response.has_fatbin()) {
    v1::TargetResult& packed = *response.mutable_fatbin();
    if (!refused) save_binary(packed, flags.output_file, false);
    if (packed.has_artifact()) packed.mutable_artifact()->clear_binary();
    report(packed, "packed");
  }
  if (common.json) print_json(response);
  return refused ? kRefused : kDone;
}

v1::LinkRequest link_request_from(const LinkFlags& flags) {
  v1::LinkRequest request = base_request(flags);
  v1::Program* first_source = nullptr;
  for (const std::string& file : flags.inputs) {
    refuse_to_overwrite(file, flags.output_file);
    v1::LinkInput& input = *request.add_inputs() = link_input_from_file(require_utf8(file));
    if (!input.has_program()) continue;
    flags.program.add_options_to(*input.mutable_program());
    if (first_source == nullptr) first_source = input.mutable_program();
  }
  if (first_source == nullptr && !flags.program.names.empty())
    throw UsageError(
        "--name instantiates a template in the first source, but no input is a source");
  for (const std::string& name : flags.program.names)
    first_source->add_name_expressions(require_utf8(name));
  for (const std::string& option : flags.options) request.add_options(require_utf8(option));
  if (request.targets().empty()) request.add_targets("native");
  return request;
}

void print_explanation(const v1::Explanation& explanation) {
  print(
      fmt::format("{}: {}", explanation.target(),
                  explanation.cached() ? "cached as " + explanation.artifact_id() : "not cached"));
  print_diagnostics(explanation.diagnostics(), true);
  std::vector<Row> rows;
  if (!explanation.not_cached_reason().empty())
    rows.push_back({"  not stored", explanation.not_cached_reason()});
  if (!explanation.no_pch_reason().empty()) {
    rows.push_back({"  no PCH", explanation.no_pch_reason()});
  } else if (explanation.cached() && !explanation.program_name().empty()) {
    rows.push_back(
        {"  made", explanation.used_pch() ? "with a PCH" : "with no PCH, or by Kiln 1.0"});
  }
  rows.push_back({"  key", explanation.request_key()});
  for (const auto& field : explanation.key_fields())
    rows.push_back({"    " + field.name(), field.value()});
  if (!explanation.program_name().empty()) {
    rows.push_back({"  NVRTC is given",
                    explanation.program_name() + " " + join(explanation.effective_options(), " ")});
  }
  for (const auto& folder : explanation.folders()) {
    rows.push_back({"    " + (folder.seen_as() == folder.path() ? "as it is" : folder.seen_as()),
                    folder.path().empty() ? "Kiln's stand-in headers" : folder.path()});
  }
  for (const auto& look_up : explanation.look_ups()) {
    rows.push_back(
        {look_up.sha256().empty() ? "  absent" : "  read " + look_up.sha256().substr(0, 12),
         look_up.path()});
  }
  for (const std::string& file : explanation.changed_files()) rows.push_back({"  changed", file});
  print_table(rows);
}

v1::SelectRequest select_request_from(const SelectFlags& flags, Manifest& manifest,
                                      CallOptions& call) {
  v1::SelectRequest request;
  request.mutable_variants()->Add(flags.variants.begin(), flags.variants.end());
  if (flags.manifest.empty() && flags.variants.empty())
    throw UsageError("select needs a manifest, or --variant for each variant");
  if (!flags.manifest.empty()) {
    manifest = read_manifest(flags.manifest);
    call.roots.insert(call.roots.end(), manifest.roots.begin(), manifest.roots.end());
    // All the variants travel in one message.
    constexpr uint64_t kMaxSourceBytes = 256 * kMiB;
    uint64_t source_bytes = 0;
    for (WarmItem& item : manifest.items) {
      if (item.source && (source_bytes += item.source->size()) > kMaxSourceBytes) {
        throw UsageError(
            fmt::format("{}: the variants' sources come to over {} MiB, which is too "
                        "much for one selection; move what they share to a header",
                        item.place, kMaxSourceBytes / kMiB));
      }
      item.request.mutable_budget()->MergeFrom(flags.budget);
      if (!item.binary.empty()) continue;
      v1::Variant& variant = *request.add_variants();
      *variant.mutable_budget() = item.request.budget();
      variant.set_name(item.name);
      *variant.mutable_program() = item.whole_request().program();
      *variant.mutable_launches() = item.request.launches();
      if (item.has_own_targets) *variant.mutable_targets() = item.request.targets();
    }
    *request.mutable_targets() = manifest.defaults.targets();
    *request.mutable_devices() = manifest.defaults.devices();
    request.set_toolchain(manifest.defaults.toolchain());
  }
  flags.gpus.apply_to(request);
  *request.mutable_budget() = flags.budget;
  if (request.targets().empty()) request.add_targets("native");
  request.set_omit_binary(flags.output_file.empty());
  return request;
}

void print_selection(const v1::Selection& selection) {
  print(fmt::format("{}: {}", target_label(selection.target(), selection.device()),
                    selection.has_error() ? "no variant" : printable(selection.variant())));
  for (const v1::Selection::Loss& loss : selection.rejected()) {
    print(fmt::format("  not {}: {}", printable(loss.variant()),
                      replace_all(describe(loss.error()), "\n", "\n  ")));
  }
  print_verdicts(selection.result().verdicts());
  if (selection.has_error()) print_error(describe(selection.error()));
}

}  // namespace

v1::Program ProgramFlags::load() const {
  v1::Program program = program_from_file(file == "-" ? "/dev/null" : require_utf8(file));
  if (file == "-") {
    program.set_source_data(read_standard_input(source_size_limit()));
    program.set_name("stdin.cu");
  }
  add_options_to(program);
  for (const std::string& name : names) program.add_name_expressions(require_utf8(name));
  return program;
}

void ProgramFlags::add_options_to(v1::Program& program) const {
  for (const std::string& define : defines) program.add_options("-D" + require_utf8(define));
  for (const std::string& folder : include_folders)
    program.add_options("-I" + require_utf8(folder));
  for (const std::string& option : options) program.add_options(require_utf8(option));
}

int compile(const Common& common, const CompileFlags& flags) {
  refuse_to_overwrite(flags.program.file, flags.output_file);
  Client client(common.client);
  return build_and_report(common, flags, "compiled", [&] {
    return client.compile(compile_request_from(common, flags, client), common.call);
  });
}

int link(const Common& common, const LinkFlags& flags) {
  v1::LinkRequest request = link_request_from(flags);
  Client client(common.client);
  return build_and_report(common, flags, "linked", [&] {
    request.set_toolchain(common.toolchain_for(client));
    if (!flags.nvjitlink.empty())
      request.set_linker(client.use_nvjitlink(flags.nvjitlink, common.call));
    return client.link(request, common.call);
  });
}

int explain(const Common& common, const CompileFlags& flags) {
  Client client(common.client);
  const v1::ExplainResponse response =
      client.explain(compile_request_from(common, flags, client), common.call);
  if (common.json) print_json(response);
  int status = kDone;
  for (const v1::Explanation& explanation : response.explanations()) {
    if (explanation.has_error()) {
      print_error(describe(explanation.error()));
      status = kRefused;
    } else if (!common.json) {
      print_explanation(explanation);
    }
  }
  return status;
}

int select(const Common& common, const SelectFlags& flags) {
  CallOptions call = common.call;
  Manifest manifest;
  v1::SelectRequest request = select_request_from(flags, manifest, call);
  Client client(common.client);
  if (const std::string toolchain = common.toolchain_for(client); !toolchain.empty())
    request.set_toolchain(toolchain);
  v1::SelectResponse response;
  if (!request.variants().empty()) response = client.select(request, call);
  select_among_prebuilt(manifest.items, request, response);
  for (v1::Selection& selection : *response.mutable_selections()) {
    if (selection.has_result())
      save_binary(*selection.mutable_result(), flags.output_file, response.selections_size() > 1);
    if (!common.json) print_selection(selection);
  }
  if (common.json) print_json(response);
  return std::ranges::any_of(response.selections(), &v1::Selection::has_error) ? kRefused : kDone;
}

}  // namespace kiln::cli
