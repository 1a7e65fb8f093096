#include "common/nvjitlink/messages.h"

namespace kiln {

v1::RawLink to_message(LinkOutput output) {
  v1::RawLink raw;
  raw.mutable_results()->Add(output.results.begin(), output.results.end());
  for (LinkOutput::Part& part : output.parts) {
    v1::RawLink::Part& added = *raw.add_parts();
    added.set_size_result(part.size_result);
    added.set_size(part.size);
    added.set_result(part.result);
    added.set_data(std::move(part.data));
  }
  raw.set_standard_output(std::move(output.standard_output));
  raw.set_standard_error(std::move(output.standard_error));
  return raw;
}

LinkOutput from_message(v1::RawLink raw) {
  LinkOutput output{.results = {raw.results().begin(), raw.results().end()},
                    .standard_output = raw.standard_output(),
                    .standard_error = raw.standard_error()};
  for (int i = 0; i < std::min<int>(raw.parts_size(), kLinkPartCount); ++i) {
    v1::RawLink::Part& part = *raw.mutable_parts(i);
    output.parts[static_cast<size_t>(i)] = {part.size_result(), part.size(), part.result(),
                                            std::move(*part.mutable_data())};
  }
  return output;
}

}  // namespace kiln
