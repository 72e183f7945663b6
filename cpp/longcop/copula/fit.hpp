#pragma once

#include <optional>
#include <string>

#include "longcop/copula/sample.hpp"

namespace longcop::copula {

/// The bounds of an estimated df.
inline constexpr double kMinFittedDf = 1, kMaxFittedDf = 1000;

/// Maximum likelihood estimation for one family and rotation. Copies share lookup tables and may run concurrently.
class Fitter {
 public:
  /// If the family has degrees of freedom and `df` is empty, they are estimated.
  Fitter(std::string family, int rotation, std::optional<double> df);

  /// Fits `sample` by a global search for each level. If `warm_start` is a unimodal fit to similar data, the search is
  /// local from its estimates.
  Fit fit(const Sample& sample, int threads, const Fit* warm_start = nullptr) const;

  Copula make_copula(std::optional<double> df) const {
    return fixed_df_copula_ ? *fixed_df_copula_ : Copula(family_, rotation_, df);
  }
  bool estimates_df() const { return !fixed_df_copula_; }

 private:
  std::string family_;
  int rotation_;
  std::optional<double> df_;
  std::optional<Copula> fixed_df_copula_;
};

/// Throws `DataError` unless `u` and `v` have the same length, at least 2, and all values are strictly between 0 and 1.
void check_fit_sample(const VectorView& u, const VectorView& v);

}  // namespace longcop::copula
