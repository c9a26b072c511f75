"""Each metric by brute force from its definition, sharing nothing with the package."""

import math
from collections import Counter
from fractions import Fraction
from functools import cache, cached_property
from itertools import combinations, permutations
from statistics import fmean

import numpy as np
from scipy.optimize import brentq, linear_sum_assignment
from scipy.special import entr, logsumexp, softmax
from scipy.stats import chisquare


def entropy(labels):
    return -sum(c / len(labels) * math.log(c / len(labels)) for c in Counter(labels).values())


class External:
    """A method for each metric on two labelings."""

    def __init__(self, true, pred):
        self.t, self.p = np.asarray(true).tolist(), np.asarray(pred).tolist()
        self.rows, self.n = list(zip(self.t, self.p, strict=True)), len(self.t)
        pairs = [(a[0] == b[0], a[1] == b[1]) for a, b in combinations(self.rows, 2)]
        self.grouped, self.N = np.array(pairs, float).T, len(pairs)
        self.yy, self.yn, self.ny, self.nn = map(pairs.count, [(1, 1), (1, 0), (0, 1), (0, 0)])
        self.A, self.B = self.yy + self.yn, self.yy + self.ny
        self.agreed, self.disagreed = self.yy + self.nn, self.yn + self.ny
        self.a, self.b, self.c = Counter(self.t), Counter(self.p), Counter(self.rows)
        self.Ht, self.Hp, self.H = entropy(self.t), entropy(self.p), entropy(self.rows)

    def phi_score(self):
        return np.corrcoef(self.grouped)[0, 1]

    def hubert_gamma_score(self):
        true, pred = ((side - side.mean()) / side.std() for side in self.grouped)
        return (true * pred).mean()

    def phi_coefficient(self):
        return np.corrcoef(self.t, self.p)[0, 1]

    def rand_score(self):
        return self.agreed / self.N

    def adjusted_rand_score(self):
        expected = self.A * self.B / self.N
        return (self.yy - expected) / ((self.A + self.B) / 2 - expected)

    def fowlkes_mallows_score(self):
        return math.sqrt(self.pair_precision_score() * self.pair_recall_score())

    def adjusted_fm_score(self):
        expected = math.sqrt(self.A * self.B) / self.N
        return (self.fowlkes_mallows_score() - expected) / (1 - expected)

    def pair_precision_score(self):
        return self.yy / self.B

    def pair_recall_score(self):
        return self.yy / self.A

    def pair_f_measure_score(self, beta=1):
        return _f_score(self.pair_precision_score(), self.pair_recall_score(), beta**2)

    def czekanowski_dice_score(self):
        return 2 * self.yy / (2 * self.yy + self.disagreed)

    def pair_jaccard_score(self):
        return self.grouped.all(axis=0).sum() / self.grouped.any(axis=0).sum()

    def kulczynski_score(self):
        return (self.pair_precision_score() + self.pair_recall_score()) / 2

    def mc_nemar_score(self):
        return (self.nn - self.ny) / math.sqrt(self.N - self.A)

    def rogers_tanimoto_score(self):
        return self.agreed / (self.agreed + 2 * self.disagreed)

    def russel_rao_score(self):
        return self.grouped.all(axis=0).mean()

    def sokal_sneath1_score(self):
        return self.yy / (self.yy + 2 * self.disagreed)

    def sokal_sneath2_score(self):
        return self.agreed / (self.agreed + self.disagreed / 2)

    def tau_score(self):
        return (self.agreed - self.disagreed) / math.sqrt(self.N * (self.nn + self.disagreed))

    def gamma_score(self):
        return 2 * self.rand_score() - 1

    def gplus_score(self):
        return 1 - self.rand_score()

    def adapted_rand_error(self, alpha=0.5):
        return 1 - self.yy / (alpha * self.A + (1 - alpha) * self.B)

    def mutual_info_score(self):
        return self.Ht + self.Hp - self.H

    def _average(self, method):
        means = {"arithmetic": fmean, "geometric": lambda h: math.prod(h) ** 0.5}
        return (means | {"min": min, "max": max})[method]([self.Ht, self.Hp])

    def normalized_mutual_info_score(self, average_method="arithmetic"):
        return self.mutual_info_score() / self._average(average_method)

    def adjusted_mutual_info_score(self, average_method="arithmetic"):
        n = self.n
        expected = sum(
            Fraction(m * math.comb(a, m) * math.comb(n - a, b - m), n * math.comb(n, b))
            * math.log(n * m / (a * b))
            for a in self.a.values()
            for b in self.b.values()
            for m in range(1, min(a, b) + 1)
        )
        return (self.mutual_info_score() - expected) / (self._average(average_method) - expected)

    def homogeneity_score(self):
        return 1 - (self.H - self.Hp) / self.Ht

    def completeness_score(self):
        return 1 - (self.H - self.Ht) / self.Hp

    def v_measure_score(self, beta=1):
        return _f_score(self.homogeneity_score(), self.completeness_score(), beta)

    def entropy_score(self):
        inside = {j: entropy([t for t, p in self.rows if p == j]) for j in self.b}
        return fmean(inside[p] for p in self.p) / math.log(2)

    def variation_of_information(self):
        return (2 * self.H - self.Ht - self.Hp) / math.log(2)

    def split_variation_of_information(self):
        return (self.H - self.Ht) / math.log(2)

    def merge_variation_of_information(self):
        return (self.H - self.Hp) / math.log(2)

    def purity_score(self):
        return sum(max(self.c[i, j] for i in self.a) for j in self.b) / self.n

    def bcubed_precision_score(self):
        return fmean(fmean(t == i for t, p in self.rows if p == j) for i, j in self.rows)

    def bcubed_recall_score(self):
        return fmean(fmean(p == j for t, p in self.rows if t == i) for i, j in self.rows)

    def bcubed_f_score(self, beta=1):
        return _f_score(self.bcubed_precision_score(), self.bcubed_recall_score(), beta**2)

    def _best_matching(self, weight):
        m = max(len(self.a), len(self.b))
        classes, clusters = ([*side, *[None] * (m - len(side))] for side in (self.a, self.b))
        orders = permutations(clusters)
        if m > 7:  # too many to try
            weights = [[self.c[i, j] and weight(i, j) for j in clusters] for i in classes]
            orders = [[clusters[j] for j in linear_sum_assignment(weights, maximize=True)[1]]]
        matchings = (zip(classes, order, strict=True) for order in orders)
        return m, max(sum(weight(*cell) for cell in cells if self.c[cell]) for cells in matchings)

    def clustering_accuracy(self):
        return self._best_matching(lambda i, j: self.c[i, j] / self.n)[1]

    def _objects(self, iou, background):
        """Matched, invented and missed objects, and the sum of IoU, over every matching."""
        classes, clusters = ([x for x in side if x != background] for side in (self.a, self.b))
        ious = {
            (i, j): Fraction(c, self.a[i] + self.b[j] - c)
            for (i, j), c in self.c.items()
            if background not in (i, j) and c / (self.a[i] + self.b[j] - c) >= iou
        }

        @cache
        def best(rest, taken):
            if not rest:
                return 0, 0
            options = [best(rest[1:], taken)]
            for j in (j for j in clusters if (rest[0], j) in ious and j not in taken):
                count, total = best(rest[1:], taken | {j})
                options.append((count + 1, total + ious[rest[0], j]))
            return max(options)

        tp, total = best(tuple(classes), frozenset())
        return tp, len(clusters) - tp, len(classes) - tp, float(total)

    def object_precision_score(self, iou=0.5, background=0):
        tp, fp, _, _ = self._objects(iou, background)
        return tp and tp / (tp + fp)

    def object_recall_score(self, iou=0.5, background=0):
        tp, _, fn, _ = self._objects(iou, background)
        return tp and tp / (tp + fn)

    def object_f1_score(self, iou=0.5, background=0):
        tp, fp, fn, _ = self._objects(iou, background)
        return tp and _f_score(tp / (tp + fp), tp / (tp + fn), 1)

    def object_accuracy(self, iou=0.5, background=0):
        tp, fp, fn, _ = self._objects(iou, background)
        return tp and tp / (tp + fp + fn)

    def panoptic_quality(self, iou=0.5, background=0):
        tp, _, _, total = self._objects(iou, background)
        return tp and total / tp * self.object_f1_score(iou, background)

    def normalized_pivoted_accuracy(self):
        m, best = self._best_matching(lambda i, j: self.c[i, j] / self.n)
        return (best - 1 / m) / (1 - 1 / m)

    def normalized_clustering_accuracy(self):
        _, best = self._best_matching(lambda i, j: self.c[i, j] / self.a[i])
        return (best - 1) / (len(self.a) - 1)

    def pair_sets_index(self, simplified=False, clipped=True):
        m, best = self._best_matching(lambda i, j: self.c[i, j] / max(self.a[i], self.b[j]))
        sizes = (sorted(side.values(), reverse=True) for side in (self.a, self.b))
        expected = 1 if simplified else sum(map(min, *sizes)) / self.n
        return max((best - expected) / (m - expected), 0 if clipped else -math.inf)


