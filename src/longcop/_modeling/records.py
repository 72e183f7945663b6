"""The fields that every saved fit has."""

from dataclasses import dataclass
from typing import Any, Self

from longcop._base.aliases import IndexArray
from longcop._base.records import Record
from longcop._base.specification import encode_specification
from longcop._data.formula import Format1Text
from longcop._data.records import PanelRecord
from longcop._modeling.model import Model, OutcomeModel, decode_model
from longcop._modeling.outcome_data import OutcomeData


@dataclass(frozen=True)
class ModelRecord(Record):
    """A model's JSON specification, and the version of the syntax in which its formulas are written."""

    model: dict[str, Any]
    formula_version: int

    @classmethod
    def from_model(cls, model: Model, **other_fields: Any) -> Self:
        is_format_1 = any(isinstance(value, Format1Text) for value in vars(model).values())
        return cls(model=encode_specification(model), formula_version=1 if is_format_1 else 2, **other_fields)

    def to_model(self, model_type: type) -> Any:
        """Return the model, which must be an instance of `model_type`."""
        model = decode_model(self.model, is_format_1=self.formula_version == 1)
        self.check_field("model", isinstance(model, model_type), "a model of the type that the result's kind requires")
        return model


@dataclass(frozen=True)
class OutcomeRecord(ModelRecord):
    """A model of one outcome, with the data that it was fitted to."""

    data: PanelRecord

    @classmethod
    def from_data(
        cls, model: Model, data: OutcomeData, used_rows: IndexArray | None = None, **other_fields: Any
    ) -> Self:
        panel = PanelRecord.from_panel(data.panel, data.y, data.matrices, used_rows)
        return cls.from_model(model, data=panel, **other_fields)

    def to_data[Data: OutcomeData](self, data_type: type[Data], model: OutcomeModel) -> Data:
        panel = self.data.to_panel(model.subject, model.time, model._covariates)
        data = data_type.from_panel(model, panel, self.data.y)
        self.data.check_matrices(data.matrices)
        return data
