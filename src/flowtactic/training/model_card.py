"""What a model learned from, and how it did, for the person who has just trained it."""

import polars as pl

from flowtactic import words
from flowtactic.models.model import Model
from flowtactic.models.targets import name_of
from flowtactic.output.document import Document, Section, Table


def describe_model(model: Model) -> Document:
    manifest, sections = model.manifest, []
    if not manifest.general:
        sources = words.listing(
            [f"{each.name} ({words.count(each.flows, 'flow')})" for each in manifest.sources], 10
        )
        scores = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
        rows = [
            {
                "Tactic": name_of(each.id),
                "Threshold": each.threshold,
                "Flows": int(figures["flows"] or 0),
            }
            | {title: figures[key] for key, title in scores.items()}
            for each in manifest.targets
            for figures in [manifest.validation[each.id]]
        ]
        blocks: list[str | Table] = [
            f"It learned from {sources}. Its thresholds flag at most {manifest.budget:.2%} of the "
            "benign validation flows.",
            Table(pl.DataFrame(rows), "On the validation flows"),
            "Those flows also set the thresholds; `flowtactic evaluate` gives a fair test.",
        ]
        sections.append(Section("The classifier", blocks))
    if site := model.site:
        learned = [
            words.count(site.addresses.height, "address"),
            words.count(site.channels.height, "usual pair") + " of host and service",
            "the baselines of " + words.count(site.baselines["address"].n_unique(), "host"),
        ]
        sections.append(Section("This network", [f"It knows {words.listing(learned)}."]))
    return Document("Model", sections)