def _f_score(precision, recall, weight):
    return (1 + weight) / (1 / precision + weight / recall)


def distances(X):
    X = np.asarray(X, np.float64)
    return np.array([np.linalg.norm(X - row, axis=1) for row in X])


def silhouettes(D, labels):
    labels = np.asarray(labels)
    values = np.zeros(len(labels))
    members = {label: labels == label for label in set(labels.tolist())}
    for row, own in enumerate(labels.tolist()):
        if members[own].sum() > 1:
            a = (D[row, members[own]].sum() - D[row, row]) / (members[own].sum() - 1)
            b = min(D[row, rows].mean() for label, rows in members.items() if label != own)
            values[row] = (b - a) / max(a, b) if max(a, b) else 0
    return values


def _tree(distances, rows, d):
    """The internal rows, their core distances and the longest edge, by Kruskal's algorithm."""
    D, m = distances[np.ix_(rows, rows)], len(rows)
    logs = (logsumexp(-d * np.log(row[row > 0])) if row.any() else np.inf for row in D)
    cores = np.array([math.exp((math.log(m - 1) - log) / d) for log in logs])
    # Duplicates have one core distance, in whatever order their sums were taken.
    cores = cores[(D == 0).argmax(axis=1)]
    pairs = sorted(
        (max(D[i, j], cores[i], cores[j]), min(cores[i], cores[j]), D[i, j], i, j)
        for i, j in combinations(range(m), 2)
    )
    parts, edges = np.arange(m), []
    for reach, _, _, i, j in pairs:
        if parts[i] != parts[j]:
            parts[parts == parts[i]] = parts[j]
            edges.append((reach, i, j))
    degrees = Counter(end for _, *ends in edges for end in ends)
    internal = [i for i in range(m) if degrees[i] > 1] or [0, 1]
    inside = [reach for reach, i, j in edges if i in internal and j in internal]
    return rows[internal], cores[internal], max(inside or [reach for reach, _, _ in edges])


