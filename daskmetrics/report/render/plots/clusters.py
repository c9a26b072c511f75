"""The plots of one clustering."""

from bisect import bisect_left
from functools import cache, partial
from typing import Any

import numpy as np

from daskmetrics._tables.excerpt import Excerpt, fitting, largest
from daskmetrics.errors import InputError
from daskmetrics.report.data.details import Details, Histograms
from daskmetrics.report.data.listing import Listing
from daskmetrics.report.render.plots import PANEL, Drawing, axes, draw, lay_out
from daskmetrics.report.render.plots.axes import BLUE, GREY, RED, Among
from daskmetrics.report.render.plots.choice import MOST_LABELS, Choice

_MOST_RIVALS = 2000


def drawings(details: Details, choice: Choice) -> dict[str, Drawing]:
    found, among = dict[str, Drawing](), cache(partial(_rival_names, details))
    if details.histograms and details.clusters:
        total = details.clusters.total
        found["silhouette"] = partial(silhouettes, details.histograms, total, among, choice)
    if details.excerpt:
        found["contingency"] = partial(heat_map, details.excerpt, among, choice)
    if details.clusters and details.size_by_rank:
        by_rank = (k := details.clusters.n_foreground) > MOST_LABELS and choice == Choice()
        found["sizes"] = (
            partial(size_by_rank, details.size_by_rank, k)
            if by_rank
            else partial(sizes, details.clusters, among, choice)
        )
    return found


def _rival_names(details: Details) -> set[str]:
    """All classes and clusters or, of very many, those that may be drawn and the most like them."""
    listings = list(filter(None, (details.clusters, details.classes)))
    names = sorted({str(name) for listing in listings for name in listing.labels.tolist()})
    if len(names) <= _MOST_RIVALS:
        return set(names)
    drawn = [*(details.histograms.labels if details.histograms else ())]
    drawn += [*details.excerpt.true_labels, *details.excerpt.pred_labels] if details.excerpt else []
    for own in listings:
        drawn += own.labels[
            [*largest(own.columns["size"], MOST_LABELS), *own.worst(MOST_LABELS)]
        ].tolist()
    places = (bisect_left(names, str(name)) for name in drawn)
    return {name for at in places for name in names[max(0, at - 3) : at + 4]}


def plot(drawings: dict[str, Drawing], kind: str | None, ax: Any) -> Any:
    if not drawings or kind not in (None, *drawings):
        raise InputError(
            f"This report has no {kind or 'such'} plot. It has: {', '.join(drawings) or 'none'}. "
            "The silhouette plot needs silhouette_score, and of a sample ten rows in a cluster. "
            "The contingency plot needs true labels, and that of groups needs by."
        )
    if kind is None and ax is None:
        return lay_out(list(drawings.values()), PANEL)
    return draw(drawings[kind or next(iter(drawings))], ax)


def silhouettes(histograms: Histograms, k: int, among: Among, choice: Choice, ax: Any) -> None:
    """Each cluster's rows in a band, sorted by silhouette."""
    keys = {"score": histograms.means, "size": range(len(histograms.means))}
    order, least = choice.places(histograms.labels, axes.room(ax), keys), 0.0
    for band, cluster in enumerate(order):
        counts = np.array(histograms.counts[cluster])
        values = np.linspace(-1, 1, 2 * len(counts) + 1)[1::2]
        edges = band + 0.42 - 0.84 * np.concatenate([[0], counts.cumsum()]) / counts.sum()
        for side, colour in ((np.maximum, BLUE), (np.minimum, RED)):
            ax.stairs(
                side(values, 0), edges, orientation="horizontal", fill=True, color=colour, lw=0
            )
        least = min(least, values[counts > 0][0])
    ax.axvline(0, color=GREY, lw=0.6)
    ax.axvline(histograms.mean, color=GREY, lw=1.2, ls="--")
    ax.set(xlim=(least - 0.05, 1), ylim=(len(order) - 0.4, -0.6))
    names = [histograms.labels[cluster] for cluster in order]
    axes.name_ticks(ax.yaxis, range(len(order)), names, among)
    x = f"dashed: the mean, {histograms.mean:.3f}"
    axes.finish(ax, "Silhouette profile", x, axes.some_of(len(order), k, "cluster"))


