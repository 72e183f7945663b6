#pragma once

#include "longcop/covariance/serial/structure.hpp"
#include "longcop/prior/resolver.hpp"

namespace longcop::serial {

/// The prior of one parameter of a structure, expressed as a map from an unbounded coordinate to phi.
class ParameterPrior {
 public:
  /// Uses the structure's default prior for phi[i].
  ParameterPrior(const Structure& structure, Index i);
  /// Uses `reported_prior`, a prior on the reported value of the structure's only parameter that is already truncated
  /// to its range.
  ParameterPrior(const Structure& structure, const Prior& reported_prior);

  /// Returns phi and the log-density at `coordinate`. Beyond a bound that represents a limit, phi is clamped to it.
  Prior::Point evaluate(double coordinate) const;
  double to_coordinate(double phi) const;

 private:
  const Structure* structure_;
  Prior prior_;
  bool is_on_reported_value_;
  double lower_, upper_;
};

/// Returns the prior of phi[i]. This is the user's prior if the structure has one parameter and `resolver` has a prior
/// for it, and the structure's default otherwise. `suffix` follows the parameter's name, as in `PriorResolver::find`.
ParameterPrior resolve_prior(PriorResolver& resolver, const Structure& structure, Index i,
                             const std::string& suffix = "");

/// Returns the reported form of the structure's only parameter at `phi`.
ReportedParameter report_single_parameter(const Structure& structure, double phi, bool with_names = true);

}  // namespace longcop::serial
