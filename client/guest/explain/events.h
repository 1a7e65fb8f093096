// Writes this process's events for `kiln run`. Thread-safe, and silent if it cannot write.
#pragma once

#include <string>
#include <string_view>

namespace kiln::explaining {

// Whether `kiln run` named a folder. Called once, before the others.
bool start_events();

// `fields` each end in a comma.
void write_refusal(const std::string& fields);
// As write_refusal, with a copy of the image that was being loaded. That memory may be gone by now.
void write_refused_load(const std::string& fields, std::string_view image);
// Of each name, only the last is kept.
void write_notice(const char* name, const std::string& fields);

}  // namespace kiln::explaining
