#include "longcop/arrays/median.hpp"

#include "longcop/arrays/rows.hpp"
#include "longcop/math/basis.hpp"
#include "longcop/median/l1.hpp"
#include "longcop/median/sandwich.hpp"

namespace longcop::arrays {

MedianFit fit_median(Labels subject, Numbers y, const Table& x, const Settings& settings) {
  const SortedRows rows(LabelCodes(subject).codes, {}, y);
  const Matrix sorted_x = rows.gather_rows("x", x);
  std::vector<std::string> names = make_numbered_names("x", x.columns);
  names.emplace_back("y");
  const Matrix basis = compute_fixed_basis(sorted_x, rows.y, names);
  const median::L1Fit fit = median::fit_l1(sorted_x, rows.y, basis);
  MedianFit result{fit.beta,     {}, fit.absolute_residual_sum / 2, rows.y.size(), rows.schedule().series_count(),
                   fit.converged};
  if (settings.inference) {
    const Matrix covariance_root = median::compute_sandwich_root(
        sorted_x, rows.y, fit.beta, basis, as_map(rows.offsets), panel::GroupingFactor(result.n_subjects));
    result.covariance = covariance_root * covariance_root.transpose();
  }
  return result;
}

}  // namespace longcop::arrays
