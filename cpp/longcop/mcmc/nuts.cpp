#include "longcop/mcmc/nuts.hpp"

#include <cmath>

#include "longcop/runtime/interrupt.hpp"

namespace longcop::mcmc {
namespace {

/// A trajectory is divergent if its energy error exceeds this.
constexpr double kMaxEnergyError = 1000;

double log_sum_exp(double a, double b) { return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b))); }

void compute_whitened_force(const Matrix& root, const Vector& gradient, Vector& force) {
  const Index dimension = gradient.size();
  force.resize(dimension);
  for (Index j = 0; j < dimension; ++j)
    force[j] = -root.col(j).tail(dimension - j).dot(gradient.tail(dimension - j)) / 2;
}

}  // namespace

void Nuts::take_leapfrog_step(PhasePoint& endpoint, double step_size) {
  check_interrupt();
  const Index dimension = endpoint.momentum.size();
  endpoint.momentum += (step_size / 2) * endpoint.force;
  for (Index j = 0; j < dimension; ++j)
    endpoint.state.position.tail(dimension - j) +=
        (step_size * endpoint.momentum[j]) * root_->col(j).tail(dimension - j);
  endpoint.state.value = target_.compute_value(endpoint.state.position, &endpoint.gradient);
  if (!std::isfinite(endpoint.state.value)) return;
  compute_whitened_force(*root_, endpoint.gradient, endpoint.force);
  endpoint.momentum += (step_size / 2) * endpoint.force;
}

bool Nuts::merge_trees(Tree& tree, Tree& subtree, double selection_probability, Rng& rng) {
  if (draw_uniform(rng) < selection_probability) {
    std::swap(tree.selected, subtree.selected);
    tree.gradient.swap(subtree.gradient);
  }
  tree.log_weight = log_sum_exp(tree.log_weight, subtree.log_weight);
  const auto has_no_u_turn = [](const Vector& a, const Vector& b, const auto& momentum_sum) {
    return a.dot(momentum_sum) > 0 && b.dot(momentum_sum) > 0;
  };
  // The last two conditions detect a U-turn across the junction of the trees, which the first misses when the
  // trajectory is nearly a full orbit.
  const bool can_continue =
      has_no_u_turn(tree.first_momentum, subtree.last_momentum, tree.momentum_sum + subtree.momentum_sum) &&
      has_no_u_turn(tree.first_momentum, subtree.first_momentum, tree.momentum_sum + subtree.first_momentum) &&
      has_no_u_turn(tree.last_momentum, subtree.last_momentum, tree.last_momentum + subtree.momentum_sum);
  tree.momentum_sum += subtree.momentum_sum;
  tree.last_momentum.swap(subtree.last_momentum);
  return can_continue;
}

bool Nuts::build_tree(int depth, PhasePoint& endpoint, double step_size, Tree& tree, Rng& rng) {
  if (depth > 0) {
    Tree& subtree = subtrees_[depth - 1];
    return build_tree(depth - 1, endpoint, step_size, tree, rng) &&
           build_tree(depth - 1, endpoint, step_size, subtree, rng) &&
           merge_trees(tree, subtree, 1 / (1 + std::exp(tree.log_weight - subtree.log_weight)), rng);
  }
  take_leapfrog_step(endpoint, step_size);
  ++step_count_;
  tree.log_weight = initial_energy_ - (endpoint.state.value + endpoint.momentum.squaredNorm()) / 2;
  if (!(tree.log_weight > -kMaxEnergyError)) return !(is_divergent_ = true);
  acceptance_sum_ += std::exp(std::min(tree.log_weight, 0.0));
  tree.selected = endpoint.state;
  tree.gradient = endpoint.gradient;
  tree.first_momentum = tree.last_momentum = tree.momentum_sum = endpoint.momentum;
  return true;
}

Nuts::TransitionResult Nuts::run_transition(State& state, const Matrix& root, double step_size, Rng& rng) {
  root_ = &root;
  if (cached_position_.size() == 0 || cached_position_ != state.position) {
    if (!std::isfinite(target_.compute_value(state.position, &trajectory_.gradient))) {
      trajectory_.gradient.setZero(state.position.size());
      invalidate_cache();
      return {0, true};
    }
  }
  PhasePoint& initial_point = endpoints_[0];
  trajectory_.selected = initial_point.state = state;
  initial_point.momentum.resize(state.position.size());
  fill_normal(rng, as_span(initial_point.momentum));
  compute_whitened_force(root, trajectory_.gradient, initial_point.force);
  endpoints_[1] = initial_point;
  trajectory_.first_momentum = trajectory_.last_momentum = trajectory_.momentum_sum = initial_point.momentum;
  trajectory_.log_weight = acceptance_sum_ = step_count_ = 0;
  is_divergent_ = false;
  initial_energy_ = (state.value + initial_point.momentum.squaredNorm()) / 2;

  Tree& new_subtree = subtrees_[kMaxDepth];
  for (int depth = 0, endpoint_index = 0; depth < kMaxDepth; ++depth) {
    if (draw_uniform(rng) < 0.5) {
      endpoint_index = 1 - endpoint_index;
      trajectory_.first_momentum.swap(trajectory_.last_momentum);
    }
    // Biased progressive sampling favours the new subtree, which increases the distance moved and leaves the posterior
    // invariant.
    if (!build_tree(depth, endpoints_[endpoint_index], endpoint_index == 0 ? step_size : -step_size, new_subtree,
                    rng) ||
        !merge_trees(trajectory_, new_subtree, std::exp(new_subtree.log_weight - trajectory_.log_weight), rng)) {
      break;
    }
  }
  state = trajectory_.selected;
  cached_position_ = state.position;
  return {acceptance_sum_ / step_count_, is_divergent_};
}

}  // namespace longcop::mcmc
