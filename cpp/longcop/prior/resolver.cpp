#include "longcop/prior/resolver.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/runtime/exceptions.hpp"

namespace longcop {
namespace {

/// The scales of the default priors, as multiples of the least-squares residual standard deviation.
constexpr double kCoefficientPriorSd = 100, kSdPriorScale = 2.5;

/// Converts a variance's name to that of its standard deviation: "var(x)" to "sd(x)", and "sigma2" to "sigma".
std::string to_sd_name(const std::string& variance_name) {
  return variance_name.starts_with("var") ? "sd" + variance_name.substr(3)
                                          : variance_name.substr(0, variance_name.size() - 1);
}

}  // namespace

std::string get_posterior_name(std::span<const std::string> coefficient_names, const std::string& name) {
  return std::ranges::count(coefficient_names, name) > 0 ? "serial(" + name + ")" : name;
}

std::optional<Prior> PriorResolver::look_up_key(const std::string& key) {
  if (std::ranges::count(known_keys_, key) == 0) known_keys_.push_back(key);
  const auto entry = priors_.find(key);
  return entry == priors_.end() ? std::nullopt : std::optional(entry->second);
}

Matrix PriorResolver::build_coefficient_rows() {
  // Coefficient j equals basis_.row(j) (theta, -1)' / basis_(coefficient_count, coefficient_count).
  const Index coefficient_count = std::ssize(coefficient_names_);
  Matrix rows = basis_.topRows(coefficient_count);
  std::vector<Index> default_rows;
  for (Index j = 0; j < coefficient_count; ++j) {
    const std::string& name = coefficient_names_[j];
    std::optional<Prior> prior = look_up_key(name);
    if (!prior) prior = look_up_key("coefficients");
    if (prior) {
      if (prior->family() != Prior::Family::kNormal) {
        throw ModelError(format_message("The prior for the coefficient ", name, " must be Normal."));
      }
      rows(j, coefficient_count) += prior->first_parameter() * basis_(coefficient_count, coefficient_count);
      rows.row(j) /= basis_(coefficient_count, coefficient_count) * prior->second_parameter();
      continue;
    }
    // The default prior of theta is spherical with mean 0, which is the least-squares estimate. The marginal prior of a
    // subset of coefficients is therefore defined by an orthonormal basis of their rows, which two passes of
    // Gram-Schmidt compute.
    rows(j, coefficient_count) = 0;
    for (int pass = 0; pass < 2; ++pass) {
      for (Index previous_row : default_rows)
        rows.row(j) -= rows.row(j).dot(rows.row(previous_row)) * rows.row(previous_row);
      rows.row(j).stableNormalize();
    }
    default_rows.push_back(j);
  }
  for (Index j : default_rows) rows.row(j) /= kCoefficientPriorSd;
  return rows;
}

std::optional<Prior> PriorResolver::find(const std::string& name, double lower_bound, double upper_bound,
                                         const std::string& suffix) {
  const std::string key = get_posterior_name(coefficient_names_, name + suffix);
  const std::optional<Prior> group_prior = look_up_key(key),
                             shared_prior = suffix.empty() ? std::nullopt : find(name, lower_bound, upper_bound);
  return group_prior ? std::optional(group_prior->truncate(lower_bound, upper_bound, key)) : shared_prior;
}

std::optional<PriorResolver::ScalePrior> PriorResolver::find_scale_prior(const std::string& name) {
  const std::optional<Prior> variance_prior = find(name, 0, kInfinity), sd_prior = find(to_sd_name(name), 0, kInfinity);
  if (variance_prior && sd_prior)
    throw ModelError(
        format_message("There are priors for both ", name, " and ", to_sd_name(name), ". Specify only one."));
  if (variance_prior || sd_prior) return variance_prior ? ScalePrior{*variance_prior, 0.5} : ScalePrior{*sd_prior, 1};
  const std::optional<Prior> shared_prior = look_up_key("variances");
  return shared_prior ? std::optional(ScalePrior{shared_prior->truncate(0, kInfinity, "variances"), 0.5})
                      : std::nullopt;
}

PriorResolver::ScalePrior PriorResolver::make_default_scale_prior(double multiplier) const {
  return {Prior::half_t(3, kSdPriorScale * multiplier / std::abs(basis_(basis_.rows() - 1, basis_.cols() - 1))), 1};
}

void PriorResolver::check_all_used(const std::vector<std::string>& shared_keys) {
  std::erase_if(known_keys_, [&](const std::string& key) { return std::ranges::count(shared_keys, key) > 0; });
  known_keys_.insert(known_keys_.end(), shared_keys.begin(), shared_keys.end());
  for (const auto& [key, prior] : priors_) {
    if (std::ranges::count(known_keys_, key) > 0) continue;
    std::string valid_keys;
    for (const std::string& name : known_keys_) valid_keys += (valid_keys.empty() ? "'" : ", '") + name + "'";
    throw ModelError(format_message("This model takes no prior for '", key, "'. Choose from ", valid_keys, "."));
  }
}

}  // namespace longcop
