#include "longcop/math/student.hpp"

#include "longcop/copula/families/elliptical.hpp"
#include "longcop/math/quadrature.hpp"
#include "longcop/runtime/exceptions.hpp"

namespace longcop::copula {
namespace {

constexpr double kMinDf = 0.1, kMaxDf = 1e9;

/// A t quantile x, represented as x / sqrt(df) = sine * exp(log_kernel / 2) with |sine| < 1, so that it cannot
/// overflow.
struct Quantile {
  Quantile(const StudentMap& map, const Probability& u) {
    const Block z = u.score();
    log_kernel = map.compute_log_kernel(z);
    sine = apply_sign(z, one_minus_exp(log_kernel).sqrt());
  }
  Block log_kernel, sine;
};

/// Returns atan(x) for x >= 0, vectorised.
Block vatan(const Block& x) {
  static const TabulatedFunction ratio(
      [](double squared_argument) { return std::atan(std::sqrt(squared_argument)) / std::sqrt(squared_argument); }, 1);
  const Block reduced_x = x.min(x.inverse()), angle = reduced_x * ratio(reduced_x.square());
  return where(x > 1, kPi / 2 - angle, angle);
}

class Student final : public Elliptical {
 public:
  explicit Student(double df)
      : df_(df),
        log_constant_(std::log(df / 2 / std::pow(compute_student_gamma_ratio(df), 2))),
        marginal_(df),
        conditional_(df + 1) {}

 private:
  std::optional<double> independent_theta() const override { return std::nullopt; }

  // With x the quantile of larger magnitude, 1 + Q(x, y) / df factors into 1 + x^2 / df and 1 + (y - theta x)^2 / ((1 -
  // theta^2)(df + x^2)). Only the first factor grows with x, and it does not depend on theta.
  Index point_term_count() const override { return 3; }
  void compute_point_terms(const Probability& u, const Probability& v, Block* terms) const override {
    const Quantile x(marginal_, u), y(marginal_, v);
    const Block max_log_kernel = x.log_kernel.max(y.log_kernel), min_log_kernel = x.log_kernel.min(y.log_kernel);
    terms[0] = where(x.log_kernel < y.log_kernel, y.sine, x.sine);
    terms[1] = where(x.log_kernel < y.log_kernel, x.sine, y.sine) * vexp(0.5 * (min_log_kernel - max_log_kernel));
    terms[2] = 0.5 * ((df_ + 1) * min_log_kernel - max_log_kernel);
  }
  Terms compute_theta_terms(const Block& theta) const override {
    const Block conditional_variance = compute_one_minus_square(theta);
    return {theta, conditional_variance.inverse(), log_constant_ - 0.5 * vlog(conditional_variance)};
  }
  Block log_density(const Block* point, const Terms& theta) const override {
    const Block quadratic_form = (point[1] - theta[0] * point[0]).square() * theta[1];
    // The rounding error of 1 + quadratic_form matters only when it is multiplied by a large df.
    return theta[2] + point[2] -
           (df_ / 2 + 1) * (df_ > 1e3 ? vlog1p(quadratic_form) : Block((1 + quadratic_form).log()));
  }

  /// Returns the wedge probability, which is the integral of (1 + x^2 cosh^2 s / df)^(-df / 2) / (2 pi cosh s) from s =
  /// 0 to asinh(slope).
  Block integrate_wedge(const Quantile& x, const Block& slope) const {
    const Block squared_sine = x.sine.square();
    const Block cutoff_slope = (std::expm1(std::min(72 / df_, 80.0)) / squared_sine).sqrt().min(1e16);
    const Block effective_slope = slope.min(cutoff_slope);
    const Block upper_limit =
        vlog1p(effective_slope + effective_slope.square() / (1 + (1 + effective_slope.square()).sqrt()));
    const Block log_decrease = df_ / 2 * vlog1p(squared_sine * effective_slope.square());
    const int panel_count = 1 + static_cast<int>((upper_limit / 1.6).max(log_decrease / 10).maxCoeff());
    Block sum = Block::Zero();
    for (int panel = 0; panel < panel_count; ++panel) {
      for (const auto [node, weight] : get_gauss_legendre_rule()) {
        const Block exp_s = (upper_limit * ((panel + node) / panel_count)).exp(), exp_minus_s = exp_s.inverse();
        sum += weight * (-df_ / 2 * vlog1p(0.25 * squared_sine * (exp_s - exp_minus_s).square())).exp() /
               (exp_s + exp_minus_s);
      }
    }
    return sum * upper_limit * vexp(-df_ / 2 * x.log_kernel) * (1 / (kPi * panel_count));
  }
  /// Returns the wedge probability for integer df. With k = sine^2 and n degrees of freedom, it is (1 - k)^(n/2) / (2
  /// pi) times the integral of (1 + k t^2)^(-n/2) / (1 + t^2). Since 1 + k t^2 = (1 - k) + k (1 + t^2), it equals the
  /// probability for n - 2 minus an elementary integral.
  Block compute_integer_df_wedge(const Quantile& x, const Block& slope) const {
    const bool is_odd = std::fmod(df_, 2) == 1;
    const Block cosine = vexp(-0.5 * x.log_kernel), scaled_slope = x.sine.abs() * slope,
                kernel_factor = (1 + scaled_slope.square()).inverse();
    const Block root = is_odd ? Block(kernel_factor.sqrt()) : Block(Block::Ones());
    Block sum = vatan(is_odd ? Block(cosine * slope * root) : slope);
    Block integral = is_odd ? Block(scaled_slope * root) : vatan(scaled_slope),
          boundary_term = scaled_slope * kernel_factor * root;
    Block weight = is_odd ? Block(x.sine.abs() * cosine) : Block(x.sine.abs());
    for (double recurrence_df = is_odd ? 3 : 2; recurrence_df <= df_; recurrence_df += 2) {
      sum -= weight * integral;
      integral = (boundary_term + (recurrence_df - 1) * integral) * (1 / recurrence_df);
      boundary_term *= kernel_factor;
      weight *= cosine.square();
    }
    return sum * (0.5 / kPi);
  }
  Block cdf(const Probability& u, const Probability& v, const Block& theta) const override {
    const Quantile x(marginal_, u), y(marginal_, v);
    const Block max_log_kernel = x.log_kernel.max(y.log_kernel);
    const auto rescale_quantile = [&](const Quantile& quantile) -> Block {
      return quantile.sine * vexp((0.5 * (quantile.log_kernel - max_log_kernel)).max(-200.0));
    };
    return compute_cdf_by_wedges(u, v, rescale_quantile(x), rescale_quantile(y), theta, [&](int i, const Block& slope) {
      return df_ <= 60 && df_ == std::rint(df_) ? compute_integer_df_wedge(i == 0 ? x : y, slope)
                                                : integrate_wedge(i == 0 ? x : y, slope);
    });
  }

