#include "longcop/median/absolute_error_density.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "longcop/optimize/scalar_search.hpp"

namespace longcop::median {
namespace {

/// Beyond this argument exp(-u) approaches underflow, so the exponential base density is clamped. Its logarithm is
/// corrected separately.
constexpr double kMaxExponent = 600;
/// The heavy base density is mostly a half-t density with 4 degrees of freedom, whose value at 0 is about that of the
/// exponential. A component of weight `kFarTailWeight` has a tail as heavy as the Cauchy's, so that the last partition
/// interval can accommodate any outlier. `kStudentScale` is the t scale times sqrt(df).
constexpr double kStudentScale = 1.5, kFarTailWeight = 0.01, kFarTailScale = 3;

struct BaseDensityValues {
  Block density, survival, log_derivative;
};

BaseDensityValues evaluate_base_density(BaseMeasure base_measure, const Block& u) {
  if (base_measure == BaseMeasure::kExponential) {
    const Block tail = (-u.min(kMaxExponent)).exp();
    return {tail, tail, Block::Constant(-1)};
  }
  // With x = u / root, the half-t survival function is (1 - x)^2 (2 + x) / 2.
  const Block root = (kStudentScale * kStudentScale + u.square()).sqrt(), sum = root + u,
              inverse_product = (root * sum).inverse();
  const Block one_minus_x = (kStudentScale * kStudentScale) * inverse_product,
              scaled_inverse_root = kStudentScale * inverse_product * sum,
              scaled_inverse_square = scaled_inverse_root.square();
  const Block far_survival = kFarTailScale / (kFarTailScale + u),
              student_density = (1 - kFarTailWeight) * scaled_inverse_square.square() * scaled_inverse_root,
              far_density = (kFarTailWeight / kFarTailScale) * far_survival.square();
  const Block density = student_density + far_density,
              derivative = (-5 / (kStudentScale * kStudentScale)) * u * scaled_inverse_square * student_density -
                           (2 / kFarTailScale) * far_survival * far_density;
  return {density, (1 - kFarTailWeight) * one_minus_x.square() * (3 - one_minus_x) / 2 + kFarTailWeight * far_survival,
          derivative / density};
}

}  // namespace

// A decreasing density f0 is a mixture of uniform densities on (0, atom), with mixing density -atom f0'(atom).
double compute_log_atom_density(BaseMeasure base_measure, double atom) {
  if (base_measure == BaseMeasure::kExponential) return std::log(atom) - atom;
  const BaseDensityValues base_values = evaluate_base_density(base_measure, Block::Constant(atom));
  return std::log(-atom * base_values.density[0] * base_values.log_derivative[0]);
}

double draw_atom(BaseMeasure base_measure, Rng& rng) {
  const double gamma = draw_gamma(rng, 2);
  if (base_measure == BaseMeasure::kExponential) return gamma;
  return draw_uniform(rng) < kFarTailWeight ? kFarTailScale * gamma / draw_gamma(rng, 1)
                                            : kStudentScale * std::sqrt(draw_gamma(rng, 1.5) / gamma);
}

AbsoluteErrorDensity AbsoluteErrorDensity::from_partition(BaseMeasure base_measure, Index interval_count) {
  AbsoluteErrorDensity absolute_density;
  absolute_density.base_measure_ = base_measure;
  absolute_density.has_base_measure_ = true;
  absolute_density.edges_.resize(interval_count - 1);
  const auto real_interval_count = static_cast<double>(interval_count);
  Vector density = Vector::Zero(interval_count + 1);  // The base density at each edge, followed by 0 for infinity.
  for (Index interval = 1; interval < interval_count; ++interval) {
    const auto compute_cdf_error = [&](double edge) {
      const BaseDensityValues base_values = evaluate_base_density(base_measure, Block::Constant(edge));
      density[interval] = base_values.density[0];
      return 1 - base_values.survival[0] - edge * base_values.density[0] -
             static_cast<double>(interval) / real_interval_count;
    };
    compute_cdf_error(absolute_density.edges_[interval - 1] = find_increasing_root(compute_cdf_error, 0, 1000));
  }
  // An atom greater than u contributes 1 / atom to f(u), and 1 - u / atom to S(u).
  absolute_density.weights_to_pieces_.setZero(3 * interval_count, interval_count);
  for (Index interval = 0; interval < interval_count; ++interval) {
    auto piece_rows = absolute_density.weights_to_pieces_.middleRows(3 * interval, 3);
    piece_rows.col(interval) << -real_interval_count * density[interval + 1],
        static_cast<double>(interval + 1) - real_interval_count, real_interval_count;
    for (Index later_interval = interval + 1; later_interval < interval_count; ++later_interval)
      piece_rows.col(later_interval) << real_interval_count * (density[later_interval] - density[later_interval + 1]),
          1, 0;
  }
  absolute_density.pieces_.resize(3, interval_count);
  absolute_density.set_weights(Vector::Constant(interval_count, 1 / real_interval_count));
  return absolute_density;
}

void AbsoluteErrorDensity::set_weights(const VectorView& weights) {
  pieces_.reshaped().noalias() = weights_to_pieces_ * weights;
}

AbsoluteErrorDensity AbsoluteErrorDensity::from_uniform_mixture(const VectorView& atoms, const VectorView& weights) {
  std::vector<Index> order(atoms.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return atoms[i]; });
  AbsoluteErrorDensity absolute_density;
  absolute_density.edges_ = atoms(order);
  absolute_density.pieces_.setZero(3, atoms.size() + 1);
  for (Index k = atoms.size() - 1; k >= 0; --k) {
    absolute_density.pieces_(0, k) = absolute_density.pieces_(0, k + 1) + weights[order[k]] / atoms[order[k]];
    absolute_density.pieces_(1, k) = absolute_density.pieces_(1, k + 1) + weights[order[k]];
  }
  const Vector heights = absolute_density.pieces_.row(0);
  const Vector log_heights = heights.array().max(1e-300).log();
  absolute_density.pieces_.row(2) = log_heights;
  return absolute_density;
}

