"""XGBoost's trees as JSON. XGBoost trusts every index in a file, so they are checked first."""

import msgspec
import xgboost

from flowtactic.models.archive import Parts

_PART = "trees.json"


class _Shape(msgspec.Struct):
    num_nodes: int
    size_leaf_vector: int


class _Tree(msgspec.Struct):
    id: int
    tree_param: _Shape
    left_children: list[int]
    right_children: list[int]
    parents: list[int]
    split_indices: list[int]
    split_type: list[int]
    default_left: list[int]
    split_conditions: list[float]
    base_weights: list[float]
    categories_nodes: list[int]
    leaf_weights: list[float] = []


class _Trees(msgspec.Struct):
    trees: list[_Tree]
    tree_info: list[int]
    iteration_indptr: list[int]


class _Booster(msgspec.Struct):
    model: _Trees


class _Sizes(msgspec.Struct):
    num_feature: int
    num_target: int


class _Learner(msgspec.Struct):
    gradient_booster: _Booster
    learner_model_param: _Sizes


class _File(msgspec.Struct):
    learner: _Learner


def pack(booster: xgboost.Booster) -> Parts:
    return {_PART: bytes(booster.save_raw("json"))}


def unpack(parts: Parts) -> xgboost.Booster:
    learner = msgspec.json.decode(parts[_PART], type=_File, strict=False).learner
    model, sizes = learner.gradient_booster.model, learner.learner_model_param
    count, rounds = len(model.trees), model.iteration_indptr
    if not (
        [tree.id for tree in model.trees] == list(range(count))
        and rounds == sorted(rounds)
        and (rounds[0], rounds[-1], len(model.tree_info)) == (0, count, count)
        and all(0 <= group < sizes.num_target for group in model.tree_info)
        and all(_is_valid(tree, sizes) for tree in model.trees)
    ):
        raise ValueError("its trees point outside themselves")
    return xgboost.Booster(model_file=bytearray(parts[_PART]))


def _is_valid(tree: _Tree, sizes: _Sizes) -> bool:
    nodes, width = tree.tree_param.num_nodes, tree.tree_param.size_leaf_vector
    lists = (tree.left_children, tree.right_children, tree.parents, tree.split_indices)
    more = (tree.split_type, tree.default_left, tree.split_conditions)
    lengths = {len(each) for each in (*lists, *more)}
    if not nodes or lengths != {nodes} or width not in (1, sizes.num_target):
        return False
    if any(tree.split_type) or tree.categories_nodes or len(tree.base_weights) != nodes * width:
        return False
    # A leaf that holds a vector has, in place of a right child, that vector's number.
    vectors = len(tree.leaf_weights) // width
    for node, (left, right, parent, feature) in enumerate(zip(*lists, strict=True)):
        if left == -1:
            valid = width == 1 or 0 <= right < vectors
        else:
            valid = node < left and right == left + 1 < nodes and 0 <= feature < sizes.num_feature
        if not valid or (node and not 0 <= parent < node):
            return False
    return True
