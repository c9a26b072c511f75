"""The heaviest one-to-one matching in a sparse table."""

import heapq

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.compiler import kernel


@kernel
def match_rows(starts: Array, columns: Array, weights: Array, n_columns: int) -> Array:
    """Gives each row of a CSR table of positive weights its matched cell, or -1.

    The Hungarian method with Dijkstra's search, which visits only cells that compete. A row may
    stay unmatched, at the cost of its profit. SciPy's sparse solver wants every row matched, and
    takes time in proportion to rows × columns.
    """
    n_rows = len(starts) - 1
    profits, prices = np.zeros(n_rows), np.zeros(n_columns)
    matched, owners = np.full(n_rows, -1), np.full(n_columns, -1)
    costs, settled = np.full(n_columns, np.inf), np.zeros(n_columns, np.bool_)
    via_row, via_cell, seen = np.empty((3, n_columns), np.int64)
    for source in range(n_rows):
        for cell in range(starts[source], starts[source + 1]):
            profits[source] = max(profits[source], weights[cell] - prices[columns[cell]])
        # The cheapest way found to end the search: at a free column, or by unmatching a row.
        best, free, dropped = profits[source], -1, source
        queue, n_seen, row, cost = [(np.inf, 0, 0)], 0, source, 0.0
        while True:
            if cost + profits[row] < best:
                best, free, dropped = cost + profits[row], -1, row
            for cell in range(starts[row], starts[row + 1]):
                column = columns[cell]
                further = cost + max(0.0, profits[row] + prices[column] - weights[cell])
                if further < min(best, costs[column]):
                    if costs[column] == np.inf:
                        seen[n_seen] = column
                        n_seen += 1
                    costs[column], via_row[column], via_cell[column] = further, row, cell
                    if owners[column] < 0:
                        best, free = further, column
                    else:  # ties go breadth first
                        heapq.heappush(queue, (further, n_seen, column))
            cost, _, column = heapq.heappop(queue)
            while cost < best and settled[column]:
                cost, _, column = heapq.heappop(queue)
            if cost >= best:
                break
            settled[column], row = True, owners[column]
        profits[source] -= best
        for column in seen[:n_seen]:
            if settled[column]:
                prices[column] += best - costs[column]
                profits[owners[column]] -= best - costs[column]
            costs[column], settled[column] = np.inf, False
        if free < 0 and dropped != source:
            free, matched[dropped] = columns[matched[dropped]], -1
        while free >= 0:
            row = owners[free] = via_row[free]
            previous, matched[row] = matched[row], via_cell[free]
            free = columns[previous] if previous >= 0 else -1
    return matched
