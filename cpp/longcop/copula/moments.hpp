#pragma once

#include "longcop/copula/family.hpp"
#include "longcop/math/tabulated.hpp"

namespace longcop::copula {

/// Spearman's rho for a family that has no closed form for it and whose theta increases from independence. It is
/// computed by quadrature and tabulated, so reuse one instance for all calls.
class SpearmanTable {
 public:
  explicit SpearmanTable(std::shared_ptr<const Family> family);
  double operator()(double theta) const;

 private:
  double independence_theta_;
  TabulatedFunction one_plus_rho_;
};

/// Returns the Pearson correlation of the normal scores of U and V.
double compute_score_correlation(const Family& family, double theta);

}  // namespace longcop::copula
