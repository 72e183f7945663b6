#pragma once

#include <string>
#include <vector>

#include "longcop/runtime/exceptions.hpp"

namespace longcop {

/// Returns the entry called `name`, or throws `ModelError`. `kind` describes the entries in the error message.
template <class Entry>
const Entry& find_entry(const std::vector<Entry>& entries, const std::string& name, const char* kind) {
  std::string valid_names;
  for (const Entry& entry : entries) {
    if (entry.name == name) return entry;
    valid_names += (valid_names.empty() ? "'" : ", '") + entry.name + "'";
  }
  throw ModelError(format_message("Unknown ", kind, " '", name, "'. Choose from ", valid_names, "."));
}

}  // namespace longcop
