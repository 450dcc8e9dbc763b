"""The paper's decision tree: Gini, depth 5 and 32 bins, which are Spark MLlib's defaults."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from flowtactic import words
from flowtactic.studies.hybrid.bands import Mask
from flowtactic.studies.hybrid.rows import FEATURES, SEED
from flowtactic.training.metrics import Floats

DEPTH = 5
BINS = 32


class Tree(Protocol):
    def predict(self, features: Floats) -> Mask: ...

    def rules(self) -> str: ...


# From a column for each of FEATURES, and which rows carry the tactic.
TreeFitter = Callable[[Floats, Mask], Tree]


class Leaf(NamedTuple):
    verdict: bool
    # Of the training rows.
    rows: int
    carrying: int


class Branch(NamedTuple):
    feature: int
    cut: float
    low: "Leaf | Branch"
    high: "Leaf | Branch"


Node = Leaf | Branch


def rules_of(root: Node) -> str:
    """In the features' own units, without the splits that change no verdict."""
    return "\n".join(_lines(_pruned(root), ""))


def _pruned(node: Node) -> Node:
    if isinstance(node, Leaf):
        return node
    low, high = _pruned(node.low), _pruned(node.high)
    if isinstance(low, Leaf) and isinstance(high, Leaf) and low.verdict == high.verdict:
        return Leaf(low.verdict, low.rows + high.rows, low.carrying + high.carrying)
    return node._replace(low=low, high=high)


def _lines(node: Node, indent: str) -> Iterator[str]:
    if isinstance(node, Leaf):
        verdict = "this tactic" if node.verdict else "not this tactic"
        yield f"{indent}{verdict}  # {node.carrying:,} of {words.count(node.rows, 'training row')}"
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


def _binned(features: Floats, edges: Sequence[Floats]) -> Floats:
    columns = [cuts.searchsorted(column) for cuts, column in zip(edges, features.T, strict=True)]
    return np.stack(columns, axis=1, dtype=np.float32)


@dataclass(frozen=True)
class BinnedTree:
    edges: Sequence[Floats]
    model: DecisionTreeClassifier

    def predict(self, features: Floats) -> Mask:
        return np.asarray(self.model.predict(_binned(features, self.edges)), bool)

    def rules(self) -> str:
        return rules_of(self._node(0))

    def _node(self, node: int) -> Node:
        tree, classes = self.model.tree_, self.model.classes_
        if tree.children_left[node] < 0:
            rows, shares = int(tree.n_node_samples[node]), tree.value[node, 0]
            return Leaf(bool(classes[shares.argmax()]), rows, round(rows * (shares @ classes)))
        feature = tree.feature[node]
        cut = self.edges[feature][int(tree.threshold[node])]
        low, high = self._node(tree.children_left[node]), self._node(tree.children_right[node])
        return Branch(feature, cut, low, high)


def fit_tree(features: Floats, truth: Mask) -> BinnedTree:
    edges = [bin_edges(column) for column in features.T]
    model = DecisionTreeClassifier(criterion="gini", max_depth=DEPTH, random_state=SEED)
    return BinnedTree(edges, model.fit(_binned(features, edges), truth))
