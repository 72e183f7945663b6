#pragma once

#include <array>
#include <functional>
#include <mutex>

#include "longcop/math/block.hpp"

namespace longcop {

/// A vectorised Chebyshev interpolant of an expensive scalar function on [0, inf), accurate to about 1e-14. The
/// function must be smooth, have constant sign, and tend to a limit at infinity.
///
/// With w = `first_width`, the pieces are [0, w], [w, 4w], [4w, 16w] and so on, and each is built on first use. If w
/// covers typical arguments, a block needs only one series and no per-lane table lookup, which vectorises poorly.
class TabulatedFunction {
 public:
  /// If `first_series` is not empty, it is used as the precomputed series of the first piece.
  TabulatedFunction(std::function<double(double)> function, double first_width, const Vector& first_series = {});

  Block operator()(const Block& x) const;

 private:
  struct Piece {
    std::once_flag build_flag;
    Vector series;
  };

  Block evaluate_piece(std::size_t index, double lower_bound, double upper_bound, const Block& x) const;

  std::function<double(double)> function_;
  double first_width_;
  bool has_first_series_;
  mutable std::array<Piece, 36> pieces_;
};

}  // namespace longcop
