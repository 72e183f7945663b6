#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "longcop/math/block.hpp"
#include "longcop/math/probability.hpp"

namespace longcop::copula {

/// The maximum number of terms of a log-density that a family caches between evaluations.
inline constexpr Index kMaxTerms = 3;
using Terms = std::array<Block, kMaxTerms>;

struct Interval {
  double lower, upper;
  bool lower_closed = false;
};

/// An unrotated copula family, evaluated on blocks of rows with a separate theta for each row.
///
/// `Copula` handles rotation, exact independence and the edges of the unit square, so a family may return any value in
/// those lanes.
class Family {
 public:
  virtual ~Family() = default;

  /// @return The valid range of theta.
  virtual Interval theta_range() const = 0;
  /// @return The theta of the independence copula, if the family contains it.
  virtual std::optional<double> independent_theta() const = 0;

  /// The log-density is computed in three stages, because a fit varies theta at fixed points and an evaluation varies
  /// the points at fixed theta.
  /// @return The number of blocks that `point_terms` fills.
  virtual Index point_term_count() const = 0;
  /// @param u The first coordinates.
  /// @param v The second coordinates.
  /// @param terms Receives the terms that depend only on the points.
  virtual void compute_point_terms(const Probability& u, const Probability& v, Block* terms) const = 0;
  /// @param theta The parameter values.
  /// @return The terms that depend only on `theta`.
  virtual Terms compute_theta_terms(const Block& theta) const = 0;
  /// @param point_terms The blocks that `point_terms` computed.
  /// @param theta_terms The result of `compute_theta_terms`.
  /// @return The log-density.
  virtual Block log_density(const Block* point_terms, const Terms& theta_terms) const = 0;

  /// @param u The first coordinates.
  /// @param v The second coordinates.
  /// @param theta The parameter values.
  /// @return The distribution function C(u, v).
  virtual Block cdf(const Probability& u, const Probability& v, const Block& theta) const = 0;
  /// @param u The first coordinates.
  /// @param v The second coordinates.
  /// @param theta The parameter values.
  /// @return P(V <= v | U = u).
  virtual Probability hfunc(const Probability& u, const Probability& v, const Block& theta) const = 0;
  /// @param u The conditioning values.
  /// @param p The conditional probabilities.
  /// @param theta The parameter values.
  /// @return The v at which `hfunc` equals `p`.
  virtual Probability hinv(const Probability& u, const Probability& p, const Block& theta) const = 0;

  /// @return Kendall's tau at `theta`.
  virtual double tau(double theta) const = 0;
  /// @return The theta at which Kendall's tau equals `tau`.
  virtual double theta_from_tau(double tau) const = 0;
  /// Fits search along this map, which may be any inexpensive increasing map with the same range as `theta_from_tau`.
  /// @return An approximation of `theta_from_tau(tau)`.
  virtual double approximate_theta_from_tau(double tau) const { return theta_from_tau(tau); }
  /// @return Spearman's rho at `theta`.
  virtual double spearman(double theta) const = 0;
  /// @return The tail-dependence coefficient at one corner. u tends to 1 if `u_high` and to 0 otherwise, and similarly
  ///   for v.
  virtual double tail_dependence(double /*theta*/, bool /*u_high*/, bool /*v_high*/) const { return 0; }
};

struct FamilyEntry {
  std::string name;
  /// Constructs the family. A family without degrees of freedom ignores `df`.
  std::unique_ptr<Family> (*make)(double df);
  bool has_df = false;
  /// False for a family whose range includes negative dependence and whose two tails are symmetric.
  bool is_rotatable = false;
};

/// @param name The family's name, such as "clayton".
/// @return The registered entry.
/// @throws ModelError If no family has this name.
const FamilyEntry& find_family(const std::string& name);

}  // namespace longcop::copula