def heat_map(excerpt: Excerpt, among: Among, choice: Choice, ax: Any) -> None:
    from matplotlib.colors import PowerNorm

    counts, class_sizes = np.array(excerpt.counts), np.array(excerpt.true_sizes)
    room = axes.room_in_matrix(ax, excerpt.true_labels, excerpt.pred_labels)
    keys = {"score": range(len(counts)), "size": (-class_sizes).tolist()}
    if isinstance(choice.order, list):
        rows = choice.places(excerpt.true_labels, room, keys)
        columns = fitting(counts[rows], max(room, 2 * len(rows)))[1]
    else:
        n_rows, columns = fitting(counts, choice.most(room))
        rows = choice.places(excerpt.true_labels[:n_rows], room, keys)
    shares = counts[rows][:, columns] / class_sizes[rows, None]
    diagonal = np.lexsort([-shares.max(axis=0), shares.argmax(axis=0)])
    columns, shares = columns[diagonal], shares[:, diagonal]

    # On a linear scale, a twentieth of a class would be all but white.
    cells = ax.pcolormesh(
        np.ma.masked_equal(shares, 0), cmap=axes.fading_blue(), norm=PowerNorm(0.5, 0, 1)
    )
    ticks = {"ticks": [0, 0.05, 0.25, 0.5, 1], "format": "{x:.0%}"}
    down, across = shares.shape
    ax.set_ylim(down, 0)
    for row, column in np.argwhere(shares >= 0.005) if max(down, across) <= room / 2.6 else ():
        style = {"ha": "center", "va": "center", "size": axes.font_size(ax)}
        style |= {"color": "white"} if shares[row, column] > 0.45 else {}
        ax.text(column + 0.5, row + 0.5, f"{shares[row, column]:.0%}", **style)
    classes = [excerpt.true_labels[at] for at in rows]
    axes.name_cells(ax, classes, [excerpt.pred_labels[at] for at in columns], among)
    is_cut = excerpt.worst_first and down < excerpt.shape[0] and not isinstance(choice.order, list)
    axes.finish(
        ax,
        "Where the errors are" if is_cut else "Where each class went",
        axes.some_of(across, excerpt.shape[1], "cluster"),
        axes.some_of(down, excerpt.shape[0], "class"),
    )
    axes.add_colour_bar(ax, cells, "share of the class", **ticks)


def size_by_rank(ranks_and_sizes: list[list[int]], k: int, ax: Any) -> None:
    from matplotlib.ticker import LogFormatter

    ax.loglog(*ranks_and_sizes, color=BLUE)
    ax.yaxis.set_major_formatter(LogFormatter())
    ax.yaxis.set_minor_formatter(LogFormatter())
    ax.tick_params(axis="x", which="minor", labelbottom=False)
    ax.tick_params(which="minor", labelsize=axes.font_size(ax))
    axes.finish(ax, "Cluster sizes", f"rank among {k:,} clusters", "rows")


def sizes(clusters: Listing, among: Among, choice: Choice, ax: Any) -> None:
    from matplotlib.ticker import EngFormatter

    by_size = largest(clusters.columns["size"], len(clusters))
    by_size = by_size[~clusters.is_background[by_size]]
    names, ranks = clusters.labels[by_size].tolist(), np.argsort(clusters.worst(len(clusters)))
    keys = {"size": range(len(names)), "score": ranks[by_size].tolist()}
    order = choice.places(names, axes.room(ax), keys)
    ax.barh(range(len(order)), clusters.columns["size"][by_size[order]], color=BLUE)
    ax.set_ylim(len(order) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=4, integer=True)
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.name_ticks(ax.yaxis, range(len(order)), [names[at] for at in order], among)
    axes.finish(
        ax, "Cluster sizes", "rows", axes.some_of(len(order), clusters.n_foreground, "cluster")
    )
