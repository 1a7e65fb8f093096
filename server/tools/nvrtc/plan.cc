#include "server/tools/nvrtc/plan.h"

#include "common/base/digest.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/nvrtc/source_text.h"
#include "server/tools/nvrtc/normalise.h"

namespace kiln {
namespace {

constexpr std::string_view kSeedOption = "--frandom-seed=";

bool any_is(const std::vector<Option>& options, OptionRole role) {
  return std::ranges::any_of(options, [&](const Option& option) { return option.is(role); });
}

const std::string& without_nul(const std::string& text, std::string_view what) {
  if (text.find('\0') == std::string::npos) return text;
  throw Refusal(v1::INVALID_SOURCE, fmt::format("{} holds a NUL byte", what));
}

class Planner {
 public:
  Planner(const v1::Program& program, Plan& plan)
      : program_(program),
        plan_(plan),
        call_(plan.call),
        folder_(program.working_directory().empty() ? kNowhere : program.working_directory()) {
    if (!folder_.starts_with('/')) {
      throw ServiceError(StatusCode::kInvalidArgument, "working_directory must be absolute");
    }
    plan.caller_name = program.name().empty() ? "default_program" : program.name();
    without_nul(plan.caller_name, "the program's name");
  }

  void set_texts(const Limits& limits) {
    const std::string& source = program_.has_source() ? program_.source() : program_.source_data();
    check_limit("the source's size", source.size(), limits.source_bytes, "--max-source-size");
    check_limit("the number of headers", program_.headers_size(), limits.headers, "--max-headers");
    call_.source = text_of(source, plan_.caller_name);

    // Their order cannot matter unless two share a name, which NVRTC itself must judge.
    std::multimap<std::string_view, const std::string*> headers;
    uint64_t bytes = 0;
    for (const v1::Header& header : program_.headers()) {
      const std::string& text = header.has_text() ? header.text() : header.data();
      headers.emplace(without_nul(header.name(), "a header's name"), &text);
      bytes += text.size();
    }
    check_limit("the headers' size", bytes, limits.header_bytes, "--max-header-size");
    for (const auto& [name, text] : headers) {
      call_.header_texts.push_back(text_of(*text, call_.header_names.emplace_back(name)));
    }
    for (const std::string& expression : program_.name_expressions()) {
      call_.name_expressions.push_back(without_nul(expression, "a name expression"));
    }
  }

  void set_name() {
    const std::string& name = plan_.caller_name;
    const std::string path = absolute_in(folder_, name);
    call_.working_directory = plan_.real_paths ? recorded_working_directory() : kNowhere;
    plan_.paths.anchor = folder_;
    if (plan_.strict) {
      call_.name = contains(name, "/") ? file_seen_as("/kiln/src", name) : name;
    } else if (plan_.real_paths && folder_ == kNowhere) {
      call_.name = name;
    } else {
      call_.name = plan_.real_paths ? path : base_name(name);
      plan_.paths.anchor = folder_of(path);
      // In-memory headers lie beside the source, also for each other's relative includes.
      if (plan_.real_paths && plan_.toolchain->makes_paths_absolute() &&
          !call_.header_names.empty())
        call_.working_directory = plan_.paths.anchor;
    }
    plan_.spelt.name = plan_.real_paths || is_generated(folder_of(path)) ? call_.name : name;
  }

  void add_options(const std::vector<Option>& options) {
    for (const Option& option : options) {
      call_.options.insert(call_.options.end(), option.arguments.begin(), option.arguments.end());
      const auto replace_value = [&](const std::string& value, std::string_view folder) {
        std::string& last = call_.options.back();
        if (!plan_.real_paths && !is_generated(absolute_in(folder_, folder)))
          plan_.spelt.options[call_.options.size() - 1] = last;
        last.replace(last.size() - option.value.size(), option.value.size(), value);
      };
      if (option.is(OptionRole::kIncludePath)) {
        replace_value(folder_seen_as(fmt::format("/kiln/inc/{}", includes_++), option.value, true),
                      option.value);
      } else if (option.is(OptionRole::kPreInclude) && option.value.starts_with('/') &&
                 !has(call_.header_names, option.value)) {
        replace_value(file_seen_as(fmt::format("/kiln/pre/{}", pre_includes_++), option.value),
                      folder_of(option.value));
      }
    }
  }

  void add_leading_stand_ins() {
    for (const Mount& folder : leading_stand_in_folders(plan_.stand_ins))
      add_folder(folder, folder.seen);
    for (const std::string& option :
         stand_in_options(plan_.stand_ins, plan_.toolchain->cuda_version))
      call_.options.push_back(option);
  }

