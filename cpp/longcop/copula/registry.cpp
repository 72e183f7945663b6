#include "longcop/runtime/registry.hpp"

#include "longcop/copula/family.hpp"

namespace longcop::copula {

// The build generates this file from `families/`. Each source file there defines a function with the file's name.
#include "longcop/copula/families.inc"

const FamilyEntry& find_family(const std::string& name) { return find_entry(entries(), name, "copula"); }

}  // namespace longcop::copula
