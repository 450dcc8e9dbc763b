"""What a behaviour declares about itself, and what it is given to judge."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, ClassVar, Literal, TypeVar, cast

import polars as pl

from flowtactic.attack import Tactic, Technique
from flowtactic.behaviours.finding import Finding
from flowtactic.logs import CONN, Summary
from flowtactic.models.model import Model
from flowtactic.signals import prevalence
from flowtactic.signals.names import Names
from flowtactic.signals.traffic import Traffic

Value = TypeVar("Value")
Kind = TypeVar("Kind", bound="Behaviour")
Plot = Literal["gaps", "probes", "hosts", "sizes", "login", "sessions", "bytes", "connections"]
Aspect = Literal["repetition", "breadth", "bytes", "duration"]


def setting(default: Value, reason: str, *, least: float = 0) -> Value:
    """A threshold that `[behaviour.NAME]` can change. Below `least`, the signals hold nothing."""
    return field(default=default, metadata={"reason": reason, "least": least})


@dataclass(frozen=True)
class Behaviour:
    """Its fields are its settings, and its docstring tells the user what it finds."""

    name: ClassVar[str] = ""
    label: ClassVar[str] = "Incident"
    # It runs if any of these has rows.
    logs: ClassVar[tuple[str, ...]] = (CONN,)
    # All that it may name.
    tactics: ClassVar[tuple[Tactic, ...]] = ()
    techniques: ClassVar[tuple[Technique, ...]] = ()
    # {source} and {target} stand for an incident's hosts.
    next_step: ClassVar[str] = "Read the flows between {source} and {target}."
    plot: ClassVar[Plot] = "connections"
    # What stays the same when it recurs, and so what a suppression names. With "query", that is
    # the source and the domain that it asked about, and the target is only the resolver.
    subject: ClassVar[Literal["source", "target", "pair", "query"]] = "pair"
    # The end that an alert casts suspicion on.
    suspect: ClassVar[Literal["source", "target"] | None] = "source"
    # What it explains about its flows. Weightier findings that explain as much replace it.
    aspects: ClassVar[frozenset[Aspect]] = frozenset(["repetition"])
    # Ordinary software does this too. All such signs about one destination make one incident.
    everyday: ClassVar[bool] = False
    # Each finding is an incident of its own.
    stands_alone: ClassVar[bool] = False
    # It is the internet's noise: surely hostile, but never urgent.
    background: ClassVar[bool] = False
    # It is a trained model's word.
    learned: ClassVar[bool] = False

    enabled: bool = setting(True, "Whether to report it")

    def find(self, observed: "Observations") -> Iterable[Finding]:
        """It sees all the traffic, whatever other behaviours make of it."""
        return ()

    def review(self, findings: list[Finding], observed: "Observations") -> list[Finding]:
        """Amend what all the behaviours found."""
        return findings

    def finding(self, **fields: Any) -> Finding:
        fields = {"tactics": self.tactics, "techniques": self.techniques} | fields
        return Finding(behaviour=self.name, **fields)


@dataclass
class Observations:
    traffic: Traffic
    # By log name. A log that is absent has an empty summary.
    summaries: Mapping[str, Summary]
    names: Names
    model: Model
    # For each channel and verdict of the classifier.
    flagged: pl.DataFrame
    # As configured, by name.
    behaviours: Mapping[str, Behaviour]
    _shared: dict[object, Any] = field(default_factory=dict)
    _locks: dict[object, Lock] = field(default_factory=dict)

    @property
    def channels(self) -> pl.DataFrame:
        """`signals.columns` describes them."""
        return self.traffic.examined

    @property
    def home_hosts(self) -> int:
        return self.traffic.home_hosts or len(self.names.clients)

    @property
    def broad(self) -> int:
        return prevalence.broad(self.home_hosts)

    def configured(self, kind: type[Kind]) -> Kind:
        return cast(Kind, self.behaviours[kind.name])

    def shared(self, kind: type[Kind], method: Callable[[Kind, "Observations"], Value]) -> Value:
        """What a method of another behaviour gives, under its settings. It is run only once."""
        # Behaviours run in threads.
        with self._locks.setdefault(method, Lock()):
            if method not in self._shared:
                self._shared[method] = method(self.configured(kind), self)
        result: Value = self._shared[method]
        return result