def validities(D, labels, d, noise=-1):
    members = {x: np.flatnonzero(labels == x) for x in set(labels.tolist()) - {noise}}
    trees, found = {x: _tree(D, rows, d) for x, rows in members.items() if len(rows) > 1}, {}
    for label, (rows, cores, longest) in trees.items():
        gap = min(
            np.maximum(D[np.ix_(rows, others)], np.maximum.outer(cores, theirs)).min()
            for other, (others, theirs, _) in trees.items()
            if other != label
        )
        found[label] = (gap - longest) / (max(gap, longest) or 1)
    return found


def dbcv(D, labels, d, noise=-1):
    return sum(v * (labels == x).mean() for x, v in validities(D, labels, d, noise).items())


def gaussian_weights(distances, perplexity):
    gaps = distances - distances.min()
    if (gaps == 0).sum() >= perplexity:  # the limit of ever narrower kernels
        return (gaps == 0) / (gaps == 0).sum()

    def weights(log_beta):
        return softmax(-math.exp(log_beta) * gaps / gaps.max())

    return weights(brentq(lambda at: entr(weights(at)).sum() - math.log(perplexity), -30, 90))


def connectivity(leads, labels):
    """`leads` says which rows lead to which."""
    shares = []
    for mask in (labels == label for label in np.unique(labels)):
        reach = leads[mask][:, mask] | np.eye(mask.sum(), dtype=bool)
        for _ in range(len(reach).bit_length()):
            reach = reach.astype(float) @ reach > 0
        shares.append((reach & reach.T).sum(axis=1).max() / mask.sum())
    return fmean(shares)


