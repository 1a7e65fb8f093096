// What the driver says of a GPU and a kernel, as fields of an Event's JSON. Each ends in a comma.
#pragma once

#include <string>

namespace kiln::explaining {

std::string text_field(const char* name, const char* text);
std::string number_field(const char* name, long long number);

std::string result_field(int result);
// Negative means the current one.
std::string device_field(int ordinal);
// `handle` is a CUfunction or a CUkernel, or null. `name` serves where the driver gives none.
std::string kernel_fields(void* handle, const char* name, int ordinal);

// Fields that end in a comma, as one such field.
std::string object_field(const char* name, std::string fields);

}  // namespace kiln::explaining
