"""Slow reference implementations of the kernels, written from the description of the algorithm."""

import itertools
from collections import defaultdict

import numpy as np
from scipy.special import chdtrc


def compute_merge_probability(a, b):
    """Return the p-value of Bear's test on the cell counts of two adjacent slices."""
    total_a, total_b = a.sum(), b.sum()
    if total_a == 0 or total_b == 0:
        return 1.0
    terms = (a / total_a - b / total_b) ** 2 / ((a + 1) / total_a**2 + (b + 1) / total_b**2)
    return float(chdtrc(a.size, terms.sum()))


def _choose_merge_boundary(slices, choose):
    """Sample each boundary by descending merge probability. Return the first to merge, or None."""
    probabilities = {
        left: compute_merge_probability(*slices[left : left + 2]) for left in range(len(slices) - 1)
    }
    while probabilities:
        max_probability = max(probabilities.values())
        tied = [left for left, probability in probabilities.items() if probability > max_probability - 1e-12]
        left = tied[choose([1 / len(tied)] * len(tied))]
        probability = probabilities.pop(left)
        if choose([1 - probability, probability]):
            return left
    return None


def reduce_grid(counts, choose):
    """Return the boundaries that remain along each feature field, or None if the update is trivial.

    The last field of `counts` is the residual. `choose(probabilities)` returns an index.
    """
    cuts = [list(range(size - 1)) for size in counts.shape]
    size_before_round = None
    while counts.size != size_before_round:
        size_before_round = counts.size
        orders = list(itertools.permutations(range(counts.ndim)))
        for field in orders[choose([1 / len(orders)] * len(orders))]:
            slices = list(np.moveaxis(counts, field, 0))
            for _ in range(max(2, len(slices) // 2)):
                left = _choose_merge_boundary(slices, choose)
                if left is None:
                    break
                slices[left : left + 2] = [slices[left] + slices[left + 1]]
                del cuts[field][left]
            counts = np.moveaxis(np.array(slices), 0, field)
            if not cuts[-1] or not any(cuts[:-1]):
                return None
    return tuple(map(tuple, cuts[:-1]))


def count_grid(bins, residuals, frequencies):
    """Return the full-resolution count grid: [bin of each feature..., residual bin]."""
    indices = (*bins, np.unique(residuals, return_inverse=True)[1])
    counts = np.zeros([int(axis_indices.max()) + 1 for axis_indices in indices])
    np.add.at(counts, indices, frequencies)
    return counts


def find_cell_index(row_bins, cuts):
    """Return a row's cell index. The first field varies fastest; a bin above a cut is in the next piece."""
    cell, stride = 0, 1
    for bin_index, axis_cuts in zip(row_bins, cuts, strict=True):
        cell += stride * sum(bin_index > cut for cut in axis_cuts)
        stride *= len(axis_cuts) + 1
    return cell


def compute_cell_means(bins, cuts, residuals, frequencies):
    """Return [cell, output] the mean residual of each cell's rows, or 0 for an empty cell."""
    cells = np.array([find_cell_index(row, cuts) for row in np.transpose(bins).tolist()])
    table = np.zeros((np.prod([len(axis_cuts) + 1 for axis_cuts in cuts]), residuals.shape[1]))
    for cell in set(cells.tolist()):
        table[cell] = np.average(residuals[cells == cell], axis=0, weights=frequencies[cells == cell])
    return table


def iterate_hypercubes(hypercubes):
    """Yield each hypercube's cuts by axis, value table and weight."""
    cuts, rows = (
        zip(hypercubes.cut_axes.tolist(), hypercubes.cut_bins.tolist(), strict=True),
        iter(hypercubes.values),
    )
    for cut_count, cell_count, weight in zip(
        hypercubes.cut_counts, hypercubes.cell_counts, hypercubes.weights, strict=True
    ):
        by_axis = defaultdict(list)
        for axis, cut in itertools.islice(cuts, cut_count):
            by_axis[axis].append(cut)
        yield by_axis, np.array(list(itertools.islice(rows, cell_count))), weight


def predict_scores(hypercubes, bins):
    """Return scores [row, output] for `bins` [axis, row]."""
    scores = np.zeros((bins.shape[1], hypercubes.values.shape[1]))
    for by_axis, table, weight in iterate_hypercubes(hypercubes):
        for row, row_bins in enumerate(bins[list(by_axis)].T.tolist()):
            scores[row] += weight * table[find_cell_index(row_bins, by_axis.values())]
    return scores


def make_random_chooser(rng):
    """Return a `choose` function that samples from `rng`, a `random.Random`."""
    return lambda probabilities: rng.choices(range(len(probabilities)), probabilities)[0]


def compute_exact_distribution(function):
    """Return the probability of each result of `function(choose)`, by enumerating its choices."""
    distribution, pending = defaultdict(float), [((), 1.0)]
    while pending:
        path, probability = pending.pop()
        choices = []

        def choose(probabilities, path=path, choices=choices):
            nonlocal probability
            if len(choices) < len(path):
                choices.append(path[len(choices)])
                return choices[-1]
            alternatives = list(enumerate(probabilities))[1:]
            pending.extend(
                ((*choices, index), probability * branch_probability)
                for index, branch_probability in alternatives
            )
            probability *= probabilities[0]
            choices.append(0)
            return 0

        result = function(choose)
        distribution[result] += probability
    return distribution
