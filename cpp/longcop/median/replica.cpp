#include "longcop/median/replica.hpp"

#include <cmath>

namespace longcop::median {
namespace {

/// The number of proposals of each kind in one update of the mixture.
constexpr int kAtomMoves = 8, kWeightMoves = 6, kStickMoves = 2;
/// The smallest scale of a random-walk step, relative to the largest.
constexpr double kMinStepRatio = 0.01;
/// The largest scales of the steps in an atom's logarithm, in the log odds of two weights, and in log sigma.
constexpr double kMaxLogAtomStep = 1, kMaxLogOddsStep = 5, kMaxLogScaleStep = 1;
/// The standard deviation of each initial coordinate, times the square root of the row count.
constexpr double kInitialJitter = 2;
/// The factor by which the largest atom grows until the initial likelihood is finite.
constexpr double kAtomGrowthFactor = 1.5;
/// The limit on the number of such steps.
constexpr int kMaxAtomGrowthSteps = 300;
/// The probabilities that an atom is proposed from its prior, and that weight is exchanged with the next larger atom.
constexpr double kPriorDrawProbability = 0.3, kNeighbourProbability = 0.5;
/// The minimum mixture weight, and the value at which a running product is moved into a logarithm. Together they
/// prevent underflow.
constexpr double kMinWeight = 1e-150, kMinProduct = 1e-100;

Index draw_index(Rng& rng, Index index_count) {
  return static_cast<Index>(draw_uniform(rng) * static_cast<double>(index_count));
}

/// Draws a normal step whose scale is log-uniform from `kMinStepRatio` * `max_scale` to `max_scale`, because no single
/// scale suits both an atom with a large weight and one with a negligible weight.
double draw_step(Rng& rng, double max_scale) {
  // The two draws are separate statements, because their order within one expression would depend on the compiler.
  const double scale = max_scale * std::pow(kMinStepRatio, draw_uniform(rng));
  return scale * draw_normal(rng);
}

}  // namespace

Replica::Replica(const Design& design, const ParameterTransform& transform, Rng& rng)
    : design_(design),
      layout_(design.layout),
      transform_(transform),
      likelihood_(design),
      position_(transform.compute_start()),
      parameters_(Vector::Zero(layout_.size())) {
  likelihood_.randomize_responses(rng);
  for (double& coordinate : position_)
    coordinate += kInitialJitter * draw_normal(rng) / std::sqrt(static_cast<double>(design.row_count()));
  log_prior_ = transform_.set_point(position_, parameters_);
  weights(parameters_).setConstant(1 / static_cast<double>(layout_.weight_count));
  for (double& atom : atoms(parameters_)) atom = draw_atom(design.specification.base_measure, rng);
  // Atoms drawn from the prior rarely cover the largest residual, so enlarge one until the likelihood is finite.
  for (int iteration = 0; !std::isfinite(log_likelihood_ = likelihood_.compute_value(parameters_, nullptr));
       ++iteration) {
    if (layout_.atom_count == 0 || iteration == kMaxAtomGrowthSteps) throw DataError(kNoStartMessage);
    atoms(parameters_)[0] = kAtomGrowthFactor * atoms(parameters_).maxCoeff();
  }
}

bool Replica::accept_or_reject(double log_ratio, double power, Rng& rng, double* acceptance_probability) {
  if (acceptance_probability) *acceptance_probability = 0;
  if (!std::isfinite(log_ratio)) return false;
  const double log_likelihood = likelihood_.compute_value(proposal_, nullptr);
  log_ratio += power * (log_likelihood - log_likelihood_);
  if (acceptance_probability) *acceptance_probability = std::exp(std::min(log_ratio, 0.0));
  if (!(std::log(draw_uniform(rng)) < log_ratio)) return false;
  parameters_.swap(proposal_);
  log_likelihood_ = log_likelihood;
  return true;
}

double Replica::update_coordinates(const Vector& proposed_position, double log_ratio, double power, Rng& rng) {
  const double log_prior = transform_.set_point(proposed_position, proposal_ = parameters_);
  double acceptance_probability;
  if (!accept_or_reject(log_ratio + log_prior - log_prior_, power, rng, &acceptance_probability))
    return acceptance_probability;
  position_ = proposed_position;
  log_prior_ = log_prior;
  return acceptance_probability;
}

void Replica::update_responses(double power, Rng& rng) {
  if (!design_.is_rounded()) return;
  likelihood_.update_responses(parameters_, power, rng);
  log_likelihood_ = likelihood_.compute_value(parameters_, nullptr);
}

void Replica::update_mixture(double power, Rng& rng) {
  if (layout_.atom_count == 0) return;
  for (int i = 0; i < kAtomMoves; ++i) update_atom(power, rng);
  for (int i = 0; i < kWeightMoves; ++i) update_weight(power, rng);
  for (int i = 0; i < kStickMoves; ++i) redraw_stick(power, rng);
  swap_labels(rng);
  rescale_atoms(power, rng);
}

void Replica::update_atom(double power, Rng& rng) {
  // Squaring the uniform variate favours the first sticks, which carry most of the weight.
  const BaseMeasure base_measure = design_.specification.base_measure;
  const auto atom_index = static_cast<Index>(std::pow(draw_uniform(rng), 2) * static_cast<double>(layout_.atom_count));
  const double current_atom = atoms(parameters_)[atom_index];
  double& proposed_atom = atoms(proposal_ = parameters_)[atom_index];
  const bool is_prior_draw = draw_uniform(rng) < kPriorDrawProbability;
  proposed_atom =
      is_prior_draw ? draw_atom(base_measure, rng) : current_atom * std::exp(draw_step(rng, kMaxLogAtomStep));
  accept_or_reject(is_prior_draw ? 0
                                 : compute_log_atom_density(base_measure, proposed_atom) -
                                       compute_log_atom_density(base_measure, current_atom) +
                                       std::log(proposed_atom / current_atom),
                   power, rng);
}

// Under the stick-breaking prior, each weight is a Beta(1, alpha) fraction of the remaining mass.
double Replica::compute_log_weight_prior(const Vector& parameters) const {
  const auto mixture_weights = parameters.segment(layout_.weights(), layout_.weight_count);
  double remaining_mass = mixture_weights[mixture_weights.size() - 1],
         log_density = (design_.specification.alpha - 1) * std::log(remaining_mass), product = 1;
  for (Index k = mixture_weights.size() - 2; k >= 0; --k) {
    product *= remaining_mass += mixture_weights[k];
    if (product > kMinProduct && k > 0) continue;
    log_density -= std::log(product);
    product = 1;
  }
  return mixture_weights.minCoeff() > kMinWeight ? log_density : -kInfinity;
}

void Replica::update_weight(double power, Rng& rng) {
  const Index first_atom = static_cast<Index>(std::pow(draw_uniform(rng), 2) * static_cast<double>(layout_.atom_count));
  // Atom b is either the next larger atom than a, or a uniformly chosen other atom.
  Index second_atom = (first_atom + 1 + draw_index(rng, layout_.atom_count - 1)) % layout_.atom_count;
  const auto current_atoms = atoms(parameters_);
  for (Index k = 0, use_neighbour = draw_uniform(rng) < kNeighbourProbability; use_neighbour && k < layout_.atom_count;
       ++k) {
    if (current_atoms[k] > current_atoms[first_atom] &&
        (current_atoms[k] < current_atoms[second_atom] || current_atoms[second_atom] < current_atoms[first_atom]))
      second_atom = k;
  }
  auto proposed_weights = weights(proposal_ = parameters_);
  const double total_weight = proposed_weights[first_atom] + proposed_weights[second_atom],
               previous_product = proposed_weights[first_atom] * proposed_weights[second_atom],
               odds = proposed_weights[first_atom] / proposed_weights[second_atom] *
                      std::exp(draw_step(rng, kMaxLogOddsStep));
  proposed_weights[first_atom] = total_weight * odds / (1 + odds);
  proposed_weights[second_atom] = total_weight / (1 + odds);
  accept_or_reject(compute_log_weight_prior(proposal_) - compute_log_weight_prior(parameters_) +
                       std::log(proposed_weights[first_atom] * proposed_weights[second_atom] / previous_product),
                   power, rng);
}

void Replica::redraw_stick(double power, Rng& rng) {
  // Redraw from the prior a random stick and all later sticks, with their atoms. Most of these have negligible weight.
  auto proposed_weights = weights(proposal_ = parameters_);
  const Index first_atom = draw_index(rng, layout_.atom_count - 1);
  double remaining_mass = proposed_weights.tail(proposed_weights.size() - first_atom).sum();
  for (Index k = first_atom; k < proposed_weights.size(); ++k) {
    const double log_remaining_fraction =
        k + 1 < proposed_weights.size() ? std::log(draw_uniform(rng)) / design_.specification.alpha : -kInfinity;
    proposed_weights[k] = -remaining_mass * std::expm1(log_remaining_fraction);
    remaining_mass *= std::exp(log_remaining_fraction);
    atoms(proposal_)[k] = draw_atom(design_.specification.base_measure, rng);
  }
  accept_or_reject(proposed_weights.minCoeff() > kMinWeight ? 0 : -kInfinity, power, rng);
}

void Replica::swap_labels(Rng& rng) {
  double log_prior = compute_log_weight_prior(parameters_);
  auto mixture_weights = weights(parameters_);
  for (Index k = 0; k + 1 < layout_.atom_count; ++k) {
    std::swap(mixture_weights[k], mixture_weights[k + 1]);
    const double swapped_log_prior = compute_log_weight_prior(parameters_);
    if (std::log(draw_uniform(rng)) < swapped_log_prior - log_prior) {
      std::swap(atoms(parameters_)[k], atoms(parameters_)[k + 1]);
      log_prior = swapped_log_prior;
    } else {
      std::swap(mixture_weights[k], mixture_weights[k + 1]);
    }
  }
}

void Replica::rescale_atoms(double power, Rng& rng) {
  const double step = draw_step(rng, kMaxLogScaleStep);
  Vector proposed_position = position_;
  double log_ratio = transform_.shift_scales(step, proposed_position);
  if (!std::isfinite(log_ratio)) return;
  const double log_prior = transform_.set_point(proposed_position, proposal_ = parameters_);
  for (double& atom : atoms(proposal_)) {
    log_ratio -= compute_log_atom_density(design_.specification.base_measure, atom) + step;
    log_ratio += compute_log_atom_density(design_.specification.base_measure, atom *= std::exp(-step));
  }
  // The likelihood is invariant in exact arithmetic, but rounding could move a row across a discontinuity, so it is
  // still evaluated.
  if (!accept_or_reject(log_ratio + log_prior - log_prior_, power, rng)) return;
  position_ = proposed_position;
  log_prior_ = log_prior;
}

}  // namespace longcop::median
