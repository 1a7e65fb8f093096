// Computes and inspects the verdicts for all the launches and devices of a request.
#pragma once

#include <functional>

#include "kiln/v1/messages.pb.h"

namespace kiln {

template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

// Returns a verdict for each pair of a device and a launch, or for each device alone if there are
// no launches. If `devices` is empty, the launches are checked against `own_device`.
Repeated<v1::Verdict> validate_all(const v1::Artifact& artifact,
                                   const Repeated<v1::Launch>& launches,
                                   const Repeated<v1::Device>& devices,
                                   const v1::Device& own_device);

// Answers a ValidateRequest. `fetch` must return the artifact with the given id, or throw a
// Refusal.
v1::ValidateResponse validate_subject(const v1::ValidateRequest& request,
                                      const std::function<v1::Artifact(const std::string&)>& fetch);

// Returns the error of the first refused verdict, or null if none was refused.
const v1::Error* first_refusal(const Repeated<v1::Verdict>& verdicts);

// Returns the result's own error, or else the error of its first refused verdict, or else null.
const v1::Error* error_of(const v1::TargetResult& result);

}  // namespace kiln
