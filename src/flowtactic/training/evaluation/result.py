"""The result of an evaluation, as data and as a document."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

import polars as pl

from flowtactic import words
from flowtactic.output.document import Document, Figure, Section, Table
from flowtactic.training.evaluation.scores import Record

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
        yield Section("Test flows", [f"Split: {self.split}.", inputs, self.read])
        yield Section("Leak audit", [leak["text"] for leak in self.leaks] or [_NO_LEAK])
        methods = [each | {"flagged": _percent(each["benign_flagged"])} for each in self.methods]
        scores = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
        yield Section(
            "Attack or not", [_table(methods, method="Method", **scores, flagged="Benign flagged")]
        )
        if self.tactics:
            yield self._by_tactic()
        if self.gate:
            levels = [
                {"name": each["name"], "retention": each["retention"]}
                | {level: counts["f1"] for level, counts in each["levels"].items()}
                for each in self.tactics
            ]
            kept, removed = (
                _percent(self.gate[name]) for name in ("attack_retention", "benign_removal")
            )
            headings = {
                "baseline": "Baseline F1",
                "filtered": "Filtered F1",
                "end_to_end": "End-to-end F1",
            }
            text = f"It keeps {kept} of the attack flows and removes {removed} of the benign ones."
            yield Section(
                "The gate", [text, _table(levels, name="Tactic", retention="Retention", **headings)]
            )
        if self.incidents:
            yield Section("Incidents", _incident_lines(self.incidents))

    def _by_tactic(self) -> Section:
        rows = [
            each
            | each["baseline_f1"]
            | {name: _interval(each[f"{name}_interval"]) for name in ("precision", "recall", "f1")}
            for each in self.tactics
        ]
        baselines = {"always": "Always yes"} | ({"tree": "One tree"} if "tree" in rows[0] else {})
        names = [each["name"] for each in self.tactics]
        bars = [
            {
                "type": "bar",
                "name": "Classifier",
                "x": names,
                "y": [each["f1"] for each in self.tactics],
            }
        ]
        bars += [
            {"type": "bar", "name": title, "x": names, "y": [row[key] for row in rows]}
            for key, title in baselines.items()
        ]
        scores = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
        return Section(
            "The classifier, by tactic",
            [
                _table(self.tactics, name="Tactic", support="Support", **scores, pr_auc="PR AUC"),
                Table(_table(rows, name="Tactic", **scores).rows, "95% intervals"),
                Table(_table(rows, name="Tactic", **baselines).rows, "F1 of simple baselines"),
                Figure(bars, {"yaxis": {"title": {"text": "F1"}, "range": [0, 1]}}, "F1 by tactic"),
            ],
        )


def _table(records: list[Record], **headings: str) -> Table:
    return Table(
        pl.DataFrame({title: [each[key] for each in records] for key, title in headings.items()})
    )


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
