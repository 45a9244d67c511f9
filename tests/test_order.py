"""The same data give the same answer, whatever the order of rows and columns, and on any processor."""

import ast
from pathlib import Path

import numpy as np

from cohortlens.analytics.methods.arrays import ascending

ROOT = Path(__file__).parents[1]


def test_no_sort_leaves_ties_to_the_processor():
    unstable = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for folder in ("analytics", "callbacks", "data", "layouts")
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call)
        and getattr(node.func, "attr", "") in ("argsort", "argpartition")
        and "kind='stable'" not in ast.unparse(node)
    ]
    assert not unstable


def test_scores_that_differ_by_rounding_alone_keep_their_places():
    scores = np.array([0.1 + 0.2, 0.3, np.nan, 2e-200, 1e-200, -np.inf, 0.3001])
    assert ascending(scores).tolist() == [5, 4, 3, 0, 1, 6, 2]
