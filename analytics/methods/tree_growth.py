"""The kernels of the forest: binning, growing trees and walking them.

Every split rule has one form. It gives each row of a node a residual and a mass, and the best cut is the
one with the largest (sum of residuals)² × (1/mass on the left + 1/mass on the right). For squared error
that is the fall in variance, and so in Gini impurity. For survival it is the log-rank statistic in Peto's
form, (O − E)² × (1/E₁ + 1/E₂), with the risk sets of the node.
"""

from typing import NamedTuple

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.compiled import kernel

BINS = 64
LEAF = -1
# Rules are integers because numba cannot cache a kernel that takes a function.
MEAN, MORTALITY, KAPLAN_MEIER = range(3)


class Rule(NamedTuple):
    """How nodes are split and summed up. MEAN splits on squared error, and the others on the log-rank.

    A node's value is the weighted mean of `payoff` (MEAN), its sum over the jumps of the Nelson–Aalen
    hazard (MORTALITY), or its mean under the Kaplan–Meier curve, in which those who outlast the curve get
    `survivors_payoff`. For survival, rows run from the earliest time to the latest.
    """

    kind: int
    payoff: Floats
    weight: Floats
    time: Floats
    event: Bools
    survivors_payoff: float


class Shape(NamedTuple):
    rows_per_tree: int
    columns_per_split: int
    smallest_leaf: int
    # Of a column's cuts, about this many are tried, at random. Few make smoother forests.
    cuts_per_column: int


@kernel
def bin_columns(columns: Floats, ranked: Floats) -> tuple[Ints, Floats]:
    """Each value's bin and each bin's upper edge, given the columns as rows, and the same sorted."""
    count, size = columns.shape
    codes, edges = np.empty((count, size), np.uint8), np.empty((count, BINS))
    for column in range(count):
        values, distinct, used, last = ranked[column], 1, 0, 0
        for row in range(1, size):
            distinct += values[row] > values[row - 1]
        for row in range(1, size):
            is_full = distinct <= BINS or (row - last) * (BINS - used) >= size - last
            if values[row] > values[row - 1] and is_full and used < BINS - 1:
                middle = values[row - 1] / 2 + values[row] / 2
                edges[column, used] = middle if middle < values[row] else values[row - 1]
                used, last = used + 1, row
        for rest in range(used, BINS):
            edges[column, rest] = np.inf
        for row in range(size):
            code, step = 0, BINS // 2
            while step:
                code += step * (columns[column, row] > edges[column, code + step - 1])
                step //= 2
            codes[column, row] = code
    return codes, edges


