"""A trained tactic classifier, and its file."""

import io
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowtactic import words
from flowtactic.errors import InputError
from flowtactic.files import StrPath
from flowtactic.models import archive, features
from flowtactic.models.arrays import Floats
from flowtactic.models.calibration import Calibration
from flowtactic.models.encoding import Encoding
from flowtactic.models.gate import Gate
from flowtactic.models.learner import LOADERS, Learner, load_learner
from flowtactic.models.targets import TARGETS, mask_of
from flowtactic.signals.site import TABLES, Site

SHIPPED = Path(__file__).with_name("shipped.model")

ArimaUse = Literal["evidence", "gate", "off"]

# Bounds the memory of the matrix.
_ROWS_AT_ONCE = 250_000


class Target(msgspec.Struct, frozen=True):
    id: str
    calibration: Calibration
    threshold: float


class Manifest(archive.Manifest, frozen=True, kw_only=True):
    KIND = "classifier"

    learner: str
    encoding: Encoding
    targets: tuple[Target, ...]
    # Tactics that had too few flows to learn, with their counts.
    too_few: dict[str, int]
    # The share of benign validation flows that the thresholds let be flagged.
    budget: float
    # Each feature's usual value among benign rows, which explanations compare with.
    typical: dict[str, float | str | None]
    arima: ArimaUse
    gate: Gate | None = None
    # Trained elsewhere and not on the user's own labels, so its verdict alone raises no alert.
    general: bool = False
    home_net: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Model:
    manifest: Manifest
    learner: Learner
    site: Site | None = None

    @property
    def per_flow(self) -> bool:
        """Whether two flows of one channel can get different verdicts."""
        own = any(name not in features.SIGNALS for name in self.manifest.features)
        return own or self.manifest.gate is not None

    @property
    def reads_further_columns(self) -> bool:
        return any(map(features.is_further, self.manifest.features))

    def probabilities(self, rows: pl.DataFrame) -> Floats:
        """For rows of features, a column for each of the manifest's targets."""
        targets = self.manifest.targets
        result = np.empty((rows.height, len(targets)))
        for start in range(0, rows.height, _ROWS_AT_ONCE):
            span = slice(start, start + _ROWS_AT_ONCE)
            scores = self.learner.scores(self.manifest.encoding.matrix(rows[span]))
            for place, target in enumerate(targets):
                result[span, place] = target.calibration(scores[:, place])
        return result

    def verdicts(self, probabilities: Floats) -> NDArray[np.uint32]:
        """The tactics that reach their thresholds, as masks."""
        targets = self.manifest.targets
        flagged = probabilities >= [target.threshold for target in targets]
        return np.asarray(flagged @ np.array([mask_of([each.id]) for each in targets], np.uint32))

    def with_manifest(self, **changes: object) -> "Model":
        return replace(self, manifest=msgspec.structs.replace(self.manifest, **changes))

    def with_min_thresholds(self, floors: Iterable[float]) -> "Model":
        """Raise each target's threshold to its floor, where it is lower."""
        pairs = zip(self.manifest.targets, floors, strict=False)
        raised = (Target(old.id, old.calibration, max(old.threshold, low)) for old, low in pairs)
        return self.with_manifest(targets=tuple(raised))

    def save(self, path: StrPath) -> None:
        parts = archive.under("weights", self.learner.parts())
        for name in TABLES if self.site else ():
            getattr(self.site, name).write_parquet(stream := io.BytesIO())
            parts[f"site/{name}.parquet"] = stream.getvalue()
        archive.write_archive(Path(path), self.manifest, parts)

    def __repr__(self) -> str:
        targets = ", ".join(target.id for target in self.manifest.targets)
        return f"<Model: {self.manifest.learner} for {targets}>"


def load_model(path: StrPath = SHIPPED) -> Model:
    """Open a model file, by default the one that comes with flowtactic."""
    manifest, parts = archive.read_archive(path := Path(path), Manifest)
    unknown = [name for name in manifest.features if not features.is_known(name)]
    unknown += [target.id for target in manifest.targets if target.id not in TARGETS]
    unknown += [] if manifest.learner in LOADERS else [manifest.learner]
    if unknown:
        names = words.listing(unknown)
        raise InputError(f"{path}: this release does not know the model's {names}; upgrade it")
    with archive.unpacking(path):
        learner = load_learner(manifest.learner, archive.inside("weights", parts))
        # One prediction shows whether the weights and the manifest belong together.
        typical = pl.DataFrame([{name: manifest.typical[name] for name in manifest.features}])
        if learner.scores(manifest.encoding.matrix(typical)).shape != (1, len(manifest.targets)):
            raise ValueError("the weights do not match the manifest's tactics")
        return Model(manifest, learner, _site(archive.inside("site", parts)))


def _site(parts: archive.Parts) -> Site | None:
    if not parts:
        return None
    tables = {name: pl.read_parquet(parts[f"{name}.parquet"]) for name in TABLES}
    return Site(**{name: table.match_to_schema(TABLES[name]) for name, table in tables.items()})
