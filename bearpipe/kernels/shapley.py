"""Decomposition of each hypercube's table into one table of Shapley values per axis.

With the axes independent, let E_j be the average along axis j, and A_j(t) = t I + (1 - t) E_j. The Shapley
value of axis i in table f is (I - E_i) G, where G is the integral over t from 0 to 1 of prod_j A_j(t) f / t.
After (I - E_i) the integrand is a polynomial of degree d - 1 for d axes, so Gauss-Legendre quadrature at
ceil(d / 2) points is exact.
"""

from typing import NamedTuple

import numpy as np

from bearpipe.jit import helper, kernel
from bearpipe.kernels.apply import PackedHypercubes, add_table, find_cells
from bearpipe.kernels.average import average_along_axis, count_axis_cuts
from bearpipe.utils.arrays import F32, F64, I64, U16, F32x2, F64x2, U8x2


class Quadrature(NamedTuple):
    """Gauss-Legendre rules on [0, 1], one for each point count."""

    points: F64x2  # [point count, point]
    weights: F64x2


@helper
def _integrate_table(
    hypercubes: PackedHypercubes,
    hypercube: int,
    cumulative_fractions: F32x2,
    quadrature: Quadrature,
    integrand: F32,
    integral: F32,
) -> None:
    """Write G, as the module docstring defines it, to `integral`. `integrand` is a scratch array."""
    cut_start, cut_stop = hypercubes.cut_starts[hypercube], hypercubes.cut_starts[hypercube + 1]
    table, axis_count = hypercubes.values[hypercubes.cell_starts[hypercube] * hypercubes.width :], 1
    for cut in range(cut_start + 1, cut_stop):
        axis_count += hypercubes.cut_axes[cut] != hypercubes.cut_axes[cut - 1]
    point_count = (axis_count + 1) // 2
    integral[:] = 0
    for point in range(point_count):
        for index in range(len(integrand)):
            integrand[index] = table[index]
        cut, stride, abscissa = cut_start, hypercubes.width, quadrature.points[point_count, point]
        while cut < cut_stop:
            cut_count = count_axis_cuts(hypercubes, hypercube, cut)
            average_along_axis(
                integrand,
                stride,
                hypercubes.cut_bins[cut : cut + cut_count],
                cumulative_fractions[hypercubes.cut_axes[cut]],
                abscissa,
            )
            cut, stride = cut + cut_count, stride * (cut_count + 1)
        weight = np.float32(quadrature.weights[point_count, point] / abscissa)
        for index in range(len(integrand)):
            integral[index] += weight * integrand[index]


@kernel
def compute_shapley_tables(
    hypercubes: PackedHypercubes,
    cumulative_fractions: F32x2,
    quadrature: Quadrature,
    scratch: F32x2,
    output_tables: F32,
    means: F64,
) -> None:
    """Write one table per axis of each hypercube to `output_tables`, and add the means to `means`.

    `scratch` has two rows, each at least the size of the largest table.
    """
    output_offset, width = 0, hypercubes.width
    for hypercube in range(len(hypercubes.cut_starts) - 1):
        start = hypercubes.cell_starts[hypercube] * width
        size = hypercubes.cell_starts[hypercube + 1] * width - start
        integral = scratch[1][:size]
        _integrate_table(hypercubes, hypercube, cumulative_fractions, quadrature, scratch[0][:size], integral)
        for output in range(width):
            means[output] += hypercubes.values[start + output]
        cut, stride = hypercubes.cut_starts[hypercube], width
        while cut < hypercubes.cut_starts[hypercube + 1]:
            cut_count = count_axis_cuts(hypercubes, hypercube, cut)
            axis_table = output_tables[output_offset : output_offset + size]
            for index in range(size):
                axis_table[index] = integral[index]
            average_along_axis(
                axis_table,
                stride,
                hypercubes.cut_bins[cut : cut + cut_count],
                cumulative_fractions[hypercubes.cut_axes[cut]],
                0.0,
            )
            for index in range(size):
                axis_table[index] = integral[index] - axis_table[index]
            # Every cell equals the mean plus its Shapley values, so cell 0 determines the mean.
            for output in range(width):
                means[output] -= axis_table[output]
            output_offset, cut, stride = output_offset + size, cut + cut_count, stride * (cut_count + 1)


@kernel
def add_shapley_values(
    axis_tables: PackedHypercubes,
    group_starts: I64,
    feature_indices: I64,
    bins: U8x2,
    row_count: int,
    shapley_values: F32x2,
    cells: U16,
) -> None:
    """Add each table to its feature's `shapley_values`. The tables of one group have the same cuts."""
    for group in range(len(group_starts) - 1):
        first_table = group_starts[group]
        cut_start, cut_stop = axis_tables.cut_starts[first_table], axis_tables.cut_starts[first_table + 1]
        find_cells(
            bins,
            0,
            row_count,
            axis_tables.cut_axes[cut_start:cut_stop],
            axis_tables.cut_bins[cut_start:cut_stop],
            cells,
        )
        cell_count = axis_tables.cell_starts[first_table + 1] - axis_tables.cell_starts[first_table]
        for hypercube in range(first_table, group_starts[group + 1]):
            table = axis_tables.values[axis_tables.cell_starts[hypercube] * axis_tables.width :]
            add_table(
                table,
                cell_count,
                axis_tables.width,
                cells,
                row_count,
                shapley_values[feature_indices[hypercube]],
            )
