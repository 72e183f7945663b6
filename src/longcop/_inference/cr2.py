"""The bias-reduced cluster-robust sandwich (CR2) for a mixed model."""

from dataclasses import dataclass
from functools import cached_property

from longcop._base.aliases import FloatArray
from longcop._base.core_types import CoreMixedFit
from longcop._inference.method import DesignOwner, InferenceMethod, compute_hotelling_reference


@dataclass(frozen=True, eq=False)
class CR2(InferenceMethod):
    """CR2 inference, with Bell and McCaffrey's dof for t tests and Pustejovsky and Tipton's F test (HTZ)."""

    data: DesignOwner
    fit: CoreMixedFit
    threads: int

    @cached_property
    def covariance(self) -> FloatArray:
        return self.data.design.compute_robust_covariance(self.fit, self.threads)

    @property
    def metric(self) -> FloatArray:
        return self.fit["beta_covariance"]

    def compute_dof(self, contrasts: FloatArray) -> FloatArray:
        return self.data.design.compute_robust_dof(self.fit, contrasts.T, 1, self.threads)

    def compute_f_reference(self, contrasts: FloatArray) -> tuple[float, float]:
        """Use Hotelling's T squared, because pooled t statistics have a type I error far above the nominal rate."""
        (wishart_dof,) = self.data.design.compute_robust_dof(self.fit, contrasts.T, len(contrasts), self.threads)
        return compute_hotelling_reference(wishart_dof, len(contrasts))
