// Plans one link for one target: the options and inputs that nvJitLink will be given.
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
  // True if this is a compile request for a PTX program, which can have no further input.
  bool is_assembly = false;
  // Each input's name as the caller gave it.
  std::vector<std::string> caller_names;
  // Diagnostics about options that were dropped, and code that will be left out.
  std::vector<v1::Diagnostic> notes;

  // Appends an input, and detects its kind from its content unless `kind` is given. Throws a
  // Refusal with INVALID_INPUT if the input cannot be linked.
  void add_input(const std::string& name, std::string data,
                 v1::LinkInput::Kind kind = v1::LinkInput::KIND_UNSPECIFIED);
};

// The three planning functions throw a Refusal for invalid options or inputs, and a ServiceError
// for a request that is malformed.

LinkPlan plan_strict_link(const v1::LinkRequest& request);
// Returns a plan that has no inputs yet. Add them with add_input().
LinkPlan plan_link(const v1::LinkRequest& request, const Target& target);
// Returns the plan that assembles a PTX program into a cubin.
LinkPlan plan_assembly(const v1::Program& program, const Target& target, v1::OutputKind kind);

bool is_ptx(const v1::Program& program);
// Whether the request asks for link-time optimisation, in any of the ways that it can.
bool wants_lto(const v1::LinkRequest& request, const Target& target);

}  // namespace kiln
