#include "longcop/runtime/registry.hpp"

#include "longcop/covariance/serial/structure.hpp"

namespace longcop::serial {

// CMake generates this list from `structures/`, where each file defines a function with the file's base name.
#include "longcop/covariance/structures.inc"

const StructureEntry& find_structure(const std::string& name) {
  return find_entry(entries(), name, "serial structure");
}

}  // namespace longcop::serial
