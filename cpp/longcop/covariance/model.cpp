#include "longcop/covariance/model.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>

#include "longcop/math/basis.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::covariance {
namespace {

const Data& validate_data(const Data& data, const Specification& specification) {
  check_structure(specification.serial, data.schedule.time.size() > 0, specification.nugget);
  const Index row_count = data.z.rows(), level_count = std::ssize(specification.levels);
  const auto& blocks = specification.blocks;
  const bool has_valid_groups =
      data.groups.size() == 0
          ? level_count == 0
          : data.groups.size() == row_count && data.groups.minCoeff() >= 0 && data.groups.maxCoeff() + 1 == level_count;
  if (!data.schedule.is_valid(row_count) || !has_valid_groups ||
      std::ssize(specification.effect_names) != data.z.cols())
    throw DataError(format_message("time, offsets, groups and effect_names must match z, which has ", data.z.rows(),
                                   " rows and ", data.z.cols(), " columns."));
  if (std::reduce(blocks.begin(), blocks.end()) != data.z.cols() ||
      std::ranges::any_of(blocks, [](Index block_size) { return block_size <= 0; }))
    throw ModelError(
        format_message("The sizes of the blocks must be positive and add up to z's ", data.z.cols(), " columns."));
  if (data.z.cols() > kMaxEffects) {
    throw DataError(
        format_message("The model has ", data.z.cols(), " random effects; the limit is ", kMaxEffects, "."));
  }
  return data;
}

void check_without_nugget(const Data& data, const serial::Structure& structure) {
  if (data.schedule.compute_max_visit_count() - data.z.cols() > structure.max_rank()) {
    throw with_options(
        DataError(format_message("A subject has ", data.schedule.compute_max_visit_count(),
                                 " rows, more than the knots and random effects can span. Set nugget=True.")),
        {{"nugget", true}});
  }
  for (Index row = 0; row < data.schedule.time.size() && structure.origin() > -kInfinity; ++row) {
    if (data.schedule.time[row] > structure.origin() || !data.z.row(row).isZero(0)) continue;
    throw with_options(
        RowError("The process has no variance at its origin, and this row has no other variance component. "
                 "Set nugget=True, add a random intercept, or give an earlier origin=.",
                 row),
        {{"nugget", true}, {"origin"}});
  }
}

Parameterization make_parameterization(const Data& data, const Specification& specification) {
  const serial::StructureEntry& entry = serial::find_structure(specification.serial);
  if (entry.uses_time) {
    data.schedule.for_each_gap([&](Index row, double gap) {
      if (!(gap >= 0)) throw RowError("The rows are not in time order.", row);
      if (gap > 0 || specification.nugget) return;
      throw with_options(
          RepeatedTimeError(format_message("The time is repeated within a subject. If subjects share an id, as when "
                                           "each site numbers its subjects "
                                           "separately, make the ids unique. If the row is a duplicate, remove it. If "
                                           "the subject was measured twice at one "
                                           "time, set nugget=True, since the '",
                                           entry.name, "' structure alone would make the two errors identical."),
                            row),
          {{"nugget", true}});
    });
  }
  if (std::ssize(specification.levels) > kMaxVarianceGroups) {
    throw DataError(format_message("variance_by has ", specification.levels.size(), " levels; the limit is ",
                                   kMaxVarianceGroups, "."));
  }
  std::shared_ptr<const serial::Structure> structure = entry.make(data.schedule, specification.options);
  if (!specification.nugget) check_without_nugget(data, *structure);
  if (!structure->state_space() && data.schedule.compute_max_visit_count() > kMaxDenseVisits) {
    throw DataError(format_message("A subject has ", data.schedule.compute_max_visit_count(),
                                   " rows; the limit for the '", entry.name, "' structure is ", kMaxDenseVisits,
                                   ". Use the 'ar1' or 'exponential' structure, or at most ", serial::kMaxStates - 1,
                                   " knots."));
  }
  return {specification.blocks, std::move(structure), specification.nugget,
          std::make_unique<RatioPerGroup>(specification.levels)};
}

}  // namespace

