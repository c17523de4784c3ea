"""Small symmetric systems, built and solved inside kernels, where a call to LAPACK would cost more than the sums.

A matrix's rows are `stride` apart, a whole number of vectors, with room for a multiple of four rows. Only the upper
triangle means anything; the rest must merely be finite.
"""

from sparsight._core.compute.compilation import helper
from sparsight._core.compute.vectors import (
    Pointer,
    advance,
    filled,
    lane_count,
    lane_numbers,
    like,
    load,
    multiply_add,
    store,
    total,
    where_greater,
)


@helper
def dot(a: Pointer, b: Pointer, length: int) -> float:
    """The inner product of two rows that are padded with zeros to whole vectors."""
    products = filled(a, 0.0)
    for j in range(0, length, lane_count(a)):
        products = multiply_add(load(a, j), load(b, j), products)
    return total(products)


@helper
def add_products(matrix: Pointer, i: int, size: int, stride: int, left: Pointer, right: Pointer, depth: int) -> None:
    """Add leftᵀ right, over their first `depth` rows, to rows i ... i + 3 of `matrix`."""
    lanes = lane_count(matrix)
    for j in range(i & -lanes, size, lanes):
        out = advance(matrix, i * stride + j)
        sum0, sum1, sum2, sum3 = load(out, 0), load(out, stride), load(out, 2 * stride), load(out, 3 * stride)
        for k in range(depth):
            factors, row = advance(left, k * stride + i), load(right, k * stride + j)
            sum0, sum1 = multiply_add(factors[0], row, sum0), multiply_add(factors[1], row, sum1)
            sum2, sum3 = multiply_add(factors[2], row, sum2), multiply_add(factors[3], row, sum3)
        store(out, 0, sum0)
        store(out, stride, sum1)
        store(out, 2 * stride, sum2)
        store(out, 3 * stride, sum3)


@helper
def _eliminate(
    matrix: Pointer, i: int, size: int, stride: int, min_pivot: float, values: Pointer, minus_u: Pointer
) -> None:
    """Finish rows i ... i + 3 of the factorisation, and carry `values` along.

    Their diagonal block is left with the scaled values on its diagonal and U above it; the rest of −U is in `minus_u`.
    """
    a = advance(matrix, i * stride + i)
    b, c, d = advance(a, stride), advance(a, 2 * stride), advance(a, 3 * stride)
    one, floor = like(matrix, 1), like(matrix, min_pivot)
    inverse0 = one / max(a[0], floor)
    u01, u02, u03 = a[1] * inverse0, a[2] * inverse0, a[3] * inverse0
    inverse1, b2, b3 = one / max(b[1] - u01 * a[1], floor), b[2] - u01 * a[2], b[3] - u01 * a[3]
    u12, u13 = b2 * inverse1, b3 * inverse1
    inverse2, c3 = one / max(c[2] - u02 * a[2] - u12 * b2, floor), c[3] - u02 * a[3] - u12 * b3
    u23 = c3 * inverse2
    inverse3 = one / max(d[3] - u03 * a[3] - u13 * b3 - u23 * c3, floor)
    value0 = values[i]
    value1 = values[i + 1] - u01 * value0
    value2 = values[i + 2] - u02 * value0 - u12 * value1
    value3 = values[i + 3] - u03 * value0 - u13 * value1 - u23 * value2

    lanes = lane_count(matrix)
    for j in range((i + 4) & -lanes, size, lanes):
        row0 = load(a, j - i)
        row1 = multiply_add(-u01, row0, load(b, j - i))
        row2 = multiply_add(-u12, row1, multiply_add(-u02, row0, load(c, j - i)))
        row3 = multiply_add(-u23, row2, multiply_add(-u13, row1, multiply_add(-u03, row0, load(d, j - i))))
        carried = load(values, j)
        for r, row, inverse, value in (
            (i, row0, inverse0, value0),
            (i + 1, row1, inverse1, value1),
            (i + 2, row2, inverse2, value2),
            (i + 3, row3, inverse3, value3),
        ):
            factors = where_greater(lane_numbers(matrix), i + 3 - j, row * -inverse, 0.0)
            store(matrix, r * stride + j, row)
            store(minus_u, r * stride + j, factors)
            carried = multiply_add(value, factors, carried)
        store(values, j, carried)
    a[0], b[1], c[2], d[3] = value0 * inverse0, value1 * inverse1, value2 * inverse2, value3 * inverse3
    a[1], a[2], a[3], b[2], b[3], c[3] = u01, u02, u03, u12, u13, u23


@helper
def solve(matrix: Pointer, size: int, stride: int, min_pivot: float, values: Pointer, scratch: Pointer) -> None:
    """Replace `values` by matrix⁻¹ values, through the factorisation Uᵀ diag(pivots) U, which destroys `matrix`.

    `scratch` is as large as the matrix. Rows, columns and values past `size` must be zero. The time goes into waiting
    for one result after another, so four rows are taken at once.
    """
    for i in range(0, size, 4):
        add_products(matrix, i, size, stride, scratch, matrix, i)
        _eliminate(matrix, i, size, stride, min_pivot, values, scratch)
    lanes = lane_count(matrix)
    for i in range((size - 1) & -4, -1, -4):
        sum0 = sum1 = sum2 = sum3 = filled(matrix, 0.0)
        for j in range((i + 4) & -lanes, size, lanes):
            known, minus_u = load(values, j), advance(scratch, i * stride + j)
            sum0, sum1 = multiply_add(load(minus_u, 0), known, sum0), multiply_add(load(minus_u, stride), known, sum1)
            sum2 = multiply_add(load(minus_u, 2 * stride), known, sum2)
            sum3 = multiply_add(load(minus_u, 3 * stride), known, sum3)
        a = advance(matrix, i * stride + i)
        b, c, d = advance(a, stride), advance(a, 2 * stride), advance(a, 3 * stride)
        x3 = d[3] + total(sum3)
        x2 = c[2] + total(sum2) - c[3] * x3
        x1 = b[1] + total(sum1) - b[3] * x3 - b[2] * x2
        x0 = a[0] + total(sum0) - a[3] * x3 - a[2] * x2 - a[1] * x1
        values[i], values[i + 1], values[i + 2], values[i + 3] = x0, x1, x2, x3
