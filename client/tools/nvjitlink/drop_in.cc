// Intercepts nvJitLink's API, and sends links to Kiln. The real library creates each handle, and so
// validates the options, but it is given no input unless the link cannot be served.
//
// nvJitLink rejects a bad input when it is added, so each input is also tried alone, as a cached
// step.
#include <fcntl.h>

#include <cstdio>

#include "client/guest/descriptors.h"
#include "client/guest/drop_in/handles.h"
#include "client/guest/drop_in/library_call.h"
#include "common/nvjitlink/call.h"

// The getters are in the order of LinkPart.
// clang-format off
#define KILN_NVJITLINK_FUNCTIONS(X)                                           \
  X(Create) X(Destroy) X(AddData) X(AddFile) X(Complete)                      \
  X(GetLinkedCubinSize) X(GetLinkedCubin) X(GetLinkedPtxSize) X(GetLinkedPtx) \
  X(GetLinkedLTOIRSize) X(GetLinkedLTOIR) X(GetErrorLogSize) X(GetErrorLog)   \
  X(GetInfoLogSize) X(GetInfoLog)
// clang-format on

namespace kiln::dropin {

extern const Api nvjitlink_api;

namespace nvjitlink {
namespace {

#define KILN_NVJITLINK_ENUMERATOR(name) k##name,
enum Function : size_t { KILN_NVJITLINK_FUNCTIONS(KILN_NVJITLINK_ENUMERATOR) };

#define KILN_NVJITLINK_SYMBOL(name) "nvJitLink" #name,
constexpr const char* kFunctions[] = {KILN_NVJITLINK_FUNCTIONS(KILN_NVJITLINK_SYMBOL)};
static_assert(std::size(kFunctions) <= kMaxFunctions);
static_assert(kGetInfoLogSize == kGetLinkedCubinSize + 2 * kInfoLog);

constexpr int kPtxInput = 2;

// A link takes several requests, of which only the last is counted and verified.
enum Purpose { kPartialLink, kEndsLink };

// Empty if the file cannot be read. Opening a pipe would disturb the real library's own read.
std::string contents_at(const char* path) {
  struct stat status {};
  if (::stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return "";
  return guest::contents_of(Fd(::open(path, O_RDONLY | O_CLOEXEC)).get()).value_or("");
}

// Returns the input that a call adds, or nullopt if only the real library can judge the arguments.
std::optional<LinkCall::Input> input_of(size_t function, const Arguments& arguments) {
  LinkCall::Input input{static_cast<int>(reinterpret_cast<intptr_t>(arguments[1]))};
  const auto* name = static_cast<const char*>(arguments[function == kAddFile ? 2 : 4]);
  if (name != nullptr) input.name = name;
  if (arguments[2] == nullptr) return std::nullopt;
  input.data = function == kAddFile ? contents_at(name)
                                    : std::string(static_cast<const char*>(arguments[2]),
                                                  reinterpret_cast<size_t>(arguments[3]));
  return input.data.empty() ? std::nullopt : std::optional(std::move(input));
}

class Link {
 public:
  Link() = default;
  Link(const Binding& real, void* handle, std::vector<std::string> options)
      : real_(&real), handle_(handle), call_{.options = std::move(options), .complete = false} {}

  const Binding& real() const { return *real_; }

  int call(size_t function, const Arguments& arguments) {
    std::optional<int> result;
    if (!fell_back_) {
      result = function == kComplete  ? complete()
               : function < kComplete ? add(function, arguments)
                                      : get(function, arguments);
    }
    return result ? *result : real_->call(function, arguments);
  }

 private:
  // These three functions return nothing if the call is for the real library.

  std::optional<int> add(size_t function, const Arguments& arguments) {
    std::optional<LinkCall::Input> input = input_of(function, arguments);
    if (!input) return fall_back("an input is null, empty or cannot be read");
    if (call_.complete) return fall_back("an input is added to a link that is complete");
    // Assembling is nearly all of a link of PTX alone, so the link that may follow is made now.
    const bool whole = call_.inputs.empty() && input->kind == kPtxInput;
    LinkCall alone{call_.options, {}, whole};
    alone.inputs.push_back(std::move(*input));
    const std::optional<LinkOutput> tried = ask(alone, kPartialLink);
    if (!tried || tried->results.size() < 2) return fall_back("");
    call_.inputs.push_back(std::move(alone.inputs[0]));
    output_.reset();
    const bool failed = tried->results[1] != 0;
    // What follows a failure depends on all that came before.
    if (!failed && !ended_ && (!merges_on_add_ || call_.inputs.size() == 1)) return 0;
    if (bring_up_to_date(failed ? kEndsLink : kPartialLink)) return output_->results.back();
    call_.inputs.pop_back();
    return fall_back("");
  }

  std::optional<int> complete() {
    if (call_.complete) return fall_back("nvJitLinkComplete is called twice for one link");
    call_.complete = true;
    if (bring_up_to_date(kEndsLink)) return output_->results.back();
    call_.complete = false;
    return fall_back("");
  }

  std::optional<int> get(size_t function, const Arguments& arguments) {
    // The real library answers if nothing has been added yet, or if it must reject a null argument.
    if ((call_.inputs.empty() && !call_.complete) || arguments[1] == nullptr) return std::nullopt;
    const size_t index = (function - kGetLinkedCubinSize) / 2;
    if (!call_.complete && index < kErrorLog)
      return fall_back("its output is asked for before it is complete");
    if (!output_ && !bring_up_to_date(kPartialLink)) return fall_back("");
    const LinkOutput::Part& part = output_->parts.at(index);
    if (part.size_result < 0) return std::nullopt;
    if ((function - kGetLinkedCubinSize) % 2 != 0) {
      std::ranges::copy(part.data, static_cast<char*>(arguments[1]));
      return part.result;
    }
    if (part.size_result == 0) *static_cast<size_t*>(arguments[1]) = part.size;
    return part.size_result;
  }

  std::optional<LinkOutput> ask(const LinkCall& call, Purpose purpose) {
    wire::Writer encoded;
    write_link_call(encoded, call);
    guest::Message request;
    request.add("call", encoded.bytes()).add("working_directory", guest::working_directory());
    request.add("ends_link", !ended_ && purpose == kEndsLink ? 1 : 0)
        .add("made_entry", made_entry_);
    const auto reply = ask_relay(*real_, real_->unservable, std::move(request)).reply;
    if (!reply) return std::nullopt;
    made_entry_ = reply->text("made_entry");
    merges_on_add_ = reply->number("merges_on_add") != 0;
    ended_ = ended_ || purpose == kEndsLink;
    wire::Reader output(reply->text("output"));
    return read_link_output(output);
  }

  // Gets the output of all the calls so far, and prints what is new in it.
  bool bring_up_to_date(Purpose purpose) {
    output_ = ask(call_, purpose);
    if (!output_) return false;
    const auto print_rest = [](const std::string& text, size_t& printed, std::FILE* stream) {
      if (text.size() > printed) std::fwrite(&text[printed], 1, text.size() - printed, stream);
      printed = std::max(printed, text.size());
    };
    print_rest(output_->standard_output, printed_to_output_, stdout);
    print_rest(output_->standard_error, printed_to_error_, stderr);
    return true;
  }

  // Repeats the calls so far on the real handle. `reason` is empty if the relay has already
  // recorded why the link falls back.
  std::nullopt_t fall_back(const char* reason) {
    if (reason[0] != '\0') ask_relay(*real_, reason, {});
    fell_back_ = true;
    for (LinkCall::Input& input : call_.inputs) {
      real_->call(kAddData,
                  {handle_, as_argument(static_cast<size_t>(input.kind)), input.data.data(),
                   as_argument(input.data.size()), input.name ? input.name->data() : nullptr});
    }
    if (call_.complete) real_->call(kComplete, {handle_});
    return std::nullopt;
  }

  const Binding* real_ = nullptr;
  void* handle_ = nullptr;
  // The calls so far, and their output once it has been asked for.
  LinkCall call_;
  std::optional<LinkOutput> output_;
  // The last entry that nvJitLink had to run for, if it has run for any part of this link.
  std::string made_entry_;
  // The link has been counted, at its completion or at its first failure.
  bool ended_ = false;
  bool merges_on_add_ = false;
  bool fell_back_ = false;
  size_t printed_to_output_ = 0;
  size_t printed_to_error_ = 0;
};

int create(const Binding& real, const Arguments& arguments) {
  const int result = real.call(kCreate, arguments);
  std::vector<std::string> options;
  if (result == 0 && copy_strings(arguments[1], arguments[2], options)) {
    void* handle = *static_cast<void**>(arguments[0]);
    Handles<Link>::add(handle, Link(real, handle, std::move(options)));
  }
  return result;
}

int dispatch(size_t function, const Route& route, const Arguments& arguments) {
  void* handle = function == kCreate ? nullptr : arguments[0];
  if (function == kDestroy && handle != nullptr) handle = *static_cast<void**>(handle);
  Link* link = Handles<Link>::find(handle);
  if (link == nullptr) {
    const Binding& real = binding_of(nvjitlink_api, route);
    return function == kCreate ? create(real, arguments) : real.call(function, arguments);
  }
  if (function != kDestroy) return link->call(function, arguments);
  return Handles<Link>::remove(handle).mapped().real().call(function, arguments);
}

bool is_library(std::string_view file) {
  return file.starts_with("libnvJitLink.") || file.starts_with("libnvJitLink-");
}

}  // namespace

// A caller that was built for a later minor release than these is not intercepted.
#define KILN_NVJITLINK_EXPORT(name, major, minors)                                               \
  KILN_DEFINE_WRAPPER(kiln_link##name##major, nvjitlink_api, k##name, "libnvJitLink.so." #major) \
  __asm__(".symver kiln_link" #name #major ", nvJitLink" #name "@libnvJitLink.so." #major        \
          "\n"                                                                                   \
          ".irp minor," minors                                                                   \
          "\n"                                                                                   \
          ".globl kiln_link" #name #major                                                        \
          "_\\minor\n"                                                                           \
          ".set kiln_link" #name #major "_\\minor, kiln_link" #name #major                       \
          "\n"                                                                                   \
          ".symver kiln_link" #name #major                                                       \
          "_\\minor, "                                                                           \
          "__nvJitLink" #name "_" #major "_\\minor@libnvJitLink.so." #major                      \
          "\n"                                                                                   \
          ".endr");
#define KILN_NVJITLINK_EXPORTS(name)                     \
  KILN_NVJITLINK_EXPORT(name, 12, "0,1,2,3,4,5,6,7,8,9") \
  KILN_NVJITLINK_EXPORT(name, 13, "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15")

KILN_NVJITLINK_FUNCTIONS(KILN_NVJITLINK_EXPORTS)

}  // namespace nvjitlink

constinit const Api nvjitlink_api = {.tool = "nvjitlink",
                                     .label = "nvJitLink",
                                     .prefix = "nvJitLink",
                                     .functions = nvjitlink::kFunctions,
                                     .suffixed = true,
                                     .is_library = nvjitlink::is_library,
                                     .internal_error = 6,
                                     .answer = nvjitlink::dispatch};

}  // namespace kiln::dropin
