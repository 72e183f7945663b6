"""The saved form of a visit model's result."""

from dataclasses import dataclass

from longcop._base.threads import resolve_thread_count
from longcop._modeling.records import OutcomeRecord
from longcop._models.mixed.data import MixedModelData
from longcop._models.mixed.result import MixedResult
from longcop._models.mixed.serialization import FitRecord
from longcop._models.visit.data import Visit, fit_visits


@dataclass(frozen=True)
class VisitRecord(OutcomeRecord):
    visits: list[FitRecord]

    def to_visits(self, time_name: str, data: MixedModelData) -> tuple[Visit, ...]:
        visit_count = len(data.panel.columns[time_name].labels.levels)
        self.check_field("visits", len(self.visits) == visit_count, f"{visit_count} visits")
        records, threads = iter(self.visits), resolve_thread_count(None)
        return fit_visits(
            time_name, data, lambda visit_data: MixedResult(visit_data, next(records).to_fit(visit_data), threads)
        )
