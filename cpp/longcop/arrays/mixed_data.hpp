#pragma once

#include "longcop/arrays/mixed.hpp"
#include "longcop/arrays/rows.hpp"
#include "longcop/mixed/fit.hpp"

namespace longcop::arrays {

/// Owns a sorted copy of an outcome's arrays, and the `mixed::Design` that refers to that copy.
class MixedModelData {
 public:
  MixedModelData(const LabelCodes& subjects, Numbers time, const Outcome& outcome);
  MixedModelData(const MixedModelData&) = delete;

  const SortedRows& rows() const { return rows_; }
  const mixed::Design& design() const { return design_; }
  MixedFit report(const mixed::Fit& fit, const Settings& settings) const;

 private:
  mixed::Design make_design(const Outcome& outcome) const;

  SortedRows rows_;
  Matrix x_, z_;
  LabelCodes groups_;
  mixed::Design design_;
};

}  // namespace longcop::arrays
