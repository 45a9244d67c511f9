"""The kernels of the forest: binning, growing trees and walking them.

Every split rule has one form. It gives each row of a node a residual and a mass, and the best cut is the
one with the largest (sum of residuals)² × (1/mass on the left + 1/mass on the right). For squared error
that is the fall in variance, and so in Gini impurity. For survival it is the log-rank statistic in Peto's
form, (O − E)² × (1/E₁ + 1/E₂), with the risk sets of the node.
"""

from typing import NamedTuple

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.compiled import kernel, summing_kernel

BINS = 64
LEAF = -1
# Rules are integers because numba cannot cache a kernel that takes a function.
MEAN, MORTALITY, KAPLAN_MEIER = range(3)
# From the lowest bit, a packed sum holds a count, a mass and a signed residual. So a tree has under 2¹⁵ rows.
_MASS_SHIFT, _RESIDUAL_SHIFT = 15, 38
_COUNT_MASK, _MASS_MASK = 2**_MASS_SHIFT - 1, 2 ** (_RESIDUAL_SHIFT - _MASS_SHIFT) - 1
_ROWS_AT_ONCE = 512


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


class _Search(NamedTuple):
    """What the search for splits carries from node to node."""

    # The columns, in the order of the last draw.
    deck: Ints
    last_bins: Ints
    # A column that cannot split a node cannot split its descendants, whose rows start before this.
    spent_until: Ints
    # By bin; zeros between uses.
    sums: Ints
    state: Ints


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


@summing_kernel
def _pack(residual: Floats, mass: Floats, packed: Ints) -> int:
    """Round each row to one integer that holds its residual, its mass and a count, and give the total mass.

    One addition then does the work of three, in the loop where a forest spends its time.
    """
    spread, total, rounded_total = 1e-290, 1e-290, 0
    for at in range(len(packed)):
        spread, total = spread + abs(residual[at]), total + mass[at]
    spread, total = 2.0 ** (62 - _RESIDUAL_SHIFT) / spread, (_MASS_MASK - _COUNT_MASK) / total
    for at in range(len(packed)):
        own_residual, own_mass = int(np.rint(residual[at] * spread)), int(mass[at] * total + 0.5)
        packed[at] = (own_residual << _RESIDUAL_SHIFT) + (own_mass << _MASS_SHIFT) + 1
        rounded_total += own_mass
    return rounded_total


@kernel
def _best_split(
    codes: Ints, rows: Ints, packed: Ints, total: int, first: int, shape: Shape, search: _Search
) -> tuple[int, int]:
    """The column and the last bin on its left, or LEAF, for the node whose rows start at `first`."""
    deck, last_bins, spent_until, sums, state = search
    size, best, best_column, best_cut, tried = len(rows), 0.0, LEAF, 0, 0
    for draw in range(min(len(deck), 4 * shape.columns_per_split)):
        other = draw + _below(state, len(deck) - draw)
        deck[draw], deck[other] = deck[other], deck[draw]
        column = np.uint64(deck[draw])
        if first < spent_until[column]:
            continue
        low, high = 0, 1
        if last_bins[column] <= 1:
            whole = ones = 0
            for at in range(np.uint64(size)):
                whole, ones = whole + packed[at], ones + packed[at] * codes[column, rows[at]]
            sums[0], sums[1] = whole - ones, ones
        else:
            low, high = BINS, 0
            for at in range(np.uint64(size)):
                code = codes[column, rows[at]]
                sums[code] += packed[at]
                low, high = min(low, code), max(high, code)
        step = 1 + (high - low) // shape.cuts_per_column
        cut, running, could_split = low + _below(state, step), 0, False
        for code in range(low, high + 1):
            running, sums[code] = running + sums[code], 0
            if code < cut:
                continue
            cut += step
            count, left = running & _COUNT_MASK, running >> _MASS_SHIFT & _MASS_MASK
            if min(count, size - count) >= shape.smallest_leaf and 0 < left < total:
                gain, could_split = float(running >> _RESIDUAL_SHIFT) ** 2 / (left * (total - left)), True
                if gain > best:
                    best, best_column, best_cut = gain, deck[draw], code
        if step == 1 and not could_split:
            spent_until[column] = first + size
        tried += could_split
        if tried == shape.columns_per_split:
            break
    return best_column, best_cut


