#include "longcop/copula/fit.hpp"

#include <cmath>
#include <utility>
#include <vector>

#include "longcop/copula/arrays.hpp"
#include "longcop/copula/link.hpp"
#include "longcop/copula/regression.hpp"
#include "longcop/optimize/scalar_search.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::copula {
namespace {

/// For a large sample, the global search uses this many pairs, evenly spread through the sample.
constexpr Index kPilotPairs = 2048;
/// The tolerances in atanh(tau) of a global search and of a warm start. The latter is about a thousandth of a standard
/// error at 10,000 pairs.
constexpr double kSearchTolerance = 2e-7, kRefitTolerance = 1e-5;
/// The number of grid points for a family with dependence of both signs, and of one sign.
constexpr Index kTwoSidedGridSize = 17, kOneSidedGridSize = 9;
/// The grid is uniform in asinh(atanh(tau) / kGridScale).
constexpr double kGridScale = 0.6;
/// The initial step in atanh(tau) from a grid point, a pilot estimate, a warm start, and the estimate at another df.
constexpr double kGridStep = 0.1, kPilotStep = 0.03, kRefitStep = 0.04, kProfileStep = 0.005;
/// The multiple of `kRefitTolerance` that applies while a warm start profiles df.
constexpr double kProfileToleranceFactor = 3;
/// The initial value, initial step and tolerance of the search in 1 / df.
constexpr double kInverseDfStart = 0.15, kInverseDfStep = 0.05, kInverseDfTolerance = 2e-6;
/// The initial step and tolerance of that search from a warm start.
constexpr double kInverseDfRefitStep = 0.03, kInverseDfRefitTolerance = 2e-4;
/// The search in df restarts if a global search in theta increases the log-likelihood by more than this.
constexpr double kMinRestartGain = 1e-6;

struct SearchOptions {
  double step, tolerance;
};

/// The log-likelihood as a function of `position`, which is approximately atanh(tau). On this scale it is nearly
/// quadratic for every family.
class Likelihood {
 public:
  Likelihood(const Copula& copula, const Pairs& pairs, int threads)
      : copula_(copula), points_(copula, pairs, threads) {}

  double to_theta(double position) const { return copula_.family().approximate_theta_from_tau(std::tanh(position)); }
  double get_upper_bound() const { return std::atanh(kMaxFittedTau); }
  double get_lower_bound() const { return copula_.family().theta_range().lower_closed ? 0 : -get_upper_bound(); }

  double operator()(double position) {
    const Copula::Theta prepared_theta = copula_.prepare_theta(Block::Constant(to_theta(position)));
    return points_.compute_sum([&](Index, const Block* terms) { return copula_.log_density(terms, prepared_theta); });
  }

  ScalarPoint maximize_from(double position, double step, double tolerance = kSearchTolerance) {
    return find_local_maximum(std::ref(*this), position, step, get_lower_bound(), get_upper_bound(), tolerance);
  }

 private:
  const Copula& copula_;
  PointTerms points_;
};

/// Evaluates `likelihood` on a grid over the whole range, and returns the refined local maxima of the grid.
std::vector<ScalarPoint> find_peaks(Likelihood& likelihood) {
  // The grid is densest near independence, where maxima of opposite sign can be close together.
  const Index grid_size = likelihood.get_lower_bound() < 0 ? kTwoSidedGridSize : kOneSidedGridSize;
  const Vector grid =
      kGridScale * Eigen::ArrayXd::LinSpaced(grid_size, std::asinh(likelihood.get_lower_bound() / kGridScale),
                                             std::asinh(likelihood.get_upper_bound() / kGridScale))
                       .sinh();
  Vector values(grid_size);
  for (Index i = 0; i < grid_size; ++i) values[i] = likelihood(grid[i]);
  std::vector<ScalarPoint> maxima;
  for (Index i = 0; i < grid_size; ++i) {
    if ((i == 0 || values[i] > values[i - 1]) && (i == grid_size - 1 || values[i] >= values[i + 1])) {
      maxima.push_back(likelihood.maximize_from(grid[i], kGridStep));
    }
  }
  return maxima;
}

std::vector<ScalarPoint> find_peaks_from_pilot(const Copula& copula, const Pairs& sample, Likelihood& full_likelihood) {
  const Index pair_count = sample.u.size();
  Vector u(kPilotPairs), v(kPilotPairs), weights(sample.weights.size() > 0 ? kPilotPairs : 0);
  for (Index i = 0; i < kPilotPairs; ++i) {
    const Index row = compute_golden_ratio_index(i, pair_count);
    u[i] = sample.u[row];
    v[i] = sample.v[row];
    if (weights.size() > 0) weights[i] = sample.weights[row];
  }
  Likelihood pilot(copula, {u, v, sample.scale, weights}, 1);
  std::vector<ScalarPoint> maxima = find_peaks(pilot);
  for (ScalarPoint& peak : maxima) peak = full_likelihood.maximize_from(peak.x, kPilotStep);
  return maxima;
}

/// Estimates theta for `level` and stores it in `fit`. The search is local from `warm_start` if that is given, and
/// otherwise global.
void fit_level(const Copula& copula, const Pairs& pairs, int threads, std::optional<double> warm_start,
               const SearchOptions& search_options, Index level, Fit& fit) {
  Likelihood likelihood(copula, pairs, threads);
  std::vector<ScalarPoint> maxima;
  if (warm_start) {
    maxima = {likelihood.maximize_from(*warm_start, search_options.step, search_options.tolerance)};
  } else {
    maxima =
        pairs.u.size() < 2 * kPilotPairs ? find_peaks(likelihood) : find_peaks_from_pilot(copula, pairs, likelihood);
  }
  if (maxima.empty())
    throw DataError(
        format_message("The copula's likelihood is not finite at these ", pairs.u.size(), " pairs of u and v."));
  const ScalarPoint global_maximum = *std::ranges::max_element(maxima, {}, &ScalarPoint::value);
  fit.theta[level] = likelihood.to_theta(fit.position[level] = global_maximum.x);
  fit.llf += global_maximum.value;
  fit.theta_on_boundary[level] = Link(copula.family()).is_on_boundary(fit.theta[level]);
  fit.is_unimodal &= maxima.size() == 1;
}

Fit fit_theta(const Copula& copula, std::optional<double> df, const Sample& sample, int threads, const Fit* warm_start,
              const SearchOptions& search_options) {
  Fit fit(sample.level_count(), df);
  if (sample.is_regression()) {
    const Fit initial_fit =
        warm_start
            ? *warm_start
            : make_constant_start(copula, sample,
                                  fit_theta(copula, df, {sample.pairs}, threads, nullptr, search_options).theta[0]);
    fit_regression(copula, sample, threads, initial_fit, fit);
    return fit;
  }
  for (Index level = 0; level < sample.level_count(); ++level) {
    const Pairs pairs = sample.get_level_pairs(level);
    const auto initial_position = warm_start && warm_start->is_unimodal && !std::isnan(warm_start->position[level])
                                      ? std::optional(warm_start->position[level])
                                      : std::nullopt;
    if (pairs.u.size() > 1) fit_level(copula, pairs, threads, initial_position, search_options, level, fit);
  }
  return fit;
}

}  // namespace

