// One link for one target, as nvJitLink will be given it.
#pragma once

#include "common/launch/target.h"
#include "common/nvjitlink/call.h"
#include "kiln/v1/messages.pb.h"

namespace kiln {

struct LinkPlan {
  LinkCall call;
  std::vector<v1::LinkRequest::SourceFile> source_files;
  // Empty in strict mode.
  std::string target;
  bool strict = false;
  // For a compile of PTX, which can have no further input.
  bool is_assembly = false;
  // Each input's name as the caller gave it.
  std::vector<std::string> caller_names;
  // About options that were dropped.
  std::vector<v1::Diagnostic> notes;

  // Tells the kind by the content unless it is given. Throws INVALID_INPUT.
  void add_input(const std::string& name, std::string data,
                 v1::LinkInput::Kind kind = v1::LinkInput::KIND_UNSPECIFIED);
};

// These throw a Refusal, or a ServiceError for a request that is malformed.

LinkPlan plan_strict_link(const v1::LinkRequest& request);
// With no inputs yet.
LinkPlan plan_link(const v1::LinkRequest& request, const Target& target);
// For a program that is PTX.
LinkPlan plan_assembly(const v1::Program& program, const Target& target, v1::OutputKind kind);

bool is_ptx(const v1::Program& program);
// Whether the request asks for link-time optimisation, in any of the ways that it can.
bool wants_lto(const v1::LinkRequest& request, const Target& target);

}  // namespace kiln
