#include "longcop/joint/influence.hpp"

namespace longcop::joint {

Influence::Influence(const Model& model, int threads) : model_(model) {
  for (std::size_t i = 0; const auto& margin : model.margins()) {
    IndexVector pair_of_row = IndexVector::Constant(margin->row_count(), -1);
    for (Index pair = 0; Index row : model.pairs().rows[i]) pair_of_row[row] = pair++;
    influences_.push_back(margin->make_influence(std::move(pair_of_row), model.series_clusters(i++), threads));
  }
}

void Influence::add_effects(std::size_t margin_index, const VectorView& within_levels, const MatrixView& dense,
                            MatrixRef by_cluster) {
  const Index level_count = within_levels.size() > 0 ? model_.level_count() : 0;
  influences_[margin_index]->add_effects({level_count, model_.pair_levels(), within_levels, dense}, by_cluster);
}

}  // namespace longcop::joint