  void add_own_folders() {
    const std::vector<fs::path>& folders = plan_.toolchain->include_folders;
    const auto overlaps_caller = [&](const fs::path& own) {
      const auto overlaps = [&](const std::string& theirs) {
        return theirs.starts_with(own.native()) || own.native().starts_with(theirs);
      };
      return plan_.paths.anchor.starts_with(own.native()) ||
             std::ranges::any_of(caller_folders_, overlaps);
    };
    // Where a path could mean the caller's file or the daemon's, a needless "/." tells them apart.
    const std::string mark = std::ranges::any_of(folders, overlaps_caller) ? "/." : "";
    for (size_t i = 0; i < folders.size(); ++i) {
      const std::string& path = folders[i].native();
      const std::string seen = plan_.real_paths ? mark + path : "/kiln/cuda/" + std::to_string(i);
      add_folder({seen, path, path, FileOwner::kToolchain}, mark + path);
    }
    for (const Mount& folder : stand_in_folders(plan_.stand_ins)) add_folder(folder, folder.seen);
  }

  void join_spellings() {
    plan_.spellings_text = plan_.spelt.name;
    for (const auto& [position, option] : plan_.spelt.options)
      plan_.spellings_text.append(1, '\0').append(option);
  }

 private:
  std::string text_of(const std::string& given, const std::string& name) const {
    std::optional<std::string> repaired = plan_.strict ? std::nullopt : repair_text(given);
    std::string text = std::move(repaired).value_or(given);
    check_whole_text(text, name);
    return text;
  }

  bool is_generated(std::string_view folder) const {
    const fs::path normal = (fs::path(folder) / "").lexically_normal();
    return std::ranges::any_of(program_.generated_folders(), [&](const std::string& generated) {
      return (fs::path(generated) / "").lexically_normal() == normal;
    });
  }

  std::string recorded_working_directory() const {
    return plan_.strict && (program_.keep_paths_relative() || is_generated(folder_)) ? "."
                                                                                     : folder_;
  }

  std::string folder_seen_as(const std::string& seen, const std::string& given, bool searched) {
    const std::string& real = caller_folders_.emplace_back(absolute_in(folder_, given));
    const bool generated = is_generated(real);
    if (plan_.real_paths && !generated) return plan_.strict ? given : real;
    plan_.paths.mounts.push_back({seen, real, given, FileOwner::kCaller, searched});
    plan_.spelt.folders.push_back(generated ? seen : given);
    return seen;
  }

  std::string file_seen_as(const std::string& seen_folder, const std::string& given) {
    const std::string folder(folder_of(given));
    if (plan_.real_paths && !is_generated(absolute_in(folder_, folder))) return given;
    return absolute_in(folder_seen_as(seen_folder, folder, false), base_name(given));
  }

  void add_folder(Mount mount, const std::string& spelt) {
    if (spelt != mount.seen) plan_.spelt.options[call_.options.size()] = "-I" + spelt;
    call_.options.push_back("-I" + mount.seen);
    plan_.paths.mounts.push_back(std::move(mount));
    plan_.spelt.folders.push_back(spelt);
  }

