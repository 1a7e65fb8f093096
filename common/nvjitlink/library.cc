#include "common/nvjitlink/library.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdio>

namespace kiln {
namespace {

// Collects what the process writes to one of its streams.
class Capture {
 public:
  explicit Capture(std::FILE* stream) : stream_(stream), file_(::memfd_create("stream", 0)) {
    if (!file_ || ::dup3(file_.get(), ::fileno(stream), 0) < 0)
      throw_errno("cannot capture a stream");
  }

  std::string text() const {
    std::fflush(stream_);
    std::string text(static_cast<size_t>(::lseek(file_.get(), 0, SEEK_END)), '\0');
    if (::pread(file_.get(), text.data(), text.size(), 0) < 0) throw_errno("cannot read a stream");
    return text;
  }

 private:
  std::FILE* stream_;
  Fd file_;
};

}  // namespace

LinkLibrary::LinkLibrary(const std::string& path) : SharedLibrary(path) {
  for (int major = 12; major < 20; ++major) {
    suffix_ = "_" + std::to_string(major) + "_0";
    if (symbol(symbol_of("Create")) != nullptr) return;
  }
  throw std::runtime_error("it has no nvJitLinkCreate");
}

std::string LinkLibrary::symbol_of(const std::string& function) const {
  return "__nvJitLink" + function + suffix_;
}

LinkOutput LinkLibrary::link(const LinkCall& call) const {
  const Capture standard_output(stdout);
  const Capture standard_error(stderr);
  LinkOutput output;
  void* link = nullptr;
  // nvJitLink keeps these pointers.
  const std::vector<const char*> options = c_strings(call.options);
  output.results = {
      invoke(symbol_of("Create"), &link, static_cast<uint32_t>(options.size()), options.data())};
  const auto goes_on = [&] {
    return output.results[0] == 0 && (output.results.back() == 0 || !call.stop_at_failure);
  };
  for (const LinkCall::Input& input : call.inputs) {
    if (!goes_on()) break;
    output.results.push_back(invoke(symbol_of("AddData"), link, input.kind, input.data.data(),
                                    input.data.size(), input.name ? input.name->c_str() : nullptr));
  }
  if (call.complete && goes_on()) output.results.push_back(invoke(symbol_of("Complete"), link));
  if (link != nullptr) {
    output.parts[kErrorLog] = fetch(link, "ErrorLog");
    output.parts[kInfoLog] = fetch(link, "InfoLog");
  }
  if (call.complete && goes_on()) {
    output.parts[kLinkedCubin] = fetch(link, "LinkedCubin");
    output.parts[kLinkedPtx] = fetch(link, "LinkedPtx");
    output.parts[kLinkedLtoIr] = fetch(link, "LinkedLTOIR");
  }
  output.standard_output = standard_output.text();
  output.standard_error = standard_error.text();
  return output;
}

LinkOutput::Part LinkLibrary::fetch(void* link, const std::string& what) const {
  LinkOutput::Part part;
  if (symbol(symbol_of("Get" + what)) == nullptr) return part;
  size_t size = 0;
  part.size_result = invoke(symbol_of("Get" + what + "Size"), link, &size);
  part.size = size;
  // nvJitLink may write a NUL past the size that it reported.
  part.data.assign(size + 1, '#');
  part.result = invoke(symbol_of("Get" + what), link, part.data.data());
  if (part.data.back() != '\0') part.data.pop_back();
  if (part.result != 0) part.data.clear();
  return part;
}

}  // namespace kiln
