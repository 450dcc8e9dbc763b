"""What a model learned from, and how it did, for the person who has just trained it."""

import polars as pl

from flowtactic import words
from flowtactic.models.learners.ensemble import Ensemble
from flowtactic.models.model import Manifest, Model
from flowtactic.models.targets import name_of
from flowtactic.output.document import Document, Section, Table


def describe_model(model: Model) -> Document:
    sections = [] if model.manifest.general else [_classifier(model.manifest)]
    if site := model.site:
        learned = [
            words.count(site.addresses.height, "address"),
            words.count(site.channels.height, "usual pair") + " of host and service",
            "the baselines of " + words.count(site.baselines["address"].n_unique(), "host"),
        ]
        sections.append(Section("This network", f"It knows {words.listing(learned)}."))
    if isinstance(model.learner, Ensemble):
        sections.append(_members(model.manifest, model.learner))
    return Document("Model", sections)


def _classifier(manifest: Manifest) -> Section:
    sources = [f"{each.name} ({words.count(each.flows, 'flow')})" for each in manifest.sources]
    about = (
        f"It learned from {words.listing(sources, 10)}. Its thresholds flag at most "
        f"{manifest.budget:.2%} of the benign validation flows."
    )
    rows = []
    for target in manifest.targets:
        scores = manifest.validation[target.id]
        shares = (scores[name] for name in ("precision", "recall", "f1"))
        rows.append((name_of(target.id), target.threshold, int(scores["flows"] or 0), *shares))
    headings = ["Tactic", "Threshold", "Flows", "Precision", "Recall", "F1"]
    table = Table(pl.DataFrame(rows, headings, orient="row"), "On the validation flows")
    caveat = "Those flows also set the thresholds; `flowtactic evaluate` gives a fair test."
    return Section("The classifier", about, table, caveat)


def _members(manifest: Manifest, ensemble: Ensemble) -> Section:
    weights = pl.DataFrame(
        {
            "Tactic": name_of(target.id),
            "Member": member.title,
            "Right on others (B)": member.weights[place].benign,
            "Right on it (M)": member.weights[place].malicious,
        }
        for place, target in enumerate(manifest.targets)
        for member in ensemble.members
    )
    caption = "A vote weighs as the mean of these two accuracies on the validation flows"
    return Section("The members", Table(weights, caption))