  const v1::Program& program_;
  Plan& plan_;
  NvrtcCall& call_;
  std::string folder_;
  std::vector<std::string> caller_folders_;
  int includes_ = 0;
  int pre_includes_ = 0;
};

// Adds the options that choose the target and the output, and says what the output will be.
v1::OutputKind add_target(Plan& plan, Target target, v1::OutputKind kind, bool lto_option) {
  plan.toolchain->check_target(target);
  if (lto_option && kind == v1::PTX) {
    v1::Error error = make_error(v1::INVALID_OPTION, "'-dlto' makes LTO IR, but PTX was asked for");
    error.add_names("--dlink-time-opt");
    throw Refusal(error);
  }
  if (lto_option) kind = v1::LTO_IR;
  if (kind == v1::CUBIN && target.is_virtual) kind = v1::PTX;
  target.is_virtual = kind == v1::PTX;
  plan.call.options.push_back("--gpu-architecture=" + target.option_value());
  if (kind == v1::LTO_IR && !lto_option) plan.call.options.emplace_back("--dlink-time-opt");
  return kind;
}

}  // namespace

Plan make_plan(const v1::Program& program, std::optional<Target> target, v1::OutputKind kind,
               bool strict, const ToolchainInfo& toolchain, const Limits& limits,
               StandIns stand_ins) {
  Plan plan{.toolchain = &toolchain,
            .target = target ? target->name() : "",
            .strict = strict,
            .stand_ins = stand_ins};
  Planner planner(program, plan);
  planner.set_texts(limits);

  std::vector<Option> options = parse_options({program.options().begin(), program.options().end()});
  const bool lto_option = any_is(options, OptionRole::kLto);
  // NVRTC's own cache would load the driver, and loses ptxas's log.
  if (toolchain.has_no_cache) plan.call.options.emplace_back("--no-cache");
  if (strict) check_allowed(options, toolchain.cuda_version);
  if (strict && (!target || target == target_in(options))) {
    plan.kind = lto_option ? v1::LTO_IR : !target || target->is_virtual ? v1::PTX : v1::CUBIN;
    if (kind != v1::CUBIN && kind != plan.kind) {
      throw Refusal(v1::INVALID_OPTION,
                    "in strict mode the options decide the output, and they do not give " +
                        v1::OutputKind_Name(kind));
    }
  } else {
    plan.kind = add_target(plan, target.value(), kind, lto_option);
    // In strict mode this only finds an -arch that contradicts the target.
    std::vector<Option> normal =
        normalise_options(options, *target, toolchain.cuda_version, plan.notes);
    if (!strict) options = std::move(normal);
  }
  // LTO IR names the source's folder, and strict mode promises NVRTC's own bytes.
  plan.real_paths =
      any_is(options, OptionRole::kEmbedsPaths) || (strict && plan.kind == v1::LTO_IR);
  planner.set_name();
  planner.add_leading_stand_ins();
  planner.add_options(options);
  if (!strict) planner.add_own_folders();
  planner.join_spellings();

  plan.keyed_options = plan.call.options.size();
  plan.key = key_of(key_fields(plan));

  // With no seed, the names of internal symbols hold the process id and the time.
  if (toolchain.has_random_seed && !any_is(options, OptionRole::kSeed)) {
    const uint64_t seed = *parse_unsigned(to_hex(plan.key.substr(0, 4)), 16);
    plan.call.options.push_back(fmt::format("{}{}", kSeedOption, seed / 2 + 1));
  }
  return plan;
}

KeyFields key_fields(const Plan& plan) {
  const NvrtcCall& call = plan.call;
  KeyFields fields = {
      // Stored entries have both values in their keys, so merging the two would lose their hits.
      {"key format", plan.toolchain->makes_paths_absolute() ? "2" : "1"},
      {"toolchain", plan.toolchain->installation.id},
      {"build", plan.toolchain->banner},
      {"mode", plan.strict ? "strict" : "forgiving"},
      {"target", plan.target},
      {"output", v1::OutputKind_Name(plan.kind)},
      {"name", call.name},
      {"source", call.source}};
  if (plan.real_paths) fields.emplace_back("working directory", call.working_directory);
  for (size_t i = 0; i < call.header_names.size(); ++i) {
    fields.emplace_back("header name", call.header_names[i]);
    fields.emplace_back("header text", call.header_texts[i]);
  }
  for (size_t i = 0; i < plan.keyed_options; ++i) fields.emplace_back("option", call.options[i]);
  for (const std::string& name : call.name_expressions)
    fields.emplace_back("name expression", name);
  return fields;
}

FileView::Layout layout_of(const Plan& plan) {
  const auto normal = [](const std::string& path) { return fs::path(path).lexically_normal(); };
  // In forgiving mode, in-memory headers are where they would be if they were files.
  std::unordered_map<std::string, const std::string*> in_memory;
  for (size_t i = 0; !plan.strict && i < plan.call.header_names.size(); ++i) {
    in_memory.emplace(normal(absolute_in(plan.paths.anchor, plan.call.header_names[i])),
                      &plan.call.header_texts[i]);
  }
  auto overlay = [&plan, normal, in_memory = std::move(in_memory)](
                     const PathMap::Place& place) -> const std::string* {
    if (place.owner == FileOwner::kStandIn) return find_stand_in(place.path);
    if (place.path == kSpellingsPath) return &plan.spellings_text;
    if (place.owner != FileOwner::kCaller || in_memory.empty()) return nullptr;
    const auto found = in_memory.find(normal(place.path));
    return found == in_memory.end() ? nullptr : found->second;
  };
  // A file whose place is left out of the output has its time left out too.
  auto keeps_time = [&plan](std::string_view seen) {
    if (!plan.real_paths || (plan.call.working_directory == "." && !seen.starts_with('/')))
      return false;
    const Mount* mount = plan.paths.mount_of(seen);
    return mount == nullptr || mount->owner != FileOwner::kCaller;
  };
  return {plan.paths, std::move(overlay), std::move(keeps_time)};
}

std::string Plan::shown_file(const std::string& seen) const {
  if (seen == call.name) return caller_name;
  if (seen == kSpellingsPath) return "the paths of the source and its folders";
  const bool beside_source = !strict && !contains(call.name, "/") && !seen.starts_with('/') &&
                             contains(caller_name, "/") && !seen.starts_with("__nv_") &&
                             !has(call.header_names, seen);
  return beside_source ? absolute_in(folder_of(caller_name), seen) : paths.shown(seen);
}

}  // namespace kiln