void AbsoluteErrorDensity::evaluate(const Block& u, Values& values) const {
  values.u = u;
  Block constant, mass, base_weight;
  for (Index start_index = 0; start_index < kBlockSize; start_index += 4 * kLanes) {
    // The counts for this many rows remain in registers throughout the loop over the edges.
    Index counts[4 * kLanes] = {};
    for (double edge : edges_) {
      for (Index i = 0; i < 4 * kLanes; ++i) counts[i] += u[start_index + i] >= edge;
    }
    std::ranges::copy(counts, values.piece.data() + start_index);
  }
  for (Index i = 0; i < kBlockSize; ++i) {
    const double* piece = pieces_.data() + 3 * values.piece[i];
    constant[i] = piece[0];
    mass[i] = piece[1];
    base_weight[i] = piece[2];
  }
  if (!has_base_measure_) {
    values.log_density = base_weight;
    values.survival = mass - constant * u;
    return;
  }
  const auto [density, survival, log_derivative] = evaluate_base_density(base_measure_, u);
  const Block mixture_density = constant + base_weight * density;

  values.inverse_density = mixture_density.inverse();
  values.base_density = density;
  values.base_survival = survival;
  values.log_density = mixture_density.log();
  if (base_measure_ == BaseMeasure::kExponential) values.log_density -= (u - kMaxExponent).max(0.0);
  values.survival = mass - constant * u + base_weight * survival;
  values.log_density_derivative = base_weight * density * values.inverse_density * log_derivative;
}

void AbsoluteErrorDensity::add_gradient(const Values& values, const Block& log_density_gradient,
                                        const Block& survival_gradient, Matrix& piece_gradient) {
  const Block density_gradient = log_density_gradient * values.inverse_density,
              constant_gradient = density_gradient - survival_gradient * values.u;
  const Block base_weight_gradient = density_gradient * values.base_density + survival_gradient * values.base_survival;
  for (Index i = 0; i < kBlockSize; ++i) {
    double* piece = piece_gradient.data() + 3 * values.piece[i];
    piece[0] += constant_gradient[i];
    piece[1] += survival_gradient[i];
    piece[2] += base_weight_gradient[i];
  }
}

}  // namespace longcop::median
