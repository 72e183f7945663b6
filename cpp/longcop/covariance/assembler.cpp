#include "longcop/covariance/assembler.hpp"

#include "longcop/math/padded.hpp"

namespace longcop::covariance {

CovarianceAssembler::Layout CovarianceAssembler::add_series(Index subject) {
  const Index first_row = model_.first_row(subject), visit_count = model_.visit_count(subject);
  const bool is_stationary = model_.structure().is_stationary();
  Layout layout;
  layout.effects_by_column = model_.get_effects(subject).transpose();
  layout.effects.setZero(pad_to_lanes(visit_count), model_.effect_count());
  layout.effects.topRows(visit_count) = layout.effects_by_column.transpose();
  layout.pair_indices.resize(visit_count, visit_count);
  for (Index a = 0; a < visit_count; ++a) {
    layout.groups.push_back(model_.group(first_row + a));
    const double origin = is_stationary ? model_.time(first_row + a) : 0;
    for (Index b = a; b < visit_count; ++b) {
      const std::pair times{model_.time(first_row + a) - origin, model_.time(first_row + b) - origin};
      layout.pair_indices(a, b) = layout.pair_indices(b, a) =
          index_of_pair_.try_emplace(times, static_cast<int>(index_of_pair_.size())).first->second;
    }
  }
  if (partial_product_.rows() < pad_to_lanes(visit_count))
    partial_product_.resize(pad_to_lanes(visit_count), model_.effect_count());
  return layout;
}

void CovarianceAssembler::evaluate(const Components& components) {
  if (values_.size() == std::ssize(index_of_pair_) && components.phi == phi_) return;
  phi_ = components.phi;
  if (const Index pair_count = std::ssize(index_of_pair_); values_.size() != pair_count) {
    for (Vector* vector : {&earlier_, &later_, &values_, &derivatives_}) vector->setZero(pair_count);
    jacobian_.resize(pair_count, components.phi.size());
    for (const auto& [times, pair_index] : index_of_pair_) std::tie(earlier_[pair_index], later_[pair_index]) = times;
  }
  model_.structure().evaluate_process(components.phi, earlier_, later_, values_, jacobian_);
}

void CovarianceAssembler::assemble(const Layout& layout, const Components& components, Matrix& covariance) {
  const Index visit_count = layout.visit_count();
  covariance.setZero(pad_to_lanes(visit_count), visit_count);
  for (Index a = 0; a < visit_count; ++a) {
    for (Index b = 0; b < visit_count; ++b) covariance(b, a) = values_[layout.pair_indices(b, a)];
    covariance(a, a) += components.white_variance;
  }
  if (model_.has_groups()) scale_by_group(layout, components, covariance);
  if (components.g.size() == 0) return;
  auto partial_product = partial_product_.topRows(pad_to_lanes(visit_count)).setZero();
  add_padded_product(layout.effects, components.g, partial_product);
  add_padded_product(partial_product, layout.effects_by_column, covariance);
}

void CovarianceAssembler::scale_by_group(const Layout& layout, const Components& components, MatrixRef matrix) {
  for (Index a = 0; a < layout.visit_count(); ++a) {
    for (Index b = 0; b < layout.visit_count(); ++b)
      matrix(b, a) *= components.ratios[layout.groups[a]] * components.ratios[layout.groups[b]];
  }
}

void CovarianceAssembler::add_gradient(const Layout& layout, const Components& components, MatrixRef derivatives,
                                       Components& gradient) {
  const Index visit_count = layout.visit_count(), effect_count = components.g.rows();
  auto partial_product = partial_product_.topRows(pad_to_lanes(visit_count)).setZero();
  add_padded_product(derivatives, layout.effects, partial_product);
  for (Index j = 0; j < effect_count; ++j) {
    for (Index i = 0; i < effect_count; ++i) gradient.g(i, j) += partial_product.col(i).dot(layout.effects.col(j));
  }
  if (model_.has_groups()) scale_by_group(layout, components, derivatives);
  for (Index a = 0; a < visit_count; ++a) {
    gradient.white_variance += derivatives(a, a);
    derivatives_[layout.pair_indices(a, a)] += derivatives(a, a);
    for (Index b = a + 1; b < visit_count; ++b) derivatives_[layout.pair_indices(b, a)] += 2 * derivatives(b, a);
    if (!model_.has_groups()) continue;
    double log_ratio_derivative = components.white_variance * derivatives(a, a);
    for (Index b = 0; b < visit_count; ++b)
      log_ratio_derivative += derivatives(b, a) * values_[layout.pair_indices(b, a)];
    gradient.ratios[layout.groups[a]] += 2 * log_ratio_derivative;
  }
}

void CovarianceAssembler::finish_gradient(Components& gradient) {
  gradient.phi.noalias() += jacobian_.transpose() * derivatives_;
  derivatives_.setZero();
}

Matrix assemble_dense_covariance(const CovarianceModel& model, const Components& components, Index subject) {
  CovarianceAssembler assembler(model);
  const CovarianceAssembler::Layout layout = assembler.add_series(subject);
  assembler.evaluate(components);
  Matrix covariance;
  assembler.assemble(layout, components, covariance);
  return covariance.topRows(layout.visit_count()).selfadjointView<Eigen::Lower>();
}

}  // namespace longcop::covariance
