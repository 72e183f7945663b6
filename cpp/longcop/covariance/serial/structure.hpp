#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "longcop/covariance/serial/lags.hpp"
#include "longcop/covariance/serial/options.hpp"
#include "longcop/covariance/serial/report.hpp"
#include "longcop/math/block.hpp"
#include "longcop/optimize/minimize.hpp"
#include "longcop/prior/prior.hpp"

namespace longcop::serial {

/// The dimensions of a process's state-space form, which evaluates the same likelihood faster than a dense matrix.
struct StateSpace {
  /// The number of dynamic states: 0, 1 or 2. The first is the position, which is the value of the process. The second
  /// is its velocity, which has variance 1 at the origin.
  Index dynamic_state_count = 0;
  /// The number of constant, standard normal weights on basis functions. It is 0 if there are dynamic states.
  Index basis_count = 0;
  /// Whether the position also decays, in a process that has a velocity.
  bool position_decays = false;

  Index size() const { return dynamic_state_count + basis_count; }
};

/// The transition of the dynamic states over a gap between visits. The last state is multiplied by `decay` and receives
/// noise of variance `noise`. If that state is a velocity, the position first becomes `position_decay` * position +
/// `drift` * velocity, and then receives noise of variance `position_noise`, whose covariance with the velocity's noise
/// is `cross_noise`.
template <class T>
struct Transition {
  T decay, noise, drift, position_decay, position_noise, cross_noise;
};

struct TransitionBlock {
  Transition<Block> transition;
  Transition<Block> derivative;  // With respect to phi.
};

/// The covariance of a subject's errors, relative to the residual variance. It is the sum of a process in time and of
/// white noise, which is independent even between rows with equal times. Its typical variance is about 1.
///
/// The parameters `phi` have a scale of about 1. Infinite limits are replaced by bounds whose magnitude exceeds 10. A
/// parameter that the data cannot identify is fixed at 0.
class Structure {
 public:
  virtual ~Structure() = default;

  virtual Box compute_bounds() const = 0;
  /// Returns enough starting values of phi that one lies in the basin of the global optimum. The first is the most
  /// typical.
  virtual std::vector<Vector> list_starts() const = 0;
  /// Returns a starting value from the least-squares residuals, for a structure with too many parameters for a list.
  virtual std::optional<Vector> compute_moment_start(const SeriesIndex&,
                                                     const std::function<Vector()>& /*residuals*/) const {
    return std::nullopt;
  }
  /// If each parameter corresponds to an entry of the covariance, returns the minimum over those entries of the number
  /// of subjects in which the entry is observed. Otherwise returns 0.
  virtual Index compute_min_support() const { return 0; }
  /// Returns false if the covariance is not differentiable everywhere in its single parameter.
  virtual bool is_smooth() const { return true; }

  /// Adds the parameters at `phi` to `report`. Variances are relative to the residual variance, and the first one, if
  /// any, replaces the residual variance in results.
  virtual void report(const Vector& phi, ParameterReport& report) const = 0;
  /// Returns the name of phi[i]. The default is that of the i-th reported parameter that is not a variance.
  virtual std::string get_parameter_name(Index i) const;
  /// For a structure with exactly one parameter, converts its reported value to phi. The map is increasing.
  virtual double to_phi(double /*reported*/) const { return kNaN; }

  /// Returns the default prior of phi[i]. It must not depend on the units of time.
  virtual Prior make_default_prior(Index /*i*/) const { return Prior::atanh_of_uniform(); }
  /// Returns whether phi[i] is the log of a relative standard deviation, which takes the same prior as other variances.
  virtual bool is_log_sd(Index /*i*/) const { return false; }

  /// Fills `values` with the process's covariance at each pair of times `earlier[i]` <= `later[i]`, and `jacobian` with
  /// its derivatives, one column per parameter.
  virtual void evaluate_process(const Vector& phi, const VectorView& earlier, const VectorView& later, VectorRef values,
                                MatrixRef jacobian) const = 0;
  /// Returns the white noise's variance, and stores its derivatives in `gradient`, which is zero on entry.
  virtual double compute_white_variance(const Vector& /*phi*/, VectorRef /*gradient*/) const { return 0; }
  /// Returns whether the covariance depends only on the lag.
  virtual bool is_stationary() const { return true; }
  /// Returns the time at which the process starts from 0. A subject's first gap is measured from it.
  virtual double origin() const { return -kInfinity; }
  /// Returns an upper bound on the rank of the process's covariance matrices.
  virtual Index max_rank() const { return std::numeric_limits<Index>::max(); }

  /// Returns an error message if the process is undefined at `time` for a subject observed at `reference_time`, and an
  /// empty string otherwise.
  virtual std::string validate_prediction_time(const Vector& phi, double time, double reference_time) const;

  /// Returns the state-space dimensions, if any. A structure that has them must override `compute_transitions` or
  /// `evaluate_basis`, and must have at most one parameter.
  virtual std::optional<StateSpace> state_space() const { return std::nullopt; }
  /// Computes the transitions over `gaps`. It sets only the fields that the structure's dynamic states use.
  virtual void compute_transitions(const Vector& /*phi*/, const Block& /*gaps*/, TransitionBlock&) const {}
  /// Fills `values` with each basis function at `times`, and `derivatives` with its derivative unless that is empty.
  virtual void evaluate_basis(const Vector& /*phi*/, const Block& /*times*/, std::span<Block> /*values*/,
                              std::span<Block> /*derivatives*/) const {}
};

/// The maximum number of process states for which the Kalman filter is used.
inline constexpr Index kMaxStates = 41;

std::vector<ReportedParameter> report_parameters(const Structure& structure, const Vector& phi, bool with_names = true);

/// Returns the values of `Structure::evaluate_process`, without the derivatives.
Vector compute_process_values(const Structure& structure, const Vector& phi, const VectorView& earlier,
                              const VectorView& later);
/// Returns the process's covariance matrix at `times`, which may be in any order.
Matrix compute_process_matrix(const Structure& structure, const Vector& phi, const VectorView& times);

struct StructureEntry {
  std::string name;
  std::unique_ptr<Structure> (*make)(const SeriesIndex&, const Options&);
  /// If true, rows with equal times have identical errors unless the model has a nugget.
  bool uses_time = true;
};

template <class Concrete>
std::unique_ptr<Structure> make_structure(const SeriesIndex& schedule, const Options& options) {
  if constexpr (std::is_constructible_v<Concrete, SeriesIndex, Options>) {
    return std::make_unique<Concrete>(schedule, options);
  } else if constexpr (std::is_constructible_v<Concrete, SeriesIndex>) {
    return std::make_unique<Concrete>(schedule);
  } else {
    return std::make_unique<Concrete>();
  }
}

const StructureEntry& find_structure(const std::string& name);

/// Returns the covariance matrix at `times` with `sigma2` = 1. `options` must specify every other parameter.
Matrix compute_specified_covariance(const std::string& name, const Options& options, const VectorView& times);

}  // namespace longcop::serial
