"""The base class of a mixed model's model-based and cluster-robust results."""

from dataclasses import dataclass
from typing import Self

from longcop._base.aliases import IndexArray
from longcop._base.core_types import CoreMixedFit
from longcop._base.records import RawRecord, Record
from longcop._base.threads import resolve_thread_count
from longcop._modeling.results import OutcomeFit
from longcop._models.mixed.data import MixedModelData
from longcop._models.mixed.spec import MixedModelSpec
lazy from longcop._models.mixed import serialization


@dataclass(frozen=True, repr=False, eq=False)
class MixedFitBase(OutcomeFit):
    """A mixed model's data and estimates, without a method of inference."""

    _data: MixedModelData
    _fit: CoreMixedFit
    _threads: int

    @property
    def model(self) -> MixedModelSpec:
        """The model that was fitted."""
        return self._data.model

    @property
    def converged(self) -> bool:
        """Whether the optimiser reached a maximum, in the interior or on a boundary."""
        return self._fit["converged"]

    def _to_record(self, used_rows: IndexArray | None = None) -> Record:
        return serialization.encode_fit(self._data, self._fit, used_rows)

    @classmethod
    def _from_record(cls, raw: RawRecord) -> Self:
        record = raw.decode(serialization.MixedRecord)
        data = serialization.decode_data(record)
        return cls(data, record.to_fit(data), resolve_thread_count(None))
