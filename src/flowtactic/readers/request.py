"""What the caller wants from the inputs, beyond the flow columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flowtactic.errors import FlowtacticError
from flowtactic.schema import FLOW


@dataclass(frozen=True)
class TableMapping:
    """How to read a CSV or Parquet table of no known layout."""

    # The column that tells attacks from benign rows, and the value that marks the benign ones.
    label: str | None = None
    benign: str | None = None
    # Flow columns, and the table's names for them: {"orig_h": "SrcAddr"}.
    columns: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.benign is not None and self.label is None:
            raise FlowtacticError("a benign value needs a label column to be looked for in")
        for name in self.columns:
            if name not in FLOW:
                raise FlowtacticError(f"'{name}' is not a flow column; they are {', '.join(FLOW)}")

    @property
    def names(self) -> list[str]:
        """The columns that the table must have."""
        return [*self.columns.values(), *([self.label] if self.label else [])]


@dataclass(frozen=True)
class Request:
    labels: bool = False
    # Keep `community_id`, `packet_*` and `table_*`.
    features: bool = False
    # Admit tables without times or addresses. Their rows have a null `ts`, and are never merged.
    placeless: bool = False
    mapping: TableMapping | None = None
    # Whether a broken row or file ends the run.
    strict: bool = False
    protocol_logs: bool = False
    # Whether protocol logs alone will do.
    flowless: bool = False
