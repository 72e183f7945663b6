#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace longcop::serial {

/// The options of a serial structure, by name. An absent option takes the structure's default.
using Options = std::map<std::string, std::variant<double, std::string, std::vector<double>>>;

/// Looks up an option of type `Value`.
/// @param options The options to search.
/// @param name The option's name.
/// @return Its value, or `std::nullopt` if it is absent or has another type.
template <class Value>
std::optional<Value> get_option(const Options& options, const std::string& name) {
  const auto entry = options.find(name);
  const Value* value = entry == options.end() ? nullptr : std::get_if<Value>(&entry->second);
  return value ? std::optional(*value) : std::nullopt;
}

}  // namespace longcop::serial
