"""Different names look different, and can be read in full."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import daskmetrics as dm
from daskmetrics._display import label, shorten
from tests.report import samples

LOOK_ALIKE = [
    *("a b", "a  b", " a b", "a b ", "a\tb", r"a\tb", r'"a\tb"', "a\xa0b", "a \u200bb"),
    *("a b\ufe0f", "a\u2423b ", "", " ", '""', "\xe9", "e\u0301"),
]


def test_what_cannot_be_seen_is_spelt_out():
    spelt = [label(name) for name in LOOK_ALIKE]
    as_a_browser_shows = {" ".join(text.split()) for text in spelt}
    assert len(as_a_browser_shows) == len(LOOK_ALIKE)
    assert all(text.replace("\u2423", "").replace("\xe9", "").isascii() for text in spelt)
    assert [label(name) for name in ("São Tomé", "细胞", r"C:\runs", 7)] == [
        *("São Tomé", "细胞", r"C:\runs", "7")
    ]


@given(st.sets(st.text("ab1 _/.…\u200b", max_size=40), max_size=12), st.integers(1, 20))
def test_short_forms_differ(names, width):
    short = shorten(map(label, names), width)
    assert len(set(short.values())) == len(names)


def test_short_forms_keep_what_differs():
    for path, form in shorten(samples.PATHS, 16).items():
        assert len(form) <= 16
        assert re.search(r"nn\d+_res[\d.]+", path)[0] in form
    memory, cytotoxic = shorten(samples.FUSED, 16).values()
    assert ("memory" in memory, "cytotoxic" in cytotoxic) == (True, True)
    assert max(map(len, shorten(samples.CELLS, 32).values())) <= 32


@pytest.mark.parametrize("kind", ["report", "comparison", "agreement", "table"])
def test_a_terminal_has_a_key_to_what_it_shortens(kind):
    true, runs = samples.runs()
    names = samples.PATHS[:4]
    runs, labels = {name: runs[name] for name in names}, [names[at % 4] for at in true]
    shown = {
        "report": lambda: dm.evaluate(labels_true=runs[names[0]], labels_pred=labels),
        "comparison": lambda: dm.compare(labels_true=true, labels_pred=runs),
        "agreement": lambda: dm.agreement(runs),
        "table": lambda: dm.contingency(labels, labels),
    }[kind]()
    tables, _, key = repr(shown).partition("Names in full\n")
    whole = dict(line.split() for line in key.splitlines())
    if kind == "comparison":  # what differs is short enough to need no key
        assert "results/pbmc_2026/…/cluster_labels.npy" in tables
        assert all(name.split("/")[2] in tables for name in names)
        return
    assert sorted(whole.values()) == sorted(names)
    assert all(form in tables for form in whole)
    assert all(name in shown._repr_html_().replace("<wbr>", "") for name in names)
