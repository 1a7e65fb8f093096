// Reads a cubin's kernels and their resources with no GPU. The format is not documented;
// docs/internals/binaries.md lists what this relies on.
#include "common/binary/cubin.h"

#include <map>

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/binary/elf.h"
#include "common/binary/kernel_strings.h"
#include "common/binary/sass.h"
#include "common/launch/dims.h"
#include "common/launch/names.h"
#include "common/launch/parameters.h"
#include "common/launch/target.h"

namespace kiln {
namespace {

// The names follow cuobjdump's.
enum Attribute : uint8_t {
  kMaxThreads = 0x05,
  kCompatArchSpecific = 0x09,
  kParamBank = 0x0a,
  kExterns = 0x0f,
  kReqNtid = 0x10,
  kFrameSize = 0x11,
  kMinStackSize = 0x12,
  kParamInfo = 0x17,
  kParamSize = 0x19,
  kRegCount = 0x2f,
  kCudaApiVersion = 0x37,
  kCtaPerCluster = 0x3d,
  kExplicitCluster = 0x3e,
  kMaxClusterRank = 0x3f,
  kParamInfoV2 = 0x45,
  kVrcCtaInitCount = 0x4a,
  kNumBarriers = 0x4c,
  kTcgen05TwoCtaUsed = 0x52,
  kAnnotations = 0x55,
  kBlocksAreClusters = 0x5b,
};

constexpr unsigned kKernelFlag = 0x10;
constexpr uint32_t kUnknownStack = 0xffffffff;
constexpr uint32_t kReservedShared = 1024;

struct Record {
  uint8_t attribute;
  uint32_t value;
  std::string_view payload;

  uint32_t word(size_t index) const { return load_at<uint32_t>(payload, index * 4); }
  v1::Dim3 dim3() const { return make_dim3(word(0), word(1), word(2)); }
};

// A record is a format byte, an attribute byte and 16 bits: a value, or a payload's length.
std::vector<Record> records_of(const Elf::Section* section) {
  constexpr uint8_t kByteFormat = 2;
  constexpr uint8_t kPayloadFormat = 4;
  std::vector<Record> records;
  for (std::string_view rest = section ? section->data : ""; !rest.empty();) {
    const auto format = load_at<uint8_t>(rest, 0);
    Record record{load_at<uint8_t>(rest, 1), load_at<uint16_t>(rest, 2), {}};
    rest.remove_prefix(4);
    if (format == kByteFormat) record.value &= 0xffU;
    if (format == kPayloadFormat) {
      if (record.value > rest.size()) throw MalformedElf("an attribute is cut short");
      record.payload = rest.substr(0, record.value);
      rest.remove_prefix(record.value);
    }
    records.push_back(record);
  }
  return records;
}

std::string_view tool_note(const Elf& elf) {
  const Elf::Section* note = elf.find(".note.nv.tkinfo");
  return note ? note->data : "";
}

Target target_in_header(const Elf& elf) {
  const uint32_t flags = elf.header().e_flags;
  // CUDA 12 writes ABI version 7 below sm_100, and marks `a` targets in the flags.
  if (elf.header().e_ident[EI_ABIVERSION] < 8) {
    return {.sm = flags & 0xffU, .suffix = (flags & 0x800U) != 0 ? 'a' : '\0'};
  }
  // From sm_100 on, CUDA 12 marks `a` targets with another bit, which CUDA 13 leaves clear.
  Target target{.sm = flags >> 8U & 0xffU, .suffix = (flags & 0x8U) != 0 ? 'a' : '\0'};
  for (const char suffix : {'a', 'f'}) {
    if (contains(tool_note(elf), fmt::format("sm_{}{}", target.sm, suffix))) target.suffix = suffix;
  }
  for (const Record& record : records_of(elf.find(".nv.compat"))) {
    if (record.attribute == kCompatArchSpecific && record.value == 1) target.suffix = 'a';
  }
  return target;
}

uint32_t cuda_version_of(const Elf& elf) {
  return parse_cuda_version(between(tool_note(elf), "release ", ",").value_or(""));
}

void read_own_attributes(const std::vector<Record>& records, v1::Kernel& kernel) {
  std::map<uint32_t, v1::Parameter> parameters;
  for (const Record& record : records) {
    switch (record.attribute) {
      case kParamInfo:
      case kParamInfoV2: {
        v1::Parameter& parameter = parameters[record.word(1) & 0xffffU];
        parameter.set_offset(record.word(1) >> 16U);
        parameter.set_size(record.attribute == kParamInfo ? record.word(2) >> 18U
                                                          : record.word(2) & 0xffffU);
        break;
      }
      case kParamSize: kernel.set_parameter_bytes(record.value); break;
      case kNumBarriers: kernel.set_barriers(record.value); break;
      case kMaxThreads:
        kernel.set_max_threads_per_block(record.word(0) * record.word(1) * record.word(2));
        break;
      case kReqNtid: *kernel.mutable_required_block() = record.dim3(); break;
      case kCtaPerCluster: *kernel.mutable_required_cluster() = record.dim3(); break;
      case kExplicitCluster: kernel.set_needs_cluster(true); break;
      case kMaxClusterRank: kernel.set_max_blocks_per_cluster(record.word(0)); break;
      case kVrcCtaInitCount: kernel.set_virtual_resources(record.value); break;
      case kTcgen05TwoCtaUsed: kernel.set_needs_block_pairs(true); break;
      case kBlocksAreClusters: kernel.set_grid_counts_clusters(true); break;
      default: break;
    }
  }
  for (const auto& [ordinal, parameter] : parameters) *kernel.add_parameters() = parameter;
}

// Registers and stack sizes are in one section for the whole file, by symbol index.
void read_shared_attributes(const Elf& elf, std::map<uint32_t, v1::Kernel>& kernels) {
  for (const Record& record : records_of(elf.find(".nv.info"))) {
    const bool stack = record.attribute == kFrameSize || record.attribute == kMinStackSize;
    if (!stack && record.attribute != kRegCount) continue;
    const auto found = kernels.find(record.word(0));
    if (found == kernels.end()) continue;
    v1::Kernel& kernel = found->second;
    if (!stack) {
      kernel.set_registers(record.word(1));
    } else if (record.word(1) != kUnknownStack) {
      kernel.set_local_bytes(std::max(kernel.local_bytes(), record.word(1)));
    }
  }
}

void read_spills(const std::vector<Record>& records, std::string_view code, v1::Kernel& kernel) {
  constexpr uint32_t kFirstToRecordSpills = 128;
  constexpr uint32_t kSpillOrRefill = 1;
  for (const Record& record : records) {
    if (record.attribute == kAnnotations ||
        (record.attribute == kCudaApiVersion && record.word(0) >= kFirstToRecordSpills)) {
      kernel.set_spill_store_bytes(kernel.spill_store_bytes());
      kernel.set_spill_load_bytes(kernel.spill_load_bytes());
    }
    if (record.attribute != kAnnotations) continue;
    // Pairs of a kind and an offset in the code.
    for (size_t at = 0; at + 1 < record.payload.size() / 4; at += 2) {
      if (record.word(at) == kSpillOrRefill && record.word(at + 1) + 16ULL <= code.size())
        sass::count_spill(code, record.word(at + 1), kernel);
    }
  }
}

class KernelReader {
 public:
  // `elf` and `symbols` must outlive the reader.
  KernelReader(const Elf& elf, const std::vector<Elf::Symbol>& symbols, uint32_t sm)
      : elf_(elf), symbols_(symbols), strings_(elf, symbols), sm_(sm) {}

