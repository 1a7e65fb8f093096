// Helpers that parse the replies of AWS's services.
#pragma once

#include <google/protobuf/util/time_util.h>

#include <pugixml.hpp>

#include "common/base/text.h"
#include "server/cache/shared/s3/http.h"

namespace kiln {

// Returns an empty document if the reply's body is not XML.
inline pugi::xml_document xml_of(const HttpReply& reply) {
  pugi::xml_document document;
  if (!document.load_buffer(reply.body.data(), reply.body.size())) document.reset();
  return document;
}

// Returns the status and the error code, such as "403 AccessDenied". The rest of the error is left
// out, since it may repeat the request's credentials.
inline std::string error_in(const HttpReply& reply) {
  constexpr size_t kLongestCode = 48;
  const std::string code = xml_of(reply).select_node("//Error/Code").node().text().get();
  return std::string(
      trim(fmt::format("{} {}", reply.status, leading_identifier(code).substr(0, kLongestCode))));
}

// Parses an RFC 3339 time. Returns nothing if it is malformed.
inline std::optional<std::time_t> time_in(const std::string& text) {
  google::protobuf::Timestamp time;
  if (!google::protobuf::util::TimeUtil::FromString(text, &time)) return std::nullopt;
  return time.seconds();
}

}  // namespace kiln