void check_structure(const std::string& name, bool has_time, bool has_nugget) {
  const bool uses_time = serial::find_structure(name).uses_time;
  if (uses_time && !has_time)
    throw with_options(ModelError(format_message("The '", name, "' structure needs the times. Pass them as time=.")),
                       {{"time"}});
  if (!uses_time && has_nugget)
    throw ModelError(format_message("'", name, "' errors include white noise already, so they take no nugget."));
}

CovarianceModel::CovarianceModel(const Data& data, const Specification& specification)
    : data_(validate_data(data, specification)),
      specification_(specification),
      uses_time_(serial::find_structure(specification.serial).uses_time),
      parameterization_(make_parameterization(data, specification)),
      effect_basis_(compute_random_basis(data.z, specification.blocks, specification.effect_names)) {
  for (Index first_column = 0; Index column_count : specification.blocks) {
    random_terms_.push_back({first_column, column_count, panel::GroupingFactor(series_count())});
    first_column += column_count;
  }
  find_patterns();
}

Matrix CovarianceModel::get_effects(Index series) const {
  return data_.z.middleRows(first_row(series), visit_count(series)).lazyProduct(effect_basis_);
}

Matrix CovarianceModel::compute_effects_covariance(const Components& components) const {
  const Matrix partial_product = effect_basis_.lazyProduct(components.g);
  return partial_product.lazyProduct(effect_basis_.transpose());
}

Vector CovarianceModel::get_times(Index series) const {
  if (!uses_time_) return Vector::Zero(visit_count(series));
  return data_.schedule.time.segment(first_row(series), visit_count(series));
}

void CovarianceModel::find_patterns() {
  const bool is_stationary = structure().is_stationary();
  const auto fill_key = [&](Index series, std::vector<double>& key) {
    const Index row_offset = first_row(series), series_length = visit_count(series);
    key.clear();
    for (Index j = 0; j < effect_count(); ++j) {
      const double* column = data_.z.col(j).data() + row_offset;
      key.insert(key.end(), column, column + series_length);
    }
    for (Index row = row_offset; uses_time_ && row < row_offset + series_length; ++row)
      key.push_back(time(row) - (is_stationary ? time(row_offset) : 0));
    for (Index row = row_offset; has_groups() && row < row_offset + series_length; ++row)
      key.push_back(static_cast<double>(group(row)));
    key.push_back(static_cast<double>(series_length));
  };

  // The hash table uses open addressing and stores each pattern's first series, because allocating a node per series
  // would cost more than the fit.
  struct Slot {
    std::uint64_t hash = 0;
    Index series = -1;
  };
  std::vector<Slot> table(std::bit_ceil(static_cast<std::size_t>(series_count() + series_count() / 2 + 1)));
  std::vector<double> key, other_key;
  pattern_indices_.resize(series_count());
  pattern_offsets_ = {0};
  for (Index series = 0; series < series_count(); ++series) {
    fill_key(series, key);
    std::uint64_t hash = 0;
    for (double value : key) hash = std::rotl(hash + std::bit_cast<std::uint64_t>(value) * 0x9e3779b97f4a7c15, 23);
    for (std::size_t probe = (hash * 0x9e3779b97f4a7c15) >> 32;; ++probe) {
      Slot& slot = table[probe & (table.size() - 1)];
      if (slot.series < 0) {
        slot = {hash, series};
        pattern_indices_[series] = pattern_count();
        pattern_offsets_.push_back(0);
        break;
      }
      if (slot.hash != hash) continue;
      fill_key(slot.series, other_key);
      if (key != other_key) continue;
      pattern_indices_[series] = pattern_indices_[slot.series];
      break;
    }
    ++pattern_offsets_[pattern_indices_[series] + 1];
  }

  std::partial_sum(pattern_offsets_.begin(), pattern_offsets_.end(), pattern_offsets_.begin());
  std::vector<Index> next_positions = pattern_offsets_;
  by_pattern_.resize(series_count());
  for (Index series = 0; series < series_count(); ++series)
    by_pattern_[next_positions[pattern_indices_[series]]++] = series;
}

}  // namespace longcop::covariance
