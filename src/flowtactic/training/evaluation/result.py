"""The result of an evaluation, as data and as a document."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

import polars as pl

from flowtactic import words
from flowtactic.output.document import Document, Section, Table, bar_plot
from flowtactic.training.evaluation.scores import Record

_SCORES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
_LEVELS = {"baseline": "Baseline F1", "filtered": "Filtered F1", "end_to_end": "End-to-end F1"}
_NO_LEAK = "No single feature, duplicate rows or the clock gives the labels away."


@dataclass(frozen=True)
class Evaluation:
    """`to_dict` gives what `--format json` prints. A figure that the flows cannot give is None."""

    split: str
    # Test flows and the detector's result, for each input.
    inputs: list[Record]
    # The classifier's scores for each tactic.
    tactics: list[Record]
    # Attack or not: the detector first, then simple baselines.
    methods: list[Record]
    # None for a table without times and addresses.
    incidents: Record | None
    gate: Record | None
    leaks: list[Record]
    read: str

    def to_dict(self) -> Record:
        return asdict(self)

    def document(self) -> Document:
        return Document("Evaluation", list(self._sections()))

    def _sections(self) -> Iterator[Section]:
        inputs = _table(
            self.inputs, name="Input", benign="Benign", attack="Attack", recall="Recall"
        )
        yield Section("Test flows", f"Split: {self.split}.", inputs, self.read)
        yield Section("Leak audit", *([leak["text"] for leak in self.leaks] or [_NO_LEAK]))
        methods = [each | {"flagged": _percent(each["benign_flagged"])} for each in self.methods]
        table = _table(methods, method="Method", **_SCORES, flagged="Benign flagged")
        yield Section("Attack or not", table)
        if self.tactics:
            yield self._by_tactic()
        if self.gate:
            yield self._gate(self.gate)
        if self.incidents:
            yield Section("Incidents", *_incident_lines(self.incidents))

    def _by_tactic(self) -> Section:
        rows = [each | each["baseline_f1"] for each in self.tactics]
        intervals = [
            each | {name: _interval(each[f"{name}_interval"]) for name in _SCORES} for each in rows
        ]
        baselines = {"always": "Always yes"} | ({"tree": "One tree"} if "tree" in rows[0] else {})
        plotted = _table(rows, name="Tactic", f1="Classifier", **baselines).rows
        return Section(
            "The classifier, by tactic",
            _table(rows, name="Tactic", support="Support", **_SCORES, pr_auc="PR AUC"),
            _table(intervals, "95% intervals", name="Tactic", **_SCORES),
            _table(rows, "F1 of simple baselines", name="Tactic", **baselines),
            bar_plot(plotted, "F1", "F1 by tactic"),
        )

    def _gate(self, gate: Record) -> Section:
        kept, removed = _percent(gate["attack_retention"]), _percent(gate["benign_removal"])
        text = f"It keeps {kept} of the attack flows and removes {removed} of the benign ones."
        rows = [each | {key: each["levels"][key]["f1"] for key in _LEVELS} for each in self.tactics]
        table = _table(rows, name="Tactic", retention="Retention", **_LEVELS)
        return Section("The gate", text, table)


def _table(records: list[Record], caption: str = "", /, **headings: str) -> Table:
    columns = {title: [each[key] for each in records] for key, title in headings.items()}
    return Table(pl.DataFrame(columns), caption)


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.2%}"


def _interval(ends: list[float] | None) -> str | None:
    return f"{ends[0]:.3f}-{ends[1]:.3f}" if ends else None


def _incident_lines(scores: Record) -> list[str]:
    delay = scores["seconds_to_first_alert"]
    return [
        f"Of {words.count(scores['attacks'], 'attack')} (one source, set of tactics and day), "
        f"{_percent(scores['incident_recall'])} are in an incident and "
        f"{_percent(scores['alert_recall'])} in an alert.",
        f"Of {words.count(scores['alerts'], 'alert')}, {scores['false_alerts']:,} hold only benign "
        f"flows: {scores['false_alerts_per_day']:.2f} false alerts a day, over "
        f"{words.span(scores['days'] * 86_400)} of traffic.",
        f"The first alert comes within {words.span(delay)} of its attack's first logged flow."
        if delay is not None
        else "No attack raises an alert.",
    ]
