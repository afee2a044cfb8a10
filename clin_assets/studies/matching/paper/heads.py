"""The four classifiers. Each is fitted by scikit-learn and kept as plain arrays, which outlive its versions."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

Head = Literal["mlp", "svm", "tree", "forest"]
Arrays = dict[str, np.ndarray]
Labelled = tuple[np.ndarray, np.ndarray]
"""Each pair's features, and whether it is positive."""

SEED = 42
HIDDEN_UNITS, WEIGHT_DECAY = 256, 10.0
MOST_EPOCHS, PATIENCE = 200, 10
LEAST_IN_LEAF = 5
MLP_WEIGHTS = ("hidden", "output", "hidden_bias", "output_bias")


def fit_head(head: Head, train: Labelled, validation: Labelled) -> Arrays:
    """Every head weighs the two classes alike. Only the MLP uses `validation`, to stop."""
    return _mlp(train, validation) if head == "mlp" else _FITS[head](*train)


def head_bytes(head: Head, inputs: int, pairs: int) -> int:
    """About the size of a saved head. Most pairs become support vectors, and a tree has a node for every ten."""
    numbers = {"mlp": inputs * HIDDEN_UNITS, "svm": inputs * pairs, "tree": pairs // 2, "forest": 100 * pairs // 2}
    return 8 * numbers[head]


def probabilities(head: Head, arrays: Arrays, features: np.ndarray) -> np.ndarray:
    if head == "mlp":
        return sigmoid(mlp_logits(arrays, features))
    if head == "svm":
        support = arrays["support"]
        distances = (features**2).sum(axis=1)[:, None] - 2 * features @ support.T + (support**2).sum(axis=1)
        return sigmoid(np.exp(-arrays["gamma"] * distances) @ arrays["dual"] + arrays["bias"])
    nodes = np.tile(arrays["roots"], (len(features), 1))
    values, rows = features.astype(np.float32), np.arange(len(features))[:, None]
    while (inner := arrays["left"][nodes] >= 0).any():
        goes_left = values[rows, arrays["feature"][nodes]] <= arrays["cut"][nodes]
        nodes = np.where(inner, np.where(goes_left, arrays["left"][nodes], arrays["right"][nodes]), nodes)
    return arrays["share"][nodes].mean(axis=1)


def mlp_logits(weights: Any, features: Any) -> Any:
    """For arrays and for tensors alike."""
    hidden = (features @ weights["hidden"] + weights["hidden_bias"]).clip(0)
    return (hidden @ weights["output"] + weights["output_bias"])[:, 0]


def class_weights(positive: np.ndarray) -> dict[bool, float]:
    """Weights under which the few eligible pairs count as much as all the others."""
    return {side: len(positive) / (2 * max(1, int((positive == side).sum()))) for side in (False, True)}


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def _mlp(train: Labelled, validation: Labelled) -> Arrays:
    """The epoch with the least loss on `validation`, or on `train` if that lacks a class."""
    from sklearn.neural_network import MLPClassifier

    features, positive = validation if len(set(validation[1])) == 2 else train
    model = MLPClassifier((HIDDEN_UNITS,), alpha=WEIGHT_DECAY, random_state=SEED)
    best: Arrays = {}
    losses: list[float] = []
    for epoch in range(MOST_EPOCHS):
        model.partial_fit(*train, sample_weight=_balanced(train[1]), classes=[False, True])
        arrays = dict(zip(MLP_WEIGHTS, [*model.coefs_, *model.intercepts_], strict=True))
        margins = np.where(positive, 1, -1) * mlp_logits(arrays, features)
        losses.append(np.average(np.logaddexp(0, -margins), weights=_balanced(positive)))
        if (best_epoch := np.argmin(losses)) == epoch:
            best = {name: array.copy() for name, array in arrays.items()}
        elif epoch - best_epoch >= PATIENCE:
            break
    return best


def _balanced(positive: np.ndarray) -> np.ndarray:
    weights = class_weights(positive)
    return np.where(positive, weights[True], weights[False])


def _svm(features: np.ndarray, positive: np.ndarray) -> Arrays:
    from sklearn.svm import SVC

    gamma = 1 / features.shape[1]
    model = SVC(gamma=gamma, class_weight="balanced").fit(features, positive)
    return {
        "support": model.support_vectors_,
        "dual": model.dual_coef_[0],
        "bias": model.intercept_,
        "gamma": np.array([gamma]),
    }


def _tree(features: np.ndarray, positive: np.ndarray) -> Arrays:
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(min_samples_leaf=LEAST_IN_LEAF, class_weight="balanced", random_state=SEED)
    return _nodes([tree.fit(features, positive)])


def _forest(features: np.ndarray, positive: np.ndarray) -> Arrays:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(min_samples_leaf=LEAST_IN_LEAF, class_weight="balanced", random_state=SEED)
    return _nodes(forest.fit(features, positive).estimators_)


def _nodes(estimators: list[Any]) -> Arrays:
    """All the trees' nodes in one table. A leaf has no `left`."""
    trees = [estimator.tree_ for estimator in estimators]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    columns = [
        {
            "left": np.where(tree.children_left < 0, -1, tree.children_left + root),
            "right": tree.children_right + root,
            "feature": tree.feature.clip(0),
            "cut": tree.threshold,
            "share": tree.value[:, 0, 1],
        }
        for tree, root in zip(trees, roots, strict=True)
    ]
    return {"roots": roots} | {name: np.concatenate([tree[name] for tree in columns]) for name in columns[0]}


_FITS: dict[str, Callable[[np.ndarray, np.ndarray], Arrays]] = {
    "svm": _svm,
    "tree": _tree,
    "forest": _forest,
}