@kernel
def _below(state: Ints, limit: int) -> int:
    """A random integer, from the high bits of Knuth's 64-bit linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(state[0] >> np.uint64(33)) * limit >> 31)


@kernel
def _relabel(rule: Rule, rows: Ints, residual: Floats, mass: Floats) -> float:
    """Fill in the residual and the mass of each of a node's rows, and return the node's value."""
    kind, payoff, weight, time, event, survivors_payoff = rule
    size, value = len(rows), 0.0
    if kind == MEAN:
        total = 0.0
        for at in range(size):
            mass[at] = weight[rows[at]]
            total += mass[at]
            value += mass[at] * (payoff[rows[at]] - payoff[rows[0]])
        value = payoff[rows[0]] + value / total
        for at in range(size):
            residual[at] = mass[at] * (payoff[rows[at]] - value)
        return value
    hazard, alive, first = 0.0, 1.0, 0
    while first < size:
        stop, events = first, 0
        while stop < size and time[rows[stop]] == time[rows[first]]:
            events += event[rows[stop]]
            stop += 1
        jump = events / (size - first)
        value += payoff[rows[first]] * (jump if kind == MORTALITY else jump * alive)
        hazard, alive = hazard + jump, alive * (1 - jump)
        for at in range(first, stop):
            residual[at], mass[at] = event[rows[at]] - hazard, hazard
        first = stop
    return value + alive * survivors_payoff


@kernel
def _best_split(
    codes: Ints,
    rows: Ints,
    residual: Floats,
    mass: Floats,
    shape: Shape,
    deck: Ints,
    sums: Floats,
    state: Ints,
) -> tuple[int, int]:
    """The column and the last bin on its left, or LEAF. `deck` holds the columns, and `sums` zeros."""
    size, total = len(rows), 0.0
    for at in range(size):
        total += mass[at]
    best, best_column, best_cut, tried = 0.0, LEAF, 0, 0
    for draw in range(min(len(deck), 4 * shape.columns_per_split)):
        other = draw + _below(state, len(deck) - draw)
        deck[draw], deck[other] = deck[other], deck[draw]
        column, low, high = codes[deck[draw]], BINS, 0
        for at in range(np.uint64(size)):
            code = column[rows[at]]
            sums[code, 0] += residual[at]
            sums[code, 1] += mass[at]
            sums[code, 2] += 1
            low, high = min(low, code), max(high, code)
        step = 1 + (high - low) // shape.cuts_per_column
        cut, excess, left, count, could_split = low + _below(state, step), 0.0, 0.0, 0.0, False
        for code in range(low, high + 1):
            excess, left, count = excess + sums[code, 0], left + sums[code, 1], count + sums[code, 2]
            sums[code, 0], sums[code, 1], sums[code, 2] = 0.0, 0.0, 0.0
            if code < cut:
                continue
            cut += step
            if min(count, size - count) >= shape.smallest_leaf and min(left, total - left) > 1e-9 * total:
                gain, could_split = excess * excess / (left * (total - left)), True
                if gain > best:
                    best, best_column, best_cut = gain, deck[draw], code
        tried += could_split
        if tried == shape.columns_per_split:
            break
    return best_column, best_cut


@kernel
def grow_trees(codes: Ints, rule: Rule, shape: Shape, seeds: Ints) -> tuple[Ints, Floats, Ints, Floats]:
    """One tree for each seed, on rows drawn without replacement.

    Returns the nodes (left child, column, cut, first row, size; the right child follows the left), their
    values, the roots, and each row's sum and count of out-of-bag values.
    """
    width, size = codes.shape
    drawn = shape.rows_per_tree
    most = len(seeds) * (2 * (drawn // shape.smallest_leaf) + 1)
    nodes, values, roots = np.empty((most, 5), np.int32), np.empty(most), np.empty(len(seeds), np.int32)
    rows, spare, deck = np.empty(size, np.uint32), np.empty(drawn, np.uint32), np.empty(width, np.int64)
    residual, mass, sums = np.empty(drawn), np.empty(drawn), np.zeros((BINS, 3))
    out_of_bag, used = np.zeros((size, 2)), 0
    for tree in range(len(seeds)):
        state, inside = seeds[tree : tree + 1], 0
        for column in range(width):
            deck[column] = column
        for row in range(size):
            if _below(state, size - row) < drawn - inside:
                rows[inside] = row
                inside += 1
            else:
                rows[drawn + row - inside] = row
        roots[tree], node = used, used
        nodes[node, 3], nodes[node, 4] = 0, drawn
        used += 1
        while node < used:
            first, count = nodes[node, 3], nodes[node, 4]
            own = rows[first : first + count]
            values[node], column, cut = _relabel(rule, own, residual, mass), LEAF, 0
            if count >= 2 * shape.smallest_leaf:
                column, cut = _best_split(codes, own, residual, mass, shape, deck, sums, state)
            nodes[node, 0], nodes[node, 1], nodes[node, 2] = LEAF if column == LEAF else used, column, cut
            if column != LEAF:
                left = 0
                for at in range(count):
                    row = own[at]
                    own[left], spare[at - left] = row, row
                    left += codes[column, row] <= cut
                for at in range(left, count):
                    own[at] = spare[at - left]
                nodes[used, 3], nodes[used, 4] = first, left
                nodes[used + 1, 3], nodes[used + 1, 4] = first + left, count - left
                used += 2
            node += 1
        for at in range(drawn, size):
            row, node = rows[at], roots[tree]
            while nodes[node, 0] != LEAF:
                node = nodes[node, 0] + (codes[nodes[node, 1], row] > nodes[node, 2])
            out_of_bag[row, 0] += values[node]
            out_of_bag[row, 1] += 1
    return nodes[:used], values[:used], roots, out_of_bag


@kernel
def mean_of_leaves(
    x: Floats, roots: Ints, left: Ints, feature: Ints, threshold: Floats, value: Floats
) -> Floats:
    total = np.zeros(len(x))
    for first in range(0, len(x), 1024):
        for root in roots:
            for row in range(np.uint64(first), np.uint64(min(first + 1024, len(x)))):
                node = np.uint32(root)
                while left[node] != LEAF:
                    node = np.uint32(left[node] + (x[row, np.uint32(feature[node])] > threshold[node]))
                total[row] += value[node]
    for row in range(len(x)):
        total[row] /= len(roots)
    return total
