#include "longcop/mcmc/proposal.hpp"

#include <algorithm>
#include <cmath>

#include <boost/math/special_functions/gamma.hpp>

#include "longcop/math/linalg.hpp"

namespace longcop::mcmc {
namespace {

/// A mixture has at most `kMaxComponents` components, and at least `kDrawsPerParameter` draws per free parameter.
constexpr Index kMaxComponents = 6, kDrawsPerParameter = 10;
/// The number of EM iterations.
constexpr int kEmIterations = 6;
/// The weight that is added to each component to avoid division by 0, and the weight of its prior covariance.
constexpr double kMinTotalWeight = 1e-9, kPriorDrawsPerDimension = 2;
/// Lower limits on log ratios to the largest term, which prevent underflow.
constexpr double kMinLogResponsibility = -50.0, kMinLogDensityRatio = -100.0;

/// Returns the weighted mean and covariance of `rows`, which has one draw per row. The covariance is shrunk toward
/// `prior_covariance`.
GaussianComponent fit_weighted_component(const Matrix& rows, const VectorView& weights,
                                         const Matrix& prior_covariance) {
  const double total_weight = weights.sum() + kMinTotalWeight,
               prior_weight = kPriorDrawsPerDimension * static_cast<double>(rows.cols());
  GaussianComponent component{total_weight / static_cast<double>(rows.rows()),
                              rows.transpose() * weights / total_weight, prior_weight * prior_covariance};
  const Matrix centred_rows = weights.cwiseSqrt().asDiagonal() * (rows.rowwise() - component.mean.transpose());
  add_gram(centred_rows, component.root);
  component.root = compute_cholesky(component.root / (total_weight + prior_weight));
  return component;
}

Matrix whiten_rows(const Matrix& rows, const GaussianComponent& component) {
  Matrix inverse_root = component.root;
  invert_lower_in_place(inverse_root);
  return (rows.rowwise() - component.mean.transpose()).lazyProduct(inverse_root.transpose());
}

}  // namespace

GaussianComponent fit_gaussian(const Matrix& draws, const Matrix& root) {
  return fit_weighted_component(draws.transpose(), Vector::Ones(draws.cols()), root * root.transpose());
}

std::vector<GaussianComponent> fit_gaussian_mixture(const Matrix& draws, const Matrix& root) {
  const Index dimension = draws.rows(), draw_count = draws.cols();
  const Index component_count =
      std::clamp<Index>(draw_count / (kDrawsPerParameter * dimension * (dimension + 3) / 2), 1, kMaxComponents);
  const Matrix rows = draws.transpose(), prior_covariance = root * root.transpose();
  std::vector<GaussianComponent> components(component_count, fit_gaussian(draws, root));
  if (component_count == 1) return components;

  // Initialise with equal-sized slices along the first principal axis, which is the direction of any ridge.
  const Vector projections =
      rows * compute_eigensystem(components[0].root * components[0].root.transpose()).vectors.col(dimension - 1);
  Vector sorted_projections = projections;
  std::ranges::sort(sorted_projections);
  Eigen::ArrayXXd responsibilities(draw_count, component_count);
  for (Index k = 0; k < component_count; ++k) {
    responsibilities.col(k) = (projections.array() >= sorted_projections[k * draw_count / component_count] &&
                               projections.array() <= sorted_projections[(k + 1) * draw_count / component_count - 1])
                                  .cast<double>();
  }
  for (int iteration = 0; iteration < kEmIterations; ++iteration) {
    for (Index k = 0; k < component_count; ++k) {
      GaussianComponent& component = components[k] =
          fit_weighted_component(rows, responsibilities.col(k).matrix(), prior_covariance);
      responsibilities.col(k) = std::log(component.weight) - component.root.diagonal().array().log().sum() -
                                whiten_rows(rows, component).rowwise().squaredNorm().array() / 2;
    }
    responsibilities =
        (responsibilities.colwise() - responsibilities.rowwise().maxCoeff().eval()).max(kMinLogResponsibility).exp();
    responsibilities.colwise() /= responsibilities.rowwise().sum().eval();
  }
  return components;
}

void Proposal::add_component(const GaussianComponent& component, double weight, double df) {
  components_.push_back({{weight, component.mean, component.root}, df});
  total_weight_ += weight;
  const Index dimension = component.mean.size(), lane = (std::ssize(components_) - 1) % kLanes;
  if (lane == 0)
    packed_components_.push_back({std::vector(dimension * (dimension + 3) / 2, Lane::Zero().eval()), Lane::Ones(),
                                  Lane::Zero(), Lane::Constant(-1e300)});
  PackedComponents& packed = packed_components_.back();
  Matrix whitening = component.root;
  invert_lower_in_place(whitening);
  for (Index j = 0, term_index = 0; j < dimension; ++j) {
    packed.terms[term_index++][lane] = -whitening.row(j).dot(component.mean);
    for (Index i = 0; i <= j; ++i) packed.terms[term_index++][lane] = whitening(j, i);
  }
  const auto real_dimension = static_cast<double>(dimension);
  packed.df[lane] = df;
  packed.power[lane] = (df + real_dimension) / 2;
  // Boost's lgamma is used because the C library's writes the global `signgam`, which is not thread-safe.
  packed.log_factor[lane] = std::log(weight) + boost::math::lgamma((df + real_dimension) / 2) -
                            boost::math::lgamma(df / 2) - real_dimension / 2 * std::log(df / 2) -
                            component.root.diagonal().array().log().sum();
}

void Proposal::draw_position(Rng& rng, Vector& position) const {
  auto selected_entry = components_.begin();
  for (double remaining_weight = total_weight_ * draw_uniform(rng);
       selected_entry + 1 != components_.end() && (remaining_weight -= selected_entry->component.weight) > 0;)
    ++selected_entry;
  const double scale = std::sqrt(selected_entry->df / (2 * draw_gamma(rng, selected_entry->df / 2)));
  position = selected_entry->component.mean;
  for (Index j = 0, dimension = position.size(); j < dimension; ++j)
    position.tail(dimension - j) +=
        (scale * draw_normal(rng)) * selected_entry->component.root.col(j).tail(dimension - j);
}

double Proposal::log_density(const Vector& position) const {
  double max_log_density = -1e300, sum = 0;
  for (const auto& [terms, df, power, log_factor] : packed_components_) {
    Lane squared_distance = Lane::Zero();
    for (Index j = 0, term_index = 0; j < position.size(); ++j) {
      Lane whitened_coordinate = terms[term_index++];
      for (Index i = 0; i <= j; ++i) whitened_coordinate += terms[term_index++] * position[i];
      squared_distance += whitened_coordinate.square();
    }
    const Lane log_densities = log_factor - power * (1 + squared_distance / df).log();
    const double new_max = std::max(max_log_density, log_densities.maxCoeff());
    sum = (sum > 0 ? sum * std::exp(max_log_density - new_max) : 0) +
          (log_densities - new_max).max(kMinLogDensityRatio).exp().sum();
    max_log_density = new_max;
  }
  return max_log_density + std::log(sum);
}

}  // namespace longcop::mcmc
