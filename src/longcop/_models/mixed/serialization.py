"""The saved form of a mixed model's results."""

from dataclasses import dataclass

import numpy as np

from longcop._base.aliases import FloatArray, IndexArray
from longcop._base.core_types import CoreMixedFit
from longcop._base.records import NonFiniteArray, Record
from longcop._modeling.posterior_records import DrawsRecord
from longcop._modeling.records import OutcomeRecord
from longcop._models.mixed.data import MixedModelData
from longcop._models.mixed.spec import MixedModelSpec

# The tolerances for recomputed variances. The absolute tolerance is a multiple of the fit's scale.
RELATIVE_TOLERANCE = 1e-6
ABSOLUTE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class EstimatesRecord(Record):
    """The saved form of a `CoreMixedFit`."""

    x: FloatArray
    """The covariance parameters, in the optimiser's coordinates."""
    beta: FloatArray
    scale: float
    reml: bool
    beta_covariance: FloatArray
    llf: float
    converged: bool
    singular: bool
    n_identified: int
    n_stated: int
    """The number of covariance parameters that the model specifies, identified or not."""
    free: list[int]
    """The indices into `x` of the free parameters."""
    pinned: list[int]
    """The indices into `x` of the fixed parameters."""
    held: list[str]
    """The names of the unidentified parameters that are fixed at 0."""
    confounded: list[str]
    """The names of the parameters that the design does not identify separately."""
    on_boundary: list[str]
    """The names of the parameters whose estimates are on a boundary."""


@dataclass(frozen=True)
class FitRecord(Record):
    """The estimates, with the covariance parameters in the data's units as a consistency check."""

    estimates: EstimatesRecord
    variances: NonFiniteArray

    @staticmethod
    def from_fit(data: MixedModelData, fit: CoreMixedFit) -> FitRecord:
        estimates = EstimatesRecord(
            x=fit["x"],
            beta=fit["beta"],
            scale=fit["scale"],
            reml=fit["reml"],
            beta_covariance=fit["beta_covariance"],
            llf=fit["llf"],
            converged=fit["converged"],
            singular=fit["singular"],
            n_identified=fit["n_identified"],
            n_stated=fit["n_specified"],
            free=fit["free_indices"],
            pinned=fit["fixed_indices"],
            held=fit["fixed_names"],
            confounded=fit["confounded_names"],
            on_boundary=fit["boundary_names"],
        )
        return FitRecord(estimates, data.design.get_variance_values(fit))

    def to_fit(self, data: MixedModelData) -> CoreMixedFit:
        estimates, coefficient_count = self.estimates, len(data.fixed.names)
        estimates.check_shape("x", None)
        estimates.check_shape("beta", coefficient_count)
        estimates.check_shape("beta_covariance", coefficient_count, coefficient_count)
        estimates.check_field("scale", estimates.scale > 0, "a positive number")
        indices = estimates.free + estimates.pinned
        is_valid = len(set(indices)) == len(indices) and set(indices) <= set(range(len(estimates.x)))
        estimates.check_field("free", is_valid, "distinct indices into x, disjoint from 'pinned'")
        fit = CoreMixedFit(
            x=estimates.x,
            beta=estimates.beta,
            scale=estimates.scale,
            reml=estimates.reml,
            beta_covariance=estimates.beta_covariance,
            llf=estimates.llf,
            converged=estimates.converged,
            singular=estimates.singular,
            n_identified=estimates.n_identified,
            n_specified=estimates.n_stated,
            free_indices=estimates.free,
            fixed_indices=estimates.pinned,
            fixed_names=estimates.held,
            confounded_names=estimates.confounded,
            boundary_names=estimates.on_boundary,
        )
        # Recomputing the variances detects a change in the optimiser's parameterisation since the file was saved.
        variances = data.design.get_variance_values(fit)
        self.check_shape("variances", len(variances))
        is_close = np.allclose(variances, self.variances, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE * estimates.scale)
        self.check_field("variances", is_close, "the values that the estimates imply")
        return fit


@dataclass(frozen=True)
class MixedRecord(FitRecord, OutcomeRecord):
    """The saved form of a `MixedResult` or a `RobustResult`."""


@dataclass(frozen=True)
class MixedPosteriorRecord(DrawsRecord, OutcomeRecord):
    n_unidentified: int
    conflicts: list[str]
    """The names of the coefficients whose priors conflict with the data."""


def encode_fit(data: MixedModelData, fit: CoreMixedFit, used_rows: IndexArray | None = None) -> MixedRecord:
    return MixedRecord.from_data(data.model, data, used_rows, **vars(FitRecord.from_fit(data, fit)))


def decode_data(record: OutcomeRecord) -> MixedModelData:
    return record.to_data(MixedModelData, record.to_model(MixedModelSpec))
