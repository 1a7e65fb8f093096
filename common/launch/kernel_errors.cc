#include "common/launch/kernel_errors.h"

#include "common/base/errors.h"
#include "common/base/text.h"

namespace kiln {

void add_shared_memory_parts(v1::Error& error, uint64_t static_bytes, uint64_t dynamic_bytes) {
  for (const auto& [part, bytes] :
       {std::pair{"static", static_bytes}, {"dynamic", dynamic_bytes}}) {
    v1::Quantity& quantity = *error.add_parts();
    quantity.set_name(part);
    quantity.set_value(bytes);
  }
}

v1::Error stub_error(const v1::Kernel& kernel, const std::string& target) {
  const std::string& other = kernel.real_code_in();
  const std::string& ending = kernel.stub_message();
  const bool has_text = ending != "(no message)";
  std::string message = fmt::format("on {}, {} ", target, kernel.display_name());
  if (other.empty()) {
    message += "is a stub, as an architecture guard leaves one, and ";
    message += has_text ? "ends with: " + ending : "can do nothing but abort";
  } else {
    // Such a kernel may abort on one path alone, and return on the others.
    message += "does nothing";
    if (!ending.empty()) message += has_text ? ", and may end with: " + ending : ", and may abort";
  }
  if (!other.empty()) message += fmt::format("; it has real code for {}", other);
  v1::Error error = make_error(v1::ARCH_GUARD_STUB, message);
  add_fix(error, "compile for the architecture that it was written for, or use another variant");
  return error;
}

}  // namespace kiln