  v1::Kernel read(const Elf::Symbol& symbol) const {
    const std::string name(symbol.name);
    const std::vector<Record> records = records_of(elf_.find(".nv.info." + name));
    const Elf::Section* code = elf_.section_of(symbol);
    v1::Kernel kernel;
    kernel.set_name(valid_utf8(name));
    // CUDA 12 keeps the barrier count in the flags of the code section.
    if (code != nullptr) kernel.set_barriers(code->header.sh_flags >> 20U & 0x1fU);
    read_own_attributes(records, kernel);
    if (const Elf::Section* shared = elf_.find(".nv.shared." + name)) {
      uint64_t size = shared->header.sh_size;
      const bool holds_reserved = sm_ >= 90 && elf_.header().e_type == ET_EXEC;
      if (holds_reserved && size >= kReservedShared) size -= kReservedShared;
      if (size > UINT32_MAX) throw MalformedElf("a shared memory size is absurd");
      kernel.set_static_shared_bytes(static_cast<uint32_t>(size));
    }
    if (code == nullptr || sm_ < sass::kFirstSm) return kernel;
    read_spills(records, code->data, kernel);
    kernel.set_synchronizes_grid(sass::synchronizes_grid(code->data, sm_));
    traits_of(*code, records).describe(kernel, [&] { return strings_.used_by(symbol); });
    if (std::string message = strings_.guard_message_of(symbol); !message.empty())
      kernel.set_stub_message(std::move(message));
    return kernel;
  }

 private:
  CodeTraits traits_of(const Elf::Section& code, const std::vector<Record>& records) const {
    sass::Context context;
    for (const Record& record : records) {
      if (record.attribute == kParamBank) context.first_parameter = record.word(1) & 0xffffU;
      if (record.attribute != kExterns) continue;
      for (size_t at = 0; at < record.payload.size() / 4; ++at) {
        const uint32_t index = record.word(at);
        const std::string_view name = index < symbols_.size() ? symbols_[index].name : "";
        (name == "vprintf"        ? context.prints
         : name == "__assertfail" ? context.asserts
                                  : context.calls_others) = true;
      }
    }
    CodeTraits traits;
    int calls_left = kMostCallsFollowed;
    add_traits(code, context, calls_left, traits);
    return traits;
  }

