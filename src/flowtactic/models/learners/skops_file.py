"""scikit-learn estimators as skops files, which are checked before and after they are opened."""

import io
import json
import zipfile
from collections.abc import Iterator
from typing import Any

import skops.io
from sklearn.base import BaseEstimator
from sklearn.ensemble import IsolationForest
from sklearn.tree._tree import TREE_LEAF, Tree

from flowtactic.models import archive

_SCHEMA = "schema.json"
_TREE = "sklearn.tree._tree.Tree"
# All that a file may hold, by skops' loader. skops alone would admit every estimator.
_TRUSTED = {
    "DictNode": {"builtins.dict"},
    "ListNode": {"builtins.list"},
    "TupleNode": {"builtins.tuple"},
    "JsonNode": {"builtins.str"},
    "TypeNode": {"builtins.str"},
    "NdArrayNode": {"numpy.ndarray", "numpy.float32", "numpy.float64", "numpy.int64"},
    "TreeNode": {_TREE},
    "ObjectNode": {
        "sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis",
        "sklearn.ensemble._forest.RandomForestClassifier",
        "sklearn.ensemble._iforest.IsolationForest",
        "sklearn.ensemble._weight_boosting.AdaBoostClassifier",
        "sklearn.mixture._gaussian_mixture.GaussianMixture",
        "sklearn.naive_bayes.GaussianNB",
        "sklearn.tree._classes.DecisionTreeClassifier",
        "sklearn.tree._classes.ExtraTreeRegressor",
    },
}


def dumps(estimator: BaseEstimator) -> bytes:
    """skops names things by memory address. Numbering them keeps the same model the same bytes."""
    source = zipfile.ZipFile(io.BytesIO(skops.io.dumps(estimator)))
    schema, files = json.loads(source.read(_SCHEMA)), {}
    for number, node in enumerate(_nodes(schema), 1):
        node["__id__"] = number
        if "file" in node:
            files[f"{number}.npy"], node["file"] = source.read(node["file"]), f"{number}.npy"
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as target:
        for name, content in {_SCHEMA: json.dumps(schema).encode(), **files}.items():
            target.writestr(zipfile.ZipInfo(name), content)
    return stream.getvalue()


def loads(content: bytes, width: int) -> Any:
    """An estimator that is safe to call on a matrix of this many columns."""
    source = zipfile.ZipFile(io.BytesIO(content))
    if any(each.compress_type != zipfile.ZIP_STORED for each in source.infolist()):
        raise ValueError("the estimator is compressed, so its size is unknown")
    if source.getinfo(_SCHEMA).file_size > archive.MOST_JSON_BYTES:
        raise ValueError("the estimator unpacks past the limit")
    unpacked = 0
    for node in _nodes(json.loads(source.read(_SCHEMA))):
        kind = f"{node['__module__']}.{node['__class__']}"
        if kind not in _TRUSTED.get(node["__loader__"], ()):
            raise ValueError(f"the estimator holds the untrusted type {kind!r}")
        unpacked += source.getinfo(node["file"]).file_size if "file" in node else 0
    # Only an array that is named twice can make this more.
    if unpacked > len(content):
        raise ValueError("the estimator unpacks past the limit")
    estimator = skops.io.loads(content, trusted=[_TREE])
    for each in _reachable(estimator):
        if isinstance(each, Tree):
            _check_tree(each, width)
        elif isinstance(each, BaseEstimator):
            vars(each).update({"n_jobs": None} if hasattr(each, "n_jobs") else {})
            vars(each).update({"verbose": 0} if hasattr(each, "verbose") else {})
        if isinstance(each, IsolationForest):
            _check_isolation_forest(each, width)
    return estimator


def _nodes(state: object) -> Iterator[dict[str, Any]]:
    if isinstance(state, dict):
        if "__loader__" in state:
            yield state
        state = list(state.values())
    for each in state if isinstance(state, list) else ():
        yield from _nodes(each)


def _reachable(value: Any) -> Iterator[Any]:
    """Every object that can be reached from this one, each once."""
    seen, pending = set(), [value]
    while pending:
        if id(value := pending.pop()) in seen:
            continue
        seen.add(id(value))
        yield value
        if isinstance(value, BaseEstimator | dict):
            pending += (value if isinstance(value, dict) else vars(value)).values()
        elif isinstance(value, list | tuple):
            pending += value
        elif getattr(value, "dtype", None) == "O":
            raise ValueError("the estimator holds an array of objects")


def _check_tree(tree: Tree, width: int) -> None:
    """scikit-learn follows a tree's links and reads its columns without checking any bound."""
    if not 0 < tree.node_count <= tree.capacity:
        raise ValueError("a tree has the wrong number of nodes")
    (branches,) = (tree.children_left != TREE_LEAF).nonzero()
    for children in (tree.children_left[branches], tree.children_right[branches]):
        # A child's index must exceed its parent's, which rules out cycles.
        if not ((branches < children) & (children < tree.node_count)).all():
            raise ValueError("a tree links to a node that is not there")
    if not ((tree.feature[branches] >= 0) & (tree.feature[branches] < width)).all():
        raise ValueError("a tree reads a column that is not there")


def _check_isolation_forest(forest: IsolationForest, width: int) -> None:
    # With fewer, its trees would be given a narrower matrix than they were checked for.
    if forest._max_features != width:
        raise ValueError("the isolation forest is for other columns")
    sizes = [each.tree_.node_count for each in forest.estimators_]
    for table in (forest._decision_path_lengths, forest._average_path_length_per_tree):
        if list(map(len, table)) != sizes:
            raise ValueError("the isolation forest's path lengths do not match its trees")
