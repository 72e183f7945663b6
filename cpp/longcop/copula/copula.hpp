#pragma once

#include <memory>
#include <string>

#include "longcop/copula/family.hpp"

namespace longcop::copula {

/// Kendall's tau, Spearman's rho, the tail-dependence coefficients, and the correlation of the normal scores.
enum class Measure { kTau, kSpearman, kTailLower, kTailUpper, kScoreCorrelation };

/// A copula family with a fixed rotation and df, as a function of theta. This class handles rotation, exact
/// independence and the edges of the unit square for all families. Copies share the family's lookup tables.
class Copula {
 public:
  /// @param family The family's name, such as "clayton".
  /// @param rotation 0, 90, 180 or 270. The last three have the densities c(1 - u, v), c(1 - u, 1 - v) and c(u, 1 - v).
  /// @param df The degrees of freedom, which must be given exactly if the family has them.
  /// @throws ModelError If an argument is invalid for the family.
  Copula(const std::string& family, int rotation, std::optional<double> df);

  /// A block of parameter values, with the terms of the log-density that depend only on them.
  struct Theta {
    Block values;
    Terms terms;
    bool has_independence;
  };
  /// @param theta Parameter values that satisfy `check_theta`.
  /// @return The values with their precomputed terms.
  Theta prepare_theta(const Block& theta) const;
  /// @param theta The parameter value to validate.
  /// @throws ModelError If `theta` is outside the family's range.
  void check_theta(double theta) const;

  /// Computes the terms of the log-density that do not depend on theta, for points strictly inside the unit square.
  /// @param u The first coordinates.
  /// @param v The second coordinates.
  /// @param terms Receives `family().point_term_count()` blocks.
  void compute_point_terms(const Probability& u, const Probability& v, Block* terms) const;
  /// @param point_terms The blocks that `point_terms` computed.
  /// @param theta The result of `prepare`.
  /// @return The log-density.
  Block log_density(const Block* point_terms, const Theta& theta) const;

  /// On an edge of the unit square, this and the next three functions return the limit. At a corner they return the
  /// limit along the diagonal.
  /// @param u The first coordinates.
  /// @param v The second coordinates.
  /// @param theta The result of `prepare`.
  /// @return The log-density.
  Block log_density(const Probability& u, const Probability& v, const Theta& theta) const;
  /// @param u The first coordinates.
  /// @param v The second coordinates.
  /// @param theta The result of `prepare`.
  /// @return The distribution function C(u, v).
  Block cdf(const Probability& u, const Probability& v, const Theta& theta) const;
  /// @param u The first coordinates.
  /// @param v The second coordinates.
  /// @param theta The result of `prepare`.
  /// @return The conditional distribution function P(V <= v | U = u).
  Probability hfunc(const Probability& u, const Probability& v, const Theta& theta) const;
  /// @param u The conditioning values.
  /// @param p The conditional probabilities.
  /// @param theta The result of `prepare`.
  /// @return The v at which `hfunc(u, v, theta)` equals `p`.
  Probability hinv(const Probability& u, const Probability& p, const Theta& theta) const;

  /// @param measure The dependence measure to compute.
  /// @param theta A parameter value that satisfies `check_theta`.
  /// @return The measure's value for the rotated copula.
  double compute_measure(Measure measure, double theta) const;
  /// @param tau Kendall's tau, in (-1, 1).
  /// @return The parameter value that has this `tau`.
  /// @throws ModelError If the family cannot attain `tau` at this rotation.
  double theta_from_tau(double tau) const;

  /// @return The copula of (V, U). Every unrotated family is exchangeable, so only the rotation changes.
  Copula transpose_arguments() const;

  const Family& family() const { return *family_; }

 private:
  using Conditional = Probability (Family::*)(const Probability&, const Probability&, const Block&) const;

  Probability evaluate_conditional(Conditional function, const Probability& u, const Probability& v,
                                   const Theta& theta) const;
  /// Returns a value that is at most 0 in the lanes where `theta` is within the tolerance of independence.
  Block compute_dependence_strength(const Block& theta) const;
  double sign() const { return reflect_u_ == reflect_v_ ? 1 : -1; }

  std::string name_;
  std::shared_ptr<const Family> family_;
  bool reflect_u_, reflect_v_;
};

}  // namespace longcop::copula
