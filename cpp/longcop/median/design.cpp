#include "longcop/median/design.hpp"

#include <algorithm>
#include <cmath>

#include "longcop/math/basis.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::median {
namespace {

const Data& validate_shapes(const Data& data, const Specification& specification) {
  const Index observation_count = data.y.size(), group_count = std::ssize(specification.correlations);
  const bool is_consistent =
      data.x.rows() == observation_count && std::ssize(specification.names) == data.x.cols() + 1 &&
      data.schedule.is_valid(observation_count) && data.w.rows() == observation_count &&
      data.schedule.time.size() == observation_count &&
      (data.lower.size() == 0 || data.lower.size() == observation_count) && data.upper.size() == data.lower.size() &&
      data.groups.size() == data.schedule.series_count() &&
      (data.groups.array() >= 0 && data.groups.array() < group_count).all() &&
      std::ssize(specification.suffixes) == group_count && std::ssize(specification.scale_names) == data.w.cols();
  if (!is_consistent)
    throw DataError(format_message("The model's arrays are inconsistent with the ", observation_count,
                                   " rows of y and the ", group_count, " groups."));
  return data;
}

}  // namespace

Design::Design(const Data& input_data, const Specification& input_specification)
    : data(validate_shapes(input_data, input_specification)),
      specification(input_specification),
      basis(compute_fixed_basis(data.x, data.y, input_specification.names)),
      l1(fit_l1(data.x, data.y, basis)),
      unit(compute_robust_scale(data.y - data.x * l1.beta) / std::numbers::ln2),
      // Eigen's summation order for a mapped array depends on its alignment, so copy `data.w` to make the result
      // reproducible.
      scale_centres(Matrix(data.w).colwise().mean()),
      scale_sds((data.w.rowwise() - scale_centres.transpose()).colwise().norm() /
                std::sqrt(static_cast<double>(row_count()))),
      layout{data.x.cols(), data.w.cols(), std::ssize(input_specification.correlations),
             input_specification.component_count,
             input_specification.exact && input_specification.component_count > 1 ? input_specification.component_count
                                                                                  : 0},
      base_density(AbsoluteErrorDensity::from_partition(
          input_specification.base_measure, input_specification.exact ? 1 : input_specification.component_count)),
      groups(layout.group_count),
      slot_of_row(row_count()),
      index_in_group(data.groups.size()) {
  for (Index subject = 0; subject < data.groups.size(); ++subject) {
    std::vector<Index>& group_subjects = groups[data.groups[subject]].subjects;
    index_in_group[subject] = std::ssize(group_subjects);
    group_subjects.push_back(subject);
  }
  for (Index g = 0; g < layout.group_count; ++g) {
    build_covariance_model(g, groups[g]);
    assign_slots(groups[g], g > 0 ? groups[g - 1].end : 0);
  }
  fill_slots();
}

Matrix Design::standardize_scale_columns(const MatrixView& columns) const {
  return (columns.rowwise() - scale_centres.transpose()) * scale_sds.cwiseInverse().asDiagonal();
}

void Design::build_covariance_model(Index group_index, Group& group) const {
  std::vector<Index> rows;
  group.offsets.setZero(std::ssize(group.subjects) + 1);
  for (Index i = 0; Index subject : group.subjects) {
    for (Index t = 0; t < data.schedule.visit_count(subject); ++t) rows.push_back(data.schedule.offsets[subject] + t);
    group.offsets[++i] = std::ssize(rows);
  }
  const Index group_row_count = std::ssize(rows);
  group.time = data.schedule.time(rows);
  const std::string& name = specification.correlations[group_index];
  const covariance::Specification correlation{.serial = name,
                                              .nugget = specification.nugget && serial::find_structure(name).uses_time};
  try {
    const covariance::Data arrays{{nullptr, group_row_count, 0}, {as_map(group.time), as_map(group.offsets)}};
    group.covariance_model = std::make_unique<covariance::CovarianceModel>(arrays, correlation);
  } catch (const RowError& error) {
    throw RowError(error.what(), rows[error.row]);
  }
  const auto state_space = group.structure().state_space();
  if (!state_space || state_space->size() > 1 || !group.structure().is_stationary()) {
    throw ModelError(format_message("'", name, "' is not a stationary correlation with one parameter."));
  }
}

void Design::assign_slots(Group& group, Index first_slot) {
  std::vector<Index> sorted_subjects = group.subjects;
  std::ranges::stable_sort(sorted_subjects, std::greater(),
                           [&](Index subject) { return data.schedule.visit_count(subject); });
  group.first = first_slot;
  for (Index i = 0; Index subject : sorted_subjects) {
    if (i % kLanes == 0)
      first_slot +=
          kLanes * group.batches.emplace_back(Group::Batch{first_slot, data.schedule.visit_count(subject)}).step_count;
    for (Index t = 0; t < data.schedule.visit_count(subject); ++t) {
      slot_of_row[data.schedule.offsets[subject] + t] = group.batches.back().first + kLanes * t + i % kLanes;
    }
    ++i;
  }
  group.end = ceil_divide(first_slot, kBlockSize) * kBlockSize;
}

void Design::fill_slots() {
  const Index total_slot_count = groups.back().end, coefficient_count = layout.coefficient_count;
  const auto scatter_to_slots = [&](const Matrix& columns) {
    Matrix slots = Matrix::Zero(total_slot_count, columns.cols());
    slots(slot_of_row, Eigen::all) = columns;
    return slots;
  };
  const Vector fitted_values = data.x * l1.beta;
  is_present = scatter_to_slots(Vector::Ones(row_count()));
  y = scatter_to_slots((data.y - fitted_values) / unit);
  x = scatter_to_slots(data.x * basis.topLeftCorner(coefficient_count, coefficient_count));
  w = scatter_to_slots(standardize_scale_columns(data.w));
  if (is_rounded()) {
    lower = scatter_to_slots((data.lower - fitted_values) / unit);
    width = scatter_to_slots((data.upper - data.lower) / unit);
  }
  Vector previous_gaps = Vector::Constant(row_count(), kInfinity);
  data.schedule.for_each_gap([&](Index row, double gap) { previous_gaps[row] = gap; });
  gaps = scatter_to_slots(previous_gaps);
}

}  // namespace longcop::median