@kernel
def _partition(rows: Ints, column: Ints, cut: int, spare: Ints) -> int:
    """Put the rows up to the cut first, keeping their order, and give their number."""
    left = np.uint64(0)
    for at in range(np.uint64(len(rows))):
        row = rows[at]
        rows[left], spare[at - left] = row, row
        left += np.uint64(column[row] <= cut)
    for at in range(left, np.uint64(len(rows))):
        rows[at] = spare[at - left]
    return int(np.int64(left))


@kernel
def grow_trees(
    codes: Ints, last_bins: Ints, rule: Rule, shape: Shape, seeds: Ints
) -> tuple[Ints, Floats, Ints, Floats]:
    """One tree for each seed, depth first, on rows drawn without replacement.

    Returns the nodes (left child, column, cut, size; the right child follows the left), their values, the
    roots, and each row's sum and count of out-of-bag values.
    """
    width, size = codes.shape
    drawn = shape.rows_per_tree
    most = 2 * (drawn // shape.smallest_leaf) + 1
    nodes, values = np.empty((len(seeds) * most, 4), np.int32), np.empty(len(seeds) * most)
    rows, spare, roots = np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(len(seeds), np.int32)
    residual, mass, packed = np.empty(drawn), np.empty(drawn), np.empty(drawn, np.int64)
    deck, spent_until, sums = np.empty(width, np.int64), np.empty(width, np.int64), np.zeros(BINS, np.int64)
    out_of_bag, used = np.zeros((size, 2)), 0
    for tree in range(len(seeds)):
        search, inside = _Search(deck, last_bins, spent_until, sums, seeds[tree : tree + 1]), 0
        for column in range(width):
            deck[column], spent_until[column] = column, 0
        for row in range(size):
            is_drawn = _below(search.state, size - row) < drawn - inside
            rows[inside if is_drawn else drawn + row - inside] = row
            inside += is_drawn
        # A node, and where its rows in the bag and out of it start and stop.
        roots[tree], waiting = used, [(used, 0, drawn, drawn, size)]
        used += 1
        while waiting:
            node, first, stop, first_out, stop_out = waiting.pop()
            own, others, column, cut = rows[first:stop], rows[first_out:stop_out], LEAF, 0
            values[node] = _relabel(rule, own, residual, mass)
            if len(own) >= 2 * shape.smallest_leaf:
                total = _pack(residual, mass, packed[: len(own)])
                column, cut = _best_split(codes, own, packed, total, first, shape, search)
            nodes[node, 0], nodes[node, 1] = LEAF if column == LEAF else used, column
            nodes[node, 2], nodes[node, 3] = cut, len(own)
            if column == LEAF:
                for row in others:
                    out_of_bag[row, 0] += values[node]
                    out_of_bag[row, 1] += 1
                continue
            middle = first + _partition(own, codes[column], cut, spare)
            middle_out = first_out + _partition(others, codes[column], cut, spare)
            waiting.append((used + 1, middle, stop, middle_out, stop_out))
            waiting.append((used, first, middle, first_out, middle_out))
            used += 2
    return nodes[:used], values[:used], roots, out_of_bag


@kernel
def mean_of_leaves(
    x: Floats, roots: Ints, left: Ints, feature: Ints, threshold: Floats, value: Floats
) -> Floats:
    """Rows go down a tree side by side, so that the processor need not guess where each one ends."""
    total = np.zeros(len(x))
    rows = np.empty(_ROWS_AT_ONCE, np.uint32)
    nodes = np.empty(_ROWS_AT_ONCE, np.uint32)
    for first in range(0, len(x), _ROWS_AT_ONCE):
        for root in roots:
            count = np.uint64(min(_ROWS_AT_ONCE, len(x) - first))
            for at in range(count):
                rows[at], nodes[at] = first + at, root
            while count:
                going = np.uint64(0)
                for at in range(count):
                    row, node = rows[at], nodes[at]
                    goes_on = left[node] != LEAF
                    total[row] += value[node] * (not goes_on)
                    is_right = x[row, np.uint32(max(feature[node], 0))] > threshold[node]
                    rows[going], nodes[going] = row, left[node] + is_right
                    going += np.uint64(goes_on)
                count = going
    for row in range(len(x)):
        total[row] /= len(roots)
    return total
