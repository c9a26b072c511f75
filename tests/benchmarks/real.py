"""Real features, made from what the installed packages hold, and clustered by k-means."""

import ast
import re
import tempfile
from functools import cache
from importlib import resources
from pathlib import Path

import numpy as np

MOST_SENTENCES = 50_000
_MODEL = "Xenova/all-MiniLM-L6-v2"
_DOCUMENTED = ("sklearn", "scipy", "pandas", "numpy", "matplotlib", "dask", "distributed", "numba")


def _sentences():
    """Of the docstrings of some large packages, in a fixed random order."""
    found = set()
    for package in _DOCUMENTED:
        for file in Path(resources.files(package)).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                    text = " ".join((ast.get_docstring(node) or "").split())
                    found.update(re.findall(r"[A-Z][a-z]* [\w ,'`()-]{15,200}\.", text))
    return np.random.default_rng(0).permutation(sorted(found))[:MOST_SENTENCES].tolist()


def _embed(sentences):
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(_MODEL, "tokenizer.json")).compile()
    model = InferenceSession(hf_hub_download(_MODEL, "onnx/model.onnx"))
    X, by_length = np.empty((len(sentences), 384), np.float32), np.argsort([*map(len, sentences)])
    for rows in np.array_split(by_length, len(sentences) // 64):
        batch = tokenizer.encode_batch([sentences[row] for row in rows])
        ids, mask = np.array([[each.ids, each.attention_mask] for each in batch]).swapaxes(0, 1)
        ids, mask = ids[:, mask.any(axis=0)], mask[:, mask.any(axis=0)]  # all are padded to 128
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        X[rows] = (model.run(None, feed)[0] * mask[..., None]).sum(axis=1)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


@cache
def embeddings():
    """Sentences as all-MiniLM-L6-v2 embeds them. That takes minutes, so a file keeps them."""
    kept = Path(tempfile.gettempdir(), "daskmetrics-benchmark-embeddings.npy")
    if not kept.exists():
        np.save(kept, _embed(_sentences()))
    return np.load(kept)


def patches(n):
    """Of 5 × 5 pixels, from scikit-learn's two photographs."""
    from sklearn.datasets import load_sample_images
    from sklearn.feature_extraction.image import extract_patches_2d

    photographs = load_sample_images().images
    cuts = [extract_patches_2d(p, (5, 5), max_patches=n // 2, random_state=0) for p in photographs]
    return np.random.default_rng(0).permutation(np.concatenate(cuts).reshape(-1, 75)).astype("f4")


def clustered(X, k):
    from sklearn.cluster import KMeans

    return X, KMeans(k, n_init=1, max_iter=20, random_state=0).fit_predict(X)
