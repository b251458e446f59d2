"""Binary trees grown by scikit-learn."""

from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from mining.classifiers.base import LibraryClassifier, deal_folds, leaf_size
from mining.encoding import RankedCodes

_FOLDS = 5
_ALPHAS_TRIED = 40


class RandomTree(LibraryClassifier):
    """An unpruned tree whose every split chooses among log2(attributes) + 1 random attributes."""

    _encoding = RankedCodes

    def __init__(
        self, max_depth: int | None = None, min_samples_leaf: int | None = None, random_state: int | None = None
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def _model(self, X: np.ndarray, y: np.ndarray) -> Any:
        settings = self.get_params() | {"min_samples_leaf": leaf_size(self.min_samples_leaf, len(y), most=5)}
        return DecisionTreeClassifier(criterion="entropy", max_features=X.shape[1].bit_length(), **settings)


class Cart(LibraryClassifier):
    """A Gini tree, cost-complexity pruned. Unless `ccp_alpha` is given, cross-validation chooses it."""

    _encoding = RankedCodes

    def __init__(
        self,
        ccp_alpha: float | None = None,
        max_depth: int | None = None,
        min_samples_leaf: int = 2,
        random_state: int | None = None,
    ) -> None:
        self.ccp_alpha = ccp_alpha
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def _model(self, X: np.ndarray, y: np.ndarray) -> Any:
        return self._tree(self._best_alpha(X, y) if self.ccp_alpha is None else self.ccp_alpha)

    def _tree(self, alpha: float) -> DecisionTreeClassifier:
        return DecisionTreeClassifier(**self.get_params() | {"ccp_alpha": alpha})

    def _best_alpha(self, X: np.ndarray, y: np.ndarray) -> float:
        alphas = np.geomspace(0.5, 0.1 / len(y), _ALPHAS_TRIED)
        fold = deal_folds(y, _FOLDS, self.random_state)
        losses = sum(
            pruned_losses(self._tree(0).fit(X[fold != held], y[fold != held]), X[fold == held], y[fold == held], alphas)
            for held in np.unique(fold)
        )
        return float(alphas[np.argmin(np.round(losses, 9))])


def pruned_losses(model: DecisionTreeClassifier, X: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """The summed Brier loss on (X, y) of the tree pruned at each alpha, in one pass up the tree and without refits."""
    tree = model.tree_
    shares = tree.value[:, 0]
    paths = model.decision_path(X).T
    reached = np.asarray(paths.sum(axis=1)).ravel()
    by_class = paths @ (y[:, None] == model.classes_).astype(float)
    leaf_loss = reached * (1 + np.square(shares).sum(axis=1)) - 2 * (by_class * shares).sum(axis=1)
    loss = np.tile(leaf_loss[:, None], len(alphas))
    cost = (tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0])[:, None] + alphas
    depths = np.where(tree.children_left >= 0, tree.compute_node_depths(), 0)
    for depth in range(depths.max(), 0, -1):
        nodes = np.flatnonzero(depths == depth)
        left, right = tree.children_left[nodes], tree.children_right[nodes]
        kept = cost[left] + cost[right] < cost[nodes]
        cost[nodes] = np.where(kept, cost[left] + cost[right], cost[nodes])
        loss[nodes] = np.where(kept, loss[left] + loss[right], loss[nodes])
    return loss[0]
