"""The paper's decision tree: Gini, depth 5 and 32 bins, which are Spark MLlib's defaults."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from flowtactic import words
from flowtactic.models.arrays import Floats, Mask
from flowtactic.studies.hybrid.rows import FEATURES, SEED

DEPTH = 5
BINS = 32


class Leaf(NamedTuple):
    verdict: bool
    # Of the training rows.
    rows: int
    positives: int


class Branch(NamedTuple):
    feature: int
    cut: float
    low: "Leaf | Branch"
    high: "Leaf | Branch"


Node = Leaf | Branch


class Tree(NamedTuple):
    root: Node

    def predict(self, features: Floats) -> Mask:
        return _verdicts(self.root, features)

    def rules(self) -> str:
        """In the features' own units, without the splits that change no verdict."""
        return "\n".join(_lines(_pruned(self.root), ""))


# From a column for each of FEATURES, and which rows carry the tactic.
TreeFitter = Callable[[Floats, Mask], Tree]


def _verdicts(node: Node, features: Floats) -> Mask:
    verdicts = np.full(len(features), isinstance(node, Leaf) and node.verdict)
    if isinstance(node, Branch):
        low = features[:, node.feature] <= node.cut
        for side, child in ((low, node.low), (~low, node.high)):
            verdicts[side] = _verdicts(child, features[side])
    return verdicts


def _pruned(node: Node) -> Node:
    if isinstance(node, Leaf):
        return node
    low, high = _pruned(node.low), _pruned(node.high)
    if isinstance(low, Leaf) and isinstance(high, Leaf) and low.verdict == high.verdict:
        return Leaf(low.verdict, low.rows + high.rows, low.positives + high.positives)
    return node._replace(low=low, high=high)


def _lines(node: Node, indent: str) -> Iterator[str]:
    if isinstance(node, Leaf):
        verdict = "this tactic" if node.verdict else "not this tactic"
        yield f"{indent}{verdict}  # {node.positives:,} of {words.count(node.rows, 'training row')}"
        return
    yield f"{indent}if {FEATURES[node.feature]} <= {node.cut:.10g}:"
    yield from _lines(node.low, indent + "    ")
    yield f"{indent}else:"
    yield from _lines(node.high, indent + "    ")


def bin_edges(values: Floats) -> Floats:
    """Cuts between distinct values, which give the bins about equal counts."""
    distinct, counts = np.unique(values, return_counts=True)
    cuts: Floats = (distinct[:-1] + distinct[1:]) / 2
    if len(cuts) < BINS:
        return cuts
    below, steps = counts.cumsum(), np.arange(1, BINS)
    nearest = np.searchsorted((below[:-1] + below[1:]) / 2, steps * len(values) / BINS, "right")
    # A common value fills several bins' worth, and the cuts that it takes go to the next values.
    places = np.maximum.accumulate(nearest - steps) + steps
    return cuts[places[places < len(cuts)]]


def fit_tree(features: Floats, truth: Mask) -> Tree:
    edges = [bin_edges(column) for column in features.T]
    bins = [cuts.searchsorted(column) for cuts, column in zip(edges, features.T, strict=True)]
    model = DecisionTreeClassifier(criterion="gini", max_depth=DEPTH, random_state=SEED)
    tree, classes = model.fit(np.stack(bins, axis=1, dtype=np.float32), truth).tree_, model.classes_

    def convert(node: int) -> Node:
        if tree.children_left[node] < 0:
            rows, shares = int(tree.n_node_samples[node]), tree.value[node, 0]
            return Leaf(bool(classes[shares.argmax()]), rows, round(rows * (shares @ classes)))
        feature = tree.feature[node]
        low, high = convert(tree.children_left[node]), convert(tree.children_right[node])
        return Branch(feature, edges[feature][int(tree.threshold[node])], low, high)

    return Tree(convert(0))
