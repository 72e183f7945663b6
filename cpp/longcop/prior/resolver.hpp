#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "longcop/prior/prior.hpp"

namespace longcop {

/// Priors by parameter name. The keys "coefficients" and "variances" apply to all such parameters that have no separate
/// key.
using Priors = std::map<std::string, Prior>;

/// Returns a covariance parameter's name in the posterior: "serial(name)" if `name` is in `coefficient_names`, and
/// otherwise `name`.
std::string get_posterior_name(std::span<const std::string> coefficient_names, const std::string& name);

/// Looks up user-specified priors by parameter name, and detects keys that match no parameter.
class PriorResolver {
 public:
  /// The arguments are borrowed.
  /// @param basis The regression's basis, from `compute_fixed_basis`. The default priors are scaled by it.
  /// @param coefficient_names The name of each regression coefficient.
  /// @param priors The priors that the user specified.
  PriorResolver(const Matrix& basis, std::span<const std::string> coefficient_names, const Priors& priors)
      : basis_(basis), coefficient_names_(coefficient_names), priors_(priors) {}

  /// Returns the matrix R for which the coefficients' prior density is proportional to exp(-|R (-theta, 1)'|^2 / 2),
  /// where theta is in the regression's basis.
  Matrix build_coefficient_rows();

  /// Returns the prior specified for `name` + `suffix`, truncated to (lower_bound, upper_bound). If there is none for a
  /// group's key, such as "rho[a]", the prior for `name` is used.
  std::optional<Prior> find(const std::string& name, double lower_bound, double upper_bound,
                            const std::string& suffix = "");

  /// A prior for a variable x, where x^power is a standard deviation.
  struct ScalePrior {
    Prior prior;
    double power;
  };
  /// Returns the prior specified for the variance `name`, for its standard deviation, or for "variances".
  std::optional<ScalePrior> find_scale_prior(const std::string& name);
  /// Returns the default half-t prior for the standard deviation of an effect whose column has root mean square 1 /
  /// `multiplier`.
  ScalePrior make_default_scale_prior(double multiplier = 1) const;

  /// Throws `ModelError` if a specified key has not been looked up and is not in `shared_keys`.
  void check_all_used(const std::vector<std::string>& shared_keys);

 private:
  std::optional<Prior> look_up_key(const std::string& key);

  const Matrix& basis_;
  std::span<const std::string> coefficient_names_;
  const Priors& priors_;
  std::vector<std::string> known_keys_;
};

}  // namespace longcop
