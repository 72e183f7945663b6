#include "longcop/joint/leverage.hpp"

#include "longcop/math/linalg.hpp"

namespace longcop::joint {

void correct_leverage(const Model& model, Matrix& effects) {
  constexpr double kMaxLeverage = 0.75;
  const Index coordinate_count = model.coordinate_count();
  Vector weights = (model.scores(0).cwiseAbs2() + model.scores(1).cwiseAbs2()) / 2;
  const Matrix total_information = model.compute_gram(weights.array() + 1e-12);
  for (std::size_t i = 0; i < model.margins().size(); ++i) {
    const Vector counts = model.margins()[i]->count_visit_coefficients();
    if (counts.size() > 0) weights += model.pairs().gather_to_pairs(i, counts) / 4;
  }

  Matrix information_products = Matrix::Zero(effects.rows(), coordinate_count);  // Each cluster's A e.
  model.for_each_pair([&](Index pair, Index level, Index cluster) {
    if (!model.is_regression()) information_products(cluster, level) += weights[pair] * effects(cluster, level);
    double link_effect = 0;
    for (Index j = 0; j < model.rows().cols(); ++j) link_effect += model.rows()(level, j) * effects(cluster, j);
    for (Index j = 0; j < model.rows().cols(); ++j)
      information_products(cluster, j) += weights[pair] * link_effect * model.rows()(level, j);
  });
  auto coordinate_effects = effects.leftCols(coordinate_count);
  const Eigen::ArrayXd squared_norms =
      (coordinate_effects * total_information).cwiseProduct(coordinate_effects).rowwise().sum();
  const Vector inflation_factors =
      1 /
      (1 - (information_products.cwiseProduct(coordinate_effects).rowwise().sum().array() / squared_norms.max(1e-300))
               .min(kMaxLeverage));
  Matrix root = compute_cholesky(total_information);
  invert_lower_in_place(root);
  coordinate_effects.noalias() +=
      inflation_factors.asDiagonal() * Matrix(information_products * (root.transpose() * root));
  effects.rightCols(effects.cols() - coordinate_count).array().colwise() *= inflation_factors.array();
}

}  // namespace longcop::joint
