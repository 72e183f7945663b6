#include "longcop/mixed/design.hpp"

#include "longcop/math/basis.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::mixed {

Design::Design(std::shared_ptr<const CovarianceModel> covariance_model, const Data& data,
               std::vector<std::string> names)
    : covariance_model_(std::move(covariance_model)),
      data_(data),
      names_(std::move(names)),
      clusters_(series_count(), data.clusters) {
  if (row_count() != covariance_model_->row_count() || data.x.rows() != row_count() ||
      std::ssize(names_) != column_count())
    throw DataError(format_message("x has ", data.x.rows(), " rows, y has ", row_count(), " rows and names has length ",
                                   names_.size(), "; expected ", covariance_model_->row_count(), " rows and ",
                                   column_count(), " names."));
  basis_ = compute_fixed_basis(data.x, data.y, names_);
}

}  // namespace longcop::mixed