Fitter::Fitter(std::string family, int rotation, std::optional<double> df)
    : family_(std::move(family)), rotation_(rotation), df_(df) {
  const bool is_df_estimated = !df && find_family(family_).has_df;
  const Copula validated_copula(family_, rotation_, is_df_estimated ? kMaxFittedDf : df);
  if (!is_df_estimated) fixed_df_copula_ = validated_copula;
}

Fit Fitter::fit(const Sample& sample, int threads, const Fit* warm_start) const {
  if (fixed_df_copula_)
    return fit_theta(*fixed_df_copula_, df_, sample, threads, warm_start, {kRefitStep, kRefitTolerance});

  // The profile likelihood is smooth in 1 / df, including at the Gaussian limit.
  std::optional<Fit> best_fit;
  const auto evaluate_profile = [&](double inverse_df) {
    // Theta changes little with df, and the profile's error is quadratic in theta's, so a small step and a loose
    // tolerance suffice.
    const Fit fit =
        fit_theta(make_copula(1 / inverse_df), 1 / inverse_df, sample, threads, best_fit ? &*best_fit : warm_start,
                  {best_fit ? kProfileStep : kRefitStep,
                   warm_start ? kProfileToleranceFactor * kRefitTolerance : kSearchTolerance});
    if (!best_fit || fit.llf > best_fit->llf) best_fit = fit;
    return fit.llf;
  };
  const double min_inverse_df = 1 / kMaxFittedDf, max_inverse_df = 1 / kMinFittedDf;
  const double best_inverse_df = warm_start
                                     ? find_local_maximum(evaluate_profile, 1 / *warm_start->df, kInverseDfRefitStep,
                                                          min_inverse_df, max_inverse_df, kInverseDfRefitTolerance)
                                           .x
                                     : find_local_maximum(evaluate_profile, kInverseDfStart, kInverseDfStep,
                                                          min_inverse_df, max_inverse_df, kInverseDfTolerance)
                                           .x;
  if (!warm_start && !sample.is_regression()) {
    // The global maximum in theta may differ at the estimated df, so repeat the global search.
    const Fit global_fit = fit_theta(make_copula(best_fit->df), best_fit->df, sample, threads, nullptr, {});
    if (global_fit.llf > best_fit->llf + kMinRestartGain) return fit(sample, threads, &global_fit);
    best_fit->is_unimodal = global_fit.is_unimodal;
  }
  best_fit->df_on_boundary = best_inverse_df == min_inverse_df || best_inverse_df == max_inverse_df;
  return *best_fit;
}

void check_fit_sample(const VectorView& u, const VectorView& v) {
  if (u.size() != v.size() || u.size() < 2) {
    throw DataError(
        format_message("A fit needs two or more pairs; u has ", u.size(), " values and v has ", v.size(), "."));
  }
  for (const auto& [values, name] : {std::pair{&u, "u"}, std::pair{&v, "v"}}) {
    for (Index start_index = 0; start_index < values->size(); start_index += kBlockSize) {
      const Block block = load_block(*values, start_index);
      check_probabilities(block, Scale::kUniform, name, start_index);
      if (block.min(1 - block).minCoeff() > 0) continue;
      throw DataError(format_message(name,
                                     " contains exactly 0 or 1, where the likelihood is not finite. "
                                     "If the values are ranks, divide them by n + 1."));
    }
  }
}

}  // namespace longcop::copula