  // Given x, (y - theta x) / sqrt((df + x^2)(1 - theta^2) / (df + 1)) has a t distribution with df + 1 degrees of
  // freedom.
  Probability hfunc(const Probability& u, const Probability& v, const Block& theta) const override {
    const Quantile x(marginal_, u), y(marginal_, v);
    const Block half_log_ratio = 0.5 * (y.log_kernel - x.log_kernel), log_scale = half_log_ratio.max(0.0);
    const Block residual = y.sine * vexp(half_log_ratio - log_scale) - theta * x.sine * vexp(-log_scale);
    const Block log_kernel = softplus(2 * log_scale + vlog(residual.square() / compute_one_minus_square(theta)));
    return Probability::from_score(apply_sign(residual, conditional_.score(log_kernel)));
  }
  Probability hinv(const Probability& u, const Probability& p, const Block& theta) const override {
    const Quantile x(marginal_, u), innovation(conditional_, p);
    const Block y =
        theta * x.sine * vexp(-0.5 * innovation.log_kernel) + compute_one_minus_square(theta).sqrt() * innovation.sine;
    const Block log_kernel = softplus(x.log_kernel + innovation.log_kernel + vlog(y.square()));
    return Probability::from_score(apply_sign(y, marginal_.score(log_kernel)));
  }

  /// Returns (6 / pi) E asin(theta sqrt(B1 B2)), where Bi = Gi / (Gi + G) for independent Gamma(df / 2) variables. The
  /// trapezoid rule integrates over both log(Gi / G), after a sinh substitution that covers their long tails.
  double spearman(double theta) const override {
    const double shape = df_ / 2, width = 2 / std::sqrt(std::max(shape, 0.5));
    const double upper_limit = std::asinh((20 / shape + 11 / std::sqrt(shape)) / width);
    const auto node_count = static_cast<Index>(32 + 56 / df_);
    const Eigen::ArrayXd t = Eigen::ArrayXd::LinSpaced(node_count, -upper_limit, upper_limit);
    const Vector x = width * t.sinh(), jacobian = t.cosh(), root_b = (1 + (-x.array()).exp()).rsqrt();
    const Vector expm1_over_three = x.array().expm1() / 3;
    double sum = 0, total_weight = 0;
    for (Index i = 0; i < node_count; ++i) {
      for (Index start_index = 0; start_index <= i; start_index += kBlockSize) {
        const Block log_density = shape * (x[i] + load_block(x, start_index) -
                                           3 * vlog1p(expm1_over_three[i] + load_block(expm1_over_three, start_index)));
        // The integrand is symmetric, so terms below the diagonal get weight 2 and terms above it get weight 0.
        const Block diagonal_offset = Block::LinSpaced(0, kBlockSize - 1) + static_cast<double>(start_index - i);
        const Block weight = jacobian[i] * load_block(jacobian, start_index) * vexp(log_density) *
                             (1 - diagonal_offset).max(0.0).min(2.0);
        const Block sine = std::abs(theta) * root_b[i] * load_block(root_b, start_index);
        sum += (weight * vatan(sine * compute_one_minus_square(sine).rsqrt())).sum();
        total_weight += weight.sum();
      }
    }
    return std::copysign(sum / total_weight * 6 / kPi, theta);
  }
  double tail_dependence(double theta, bool u_high, bool v_high) const override {
    return 2 * compute_student_tail(df_ + 1, std::log(2 / (1 + (u_high == v_high ? theta : -theta))));
  }

  double df_, log_constant_;
  StudentMap marginal_, conditional_;
};

std::unique_ptr<Family> make_student(double df) {
  if (!(df >= kMinDf && df <= kMaxDf)) {
    throw ModelError(format_message("The t copula's df must be from ", kMinDf, " to ", kMaxDf, ", not ", df, "."));
  }
  return std::make_unique<Student>(df);
}

}  // namespace

FamilyEntry student() { return {.name = "t", .make = make_student, .has_df = true}; }

}  // namespace longcop::copula
