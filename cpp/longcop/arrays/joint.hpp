#pragma once

#include <array>

#include "longcop/arrays/mixed.hpp"
#include "longcop/joint/scores.hpp"

namespace longcop::arrays {

/// The specification of the copula that joins two outcomes.
struct Dependence {
  std::string copula = "gaussian";
  int rotation = 0;
  /// The degrees of freedom of the t copula. By default they are estimated.
  std::optional<double> df = {};
  joint::Scores scores = joint::Scores::kMarginal;
  /// A label for each row. Each distinct label has a separate theta. If empty, all rows share one theta.
  Labels by = {};
};

/// The result of `fit_joint`.
struct JointFit {
  std::array<MixedFit, 2> margins;
  /// The labels of `Dependence::by` that have pairs, in ascending order, or {0} if `by` is empty. `theta`, `tau`,
  /// `theta_se` and `tau_se` have one entry per label.
  std::vector<std::int64_t> levels;
  Vector theta, tau;
  /// The sandwich standard errors, which are NaN on a boundary. They are empty unless `Settings::inference` is true.
  Vector theta_se, tau_se;
  std::optional<double> df;
  double copula_llf;
  Index n_pairs;
  bool converged, singular;
};

/// Fits each margin to all rows that have its outcome, and then the copula to the rows that have both outcomes.
/// @param visits The subject and time of each row.
/// @param first The first outcome.
/// @param second The second outcome.
/// @param dependence The copula family, and the labels by which theta varies.
/// @param settings The margins' estimation method, whether to compute inference, and the thread count.
/// @return The fits of both margins and the estimates of the dependence.
/// @throws DataError If the arrays are invalid. A `RowError` has the index of the invalid row.
/// @throws ModelError If the specification is invalid.
JointFit fit_joint(const Visits& visits, const Outcome& first, const Outcome& second, const Dependence& dependence = {},
                   const Settings& settings = {});

}  // namespace longcop::arrays