  // With -G nothing is inlined, so even __trap() and assert() are functions of their own.
  void add_traits(const Elf::Section& code, const sass::Context& context, int& calls_left,
                  CodeTraits& traits) const {
    sass::add_traits(code.data, context, traits, [&](uint64_t offset) {
      if (--calls_left < 0) {
        traits.on_unknown_call();
        return true;
      }
      const Elf::Symbol* callee = strings_.symbol_at(code, offset);
      if (callee == nullptr) return false;
      const Elf::Section* body = elf_.section_of(*callee);
      if (callee->name == "vprintf") {
        traits.on_print();
      } else if (callee->name == "__assertfail") {
        traits.on_assertion();
        traits.on_trap(false);
      } else if (body != nullptr && body != &code && body->name.starts_with(".text.") &&
                 callee->entry.st_value == 0) {
        add_traits(*body, context, calls_left, traits);
      } else {
        traits.on_unknown_call();
      }
      return true;
    });
    if (!traits.is_settled() && strings_.takes_address_of_function(code)) traits.on_unknown_call();
  }

  const Elf& elf_;
  const std::vector<Elf::Symbol>& symbols_;
  const KernelStrings strings_;
  const uint32_t sm_;
};

std::optional<int64_t> integer_value(const Elf& elf, const Elf::Symbol& symbol) {
  const Elf::Section* section = elf.section_of(symbol);
  if (ELF64_ST_TYPE(symbol.entry.st_info) == STT_SECTION || section == nullptr) return std::nullopt;
  if (section->name != ".nv.constant3" && !section->name.starts_with(".nv.global")) {
    return std::nullopt;
  }
  if (contains(symbol.name, "$")) return std::nullopt;
  const std::string_view bytes = elf.bytes_of(symbol);
  switch (symbol.entry.st_size) {
    case 2: return bytes.empty() ? 0 : load_at<uint16_t>(bytes, 0);
    case 4: return bytes.empty() ? 0 : load_at<int32_t>(bytes, 0);
    case 8: return bytes.empty() ? 0 : load_at<int64_t>(bytes, 0);
    default: return std::nullopt;
  }
}

v1::Artifact read_artifact(const Elf& elf) {
  if (elf.header().e_machine != EM_CUDA) throw MalformedElf("it holds no GPU code");
  const Target target = target_in_header(elf);
  if (target.sm < 10) throw MalformedElf("it names no architecture");
  v1::Artifact artifact;
  artifact.set_target(target.name());
  artifact.set_loadable(elf.header().e_type == ET_EXEC);
  artifact.set_cuda_version(cuda_version_of(elf));

  const std::vector<Elf::Symbol> symbols = elf.symbols();
  const KernelReader reader(elf, symbols, target.sm);
  std::map<uint32_t, v1::Kernel> kernels;
  for (uint32_t index = 0; index < symbols.size(); ++index) {
    const Elf::Symbol& symbol = symbols[index];
    if (ELF64_ST_TYPE(symbol.entry.st_info) != STT_FUNC) {
      if (const std::optional<int64_t> value = integer_value(elf, symbol)) {
        (*artifact.mutable_constants())[valid_utf8(symbol.name)] = *value;
      }
    } else if (is_kernel(symbol)) {
      kernels[index] = reader.read(symbol);
    }
  }
  read_shared_attributes(elf, kernels);
  for (auto& [index, kernel] : kernels) *artifact.add_kernels() = std::move(kernel);
  std::sort(artifact.mutable_kernels()->pointer_begin(), artifact.mutable_kernels()->pointer_end(),
            [](const v1::Kernel* a, const v1::Kernel* b) { return a->name() < b->name(); });
  return artifact;
}

}  // namespace

bool is_kernel(const Elf::Symbol& symbol) {
  return ELF64_ST_TYPE(symbol.entry.st_info) == STT_FUNC &&
         (symbol.entry.st_other & kKernelFlag) != 0 && symbol.section != SHN_UNDEF;
}

v1::Artifact read_cubin_without_demangling(std::string_view cubin) {
  try {
    return read_artifact(Elf(cubin));
  } catch (const MalformedElf& problem) {
    v1::Error error =
        make_error(v1::INVALID_CUBIN, fmt::format("not a readable cubin: {}", problem.what()));
    if (contains(cubin.substr(0, 4096), ".target sm_")) {
      add_fix(error, "this is PTX: assemble it with ptxas first");
    } else {
      add_fix(error, "`kiln check` reads fatbins, libraries and programs");
    }
    throw Refusal(error);
  }
}

v1::Artifact read_cubin(std::string_view cubin) {
  v1::Artifact artifact = read_cubin_without_demangling(cubin);
  for (v1::Kernel& kernel : *artifact.mutable_kernels()) {
    kernel.set_display_name(display_name(kernel.name()));
    add_parameter_kinds_from_name(kernel);
  }
  return artifact;
}

}  // namespace kiln
