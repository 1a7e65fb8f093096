// Kiln's two exception types. A Refusal reports a problem with a kernel or its launch. A
// ServiceError reports a malformed request or a failure of the service.
#pragma once

#include <stdexcept>
#include <string>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

class Refusal : public std::runtime_error {
 public:
  explicit Refusal(v1::Error error);
  Refusal(v1::ErrorCode code, const std::string& message);

  const v1::Error& error() const { return error_; }

 private:
  v1::Error error_;
};

// The values are those of gRPC's status codes.
enum class StatusCode {
  kOk = 0,
  kCancelled = 1,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kAborted = 10,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kUnauthenticated = 16,
};

class ServiceError : public std::runtime_error {
 public:
  ServiceError(StatusCode code, const std::string& message)
      : std::runtime_error(message), code_(code) {}

  StatusCode code() const { return code_; }

 private:
  StatusCode code_;
};

// Returns gRPC's name for the code, such as "UNAVAILABLE".
std::string status_name(StatusCode code);

// Formats the error as the `kiln` command prints it, on one or more lines, with no final newline.
std::string describe(const v1::Error& error);

}  // namespace kiln
