// Prints the results of compiles and links, and the verdicts of their launch checks.
#pragma once

#include "common/launch/verdicts.h"

namespace kiln::cli {

// These print a result or its verdicts. `made` is the verb for a miss, such as "compiled" or
// "linked". print_verdicts returns whether any launch was refused.
void print_result(const v1::TargetResult& result, std::string_view made, bool full_log);
bool print_verdicts(const Repeated<v1::Verdict>& verdicts);
// Returns a text such as "32 registers, 0 B static shared".
std::string resources_text(const v1::Kernel& kernel);
// Lists the kernels of an artifact, or warns that it has none.
void print_kernels(const v1::Artifact& artifact);

// Returns "H100 SXM (sm_90a)" for a named GPU, or "sm_90a" for a bare architecture.
std::string target_label(const std::string& target, const v1::Device& device);

// Returns a short form of the error, such as "SHARED_MEMORY_EXCEEDED (131,072 > 101,376)".
std::string refusal_text(const v1::Error& error);

}  // namespace kiln::cli