class Graph:
    """A method for each metric on a graph, which is given as a matrix."""

    def __init__(self, matrix, labels):
        matrix = matrix.toarray()
        self.A = (matrix + matrix.T) / 2 + np.diag(matrix.diagonal())  # a loop has two ends
        self.labels = np.asarray(labels)

    def modularity_score(self, resolution=1):
        degrees, total = self.A.sum(axis=1), self.A.sum()
        excess = self.A - resolution * np.outer(degrees, degrees) / total
        return excess[self.labels[:, None] == self.labels].sum() / total

    def conductances(self):
        masks = (self.labels == label for label in np.unique(self.labels))
        return [self.A[m][:, ~m].sum() / min(self.A[m].sum(), self.A[~m].sum()) for m in masks]

    def graph_connectivity_score(self):
        return connectivity(self.A > 0, self.labels)


class Internal:
    """A method for each metric on features."""

    def __init__(self, X, labels):
        self.X, self.labels = np.asarray(X, np.float64), np.asarray(labels)
        self.masks = [self.labels == label for label in np.unique(labels)]
        self.groups = [self.X[mask] for mask in self.masks]
        self.n, self.k = len(self.X), len(self.masks)
        self.V, self.T = sum(map(self._scatter, self.groups)), self._scatter(self.X)
        self.W, self.G = np.trace(self.V), np.trace(self.T - self.V)
        self.means = np.array([group.mean(axis=0) for group in self.groups])
        self.gaps = distances(self.means) + np.diag([np.inf] * self.k)

    @staticmethod
    def _scatter(rows):
        return sum(np.outer(offset, offset) for offset in rows - rows.mean(axis=0))

    @cached_property
    def D(self):
        return distances(self.X)

    def silhouette_score(self):
        return silhouettes(self.D, self.labels).mean()

    def silhouette_w_index(self):
        values = silhouettes(self.D, self.labels)
        return fmean(values[mask].mean() for mask in self.masks if mask.sum() > 1)

    def validities(self, noise=-1):
        return validities(self.D**2, self.labels, self.X.shape[1], noise)

    def dbcv_score(self, noise=-1, dimension=None):
        return dbcv(self.D**2, self.labels, dimension or self.X.shape[1], noise)

    def neighbours(self, n_neighbors, among=None):
        """Each row, and then the nearest others. Of equally near ones the earlier is first."""
        rows = np.arange(self.n) if among is None else np.flatnonzero(among)
        lines = rows[np.argsort(self.D[rows][:, rows], axis=1, kind="stable")]
        return [
            [row, *line[line != row][: n_neighbors - 1]]
            for row, line in zip(rows, lines, strict=True)
        ]

    def lisis(self, kinds, n_neighbors=90):
        kinds, found = np.asarray(kinds), []
        for row, *others in self.neighbours(n_neighbors):
            weights = gaussian_weights(self.D[row, others], max(1, (len(others) + 1) // 3))
            found.append(
                1 / sum(weights[kinds[others] == kind].sum() ** 2 for kind in set(kinds[others]))
            )
        return np.array(found)

    def ilisi_score(self, batch, n_neighbors=90):
        return (np.median(self.lisis(batch, n_neighbors)) - 1) / (len(set(batch)) - 1)

    def clisi_score(self, n_neighbors=90):
        return (self.k - np.median(self.lisis(self.labels, n_neighbors))) / (self.k - 1)

    def kbet_of_labels(self, batch, n_neighbors=50, alpha=0.05):
        batch, found = np.asarray(batch), {}
        for label, mask in zip(np.unique(self.labels).tolist(), self.masks, strict=True):
            kinds, counts = np.unique(batch[mask], return_counts=True)
            if len(kinds) < 2 or mask.sum() <= n_neighbors:
                continue
            in_turn = np.repeat(order := counts.argsort(), counts[order])
            apart = [
                np.bincount(own[:n_neighbors], minlength=len(kinds))
                for own in (in_turn, in_turn[::-1])
            ]
            if chisquare(apart, n_neighbors * counts / mask.sum(), axis=1).pvalue.min() < alpha:
                seen = (batch[self.neighbours(n_neighbors, mask)][..., None] == kinds).sum(axis=1)
                chances = chisquare(seen, n_neighbors * counts / mask.sum(), axis=1).pvalue
                found[label] = fmean(chances >= alpha)
        return found

    def kbet_score(self, batch, **options):
        return fmean(self.kbet_of_labels(batch, **options).values())

    def graph_connectivity_score(self, n_neighbors=15):
        leads = np.zeros((self.n, self.n), bool)
        np.put_along_axis(leads, np.array(self.neighbours(n_neighbors)), True, axis=1)
        return connectivity(leads, self.labels)

    def bras_of_labels(self, batch):
        lengths = np.linalg.norm(self.X, axis=1, keepdims=True)
        unit = self.X / np.where(lengths > 0, lengths, 1)
        D, batch, found = 1 - unit @ unit.T, np.asarray(batch), {}
        for label, mask in zip(np.unique(self.labels).tolist(), self.masks, strict=True):
            if not 1 < len(set(batch[mask].tolist())) < mask.sum():
                continue
            values = []
            for row in np.flatnonzero(mask):
                inside = D[row, mask & (batch == batch[row]) & (np.arange(self.n) != row)]
                b = D[row, mask & (batch != batch[row])].mean()
                values.append((b - inside.mean()) / max(b, inside.mean()) if len(inside) else 0)
            found[label] = 1 - fmean(map(abs, values))
        return found

    def bras_score(self, batch):
        return fmean(self.bras_of_labels(batch).values())

    def batch_silhouette_score(self, batch):
        batch = np.asarray(batch)
        return fmean(
            1 - abs(silhouettes(self.D[mask][:, mask], batch[mask])).mean()
            for mask in self.masks
            if 1 < len(set(batch[mask].tolist())) < mask.sum()
        )

    def dunn_index(self):
        together = self.labels[:, None] == self.labels
        return self.D[~together].min() / self.D[together].max()

    def duda_hart_index(self):
        inside = sum(self.D[mask][:, mask].mean() for mask in self.masks)
        return inside / sum(self.D[mask][:, ~mask].mean() for mask in self.masks)

    def davies_bouldin_score(self):
        radii = np.array([np.linalg.norm(g - g.mean(axis=0), axis=1).mean() for g in self.groups])
        return ((radii[:, None] + radii) / self.gaps).max(axis=1).mean()

    def calinski_harabasz_score(self):
        return (self.G / (self.k - 1)) / (self.W / (self.n - self.k))

    def sum_squared_error_index(self):
        return self.W

    def mean_squared_error_index(self):
        return self.W / self.n

    def ball_hall_index(self):
        return self.W / self.k

    def beale_index(self):
        return 1 / self.calinski_harabasz_score()

    def r_squared_index(self):
        return 1 - self.W / np.trace(self.T)

    def log_ss_ratio_index(self):
        return math.log(self.G / self.W)

    def banfeld_raftery_index(self):
        return sum(len(group) * math.log(group.var(axis=0).sum()) for group in self.groups)

    def hartigan_index(self):
        nearest = self.means[self.gaps.argmin(axis=1)]
        pairs = zip(self.groups, self.means, nearest, strict=True)
        return sum(((g - own) ** 2).sum() / ((g - other) ** 2).sum() for g, own, other in pairs)

    def xie_beni_index(self):
        return self.W / self.n / self.gaps.min() ** 2

    def det_ratio_index(self):
        return np.linalg.det(self.T) / np.linalg.det(self.V)

    def log_det_ratio_index(self):
        return self.n * math.log(self.det_ratio_index())

    def ksq_detw_index(self, use_normalized=True):
        V = (self.V - self.V.min()) / (self.V.max() - self.V.min()) if use_normalized else self.V
        return self.k**2 * np.linalg.det(V)
