"""The expectation behind adjusted mutual information."""

import math

from daskmetrics._kernels import Array
from daskmetrics._kernels.compiler import kernel


@kernel
def expected_conditional_entropy(
    sizes: Array, repeats: Array, given_sizes: Array, given_repeats: Array, n: float
) -> float:
    """E[H(one side | the given side)] in nats when rows are shuffled, from cluster sizes.

    A cell's count is hypergeometric. Its weights are built outward from the mode by their ratios
    and normalised by their sum, which avoids the cancellation of log-gamma at large n.
    """
    total = 0.0
    for i in range(len(sizes)):
        a = sizes[i]
        subtotal = 0.0
        for j in range(len(given_sizes)):
            b = given_sizes[j]
            least, most, rest = max(0.0, a + b - n), min(a, b), n - a - b
            mode = min(most, max(least, float(math.floor((a + 1) * (b + 1) / (n + 2)))))
            mass = entropy = 0.0
            count, weight = mode, 1.0
            while count <= most and (weight > 1e-19 or count <= mode + 2):
                mass += weight
                if count > 0:
                    entropy += weight * count * math.log1p((b - count) / count)
                weight *= (a - count) * (b - count) / ((count + 1) * (rest + count + 1))
                count += 1
            count, weight = mode, 1.0
            while count > least and weight > 1e-19:
                weight *= count * (rest + count) / ((a - count + 1) * (b - count + 1))
                count -= 1
                mass += weight
                if count > 0:
                    entropy += weight * count * math.log1p((b - count) / count)
            subtotal += given_repeats[j] * entropy / mass
        total += repeats[i] * subtotal
    return total / n
