"""The public data that the benchmarks read from a folder, and real embeddings from a model hub."""

import warnings
from functools import cache

import numpy as np
from scipy import sparse

import likewise as lw

GRAPHS = {"Gowalla": "gowalla", "Yelp2018": "yelp2018"}
LOGS = {
    "ml-latest-small": "ml-latest-small/ratings.csv",
    "lastfm-2k": "lastfm-2k/user_artists.dat",
    "online-retail": "online-retail/online_retail.csv.gz",
}


@cache
def graph(folder, name, part="train"):
    return lw.read(folder / GRAPHS[name] / f"{part}.txt.gz", layout="lists")


def log(folder, name):
    with warnings.catch_warnings(action="ignore"):
        return lw.read(folder / LOGS[name])


def normalized(matrix):
    rows, columns = (sparse.diags_array(np.maximum(matrix.sum(axis), 1) ** -0.5) for axis in (1, 0))
    return (rows @ matrix @ columns).astype(np.float32).tocsr()


def synthetic(rows, width, dtype=np.float32, seed=0):
    return np.random.default_rng([rows, width, seed]).standard_normal((rows, width), dtype)


@cache
def embeddings():
    """The 30,522 x 384 token table of sentence-transformers/all-MiniLM-L6-v2."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    return load_file(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"))[
        "embeddings.word_embeddings.weight"
    ]
