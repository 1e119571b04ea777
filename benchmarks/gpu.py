"""python -m benchmarks.gpu DATA_FOLDER: on a CUDA card, beside PyTorch and beside two of the CPU's cores."""

import sys
from pathlib import Path

import torch

import likewise as lw
from benchmarks import datasets, harness
from benchmarks.harness import Race, close


def torch_top(A, B, dtype):
    a, b = (torch.nn.functional.normalize(torch.from_numpy(rows).cuda()).to(dtype) for rows in (A, B))
    return torch.cat([(block @ b.T).topk(10).values for block in a.split(2048)]).float().cpu().numpy()


def races(folder):
    for width in (128, 768):
        A, B = datasets.synthetic(16_384, width), datasets.synthetic(2**20, width)
        for dtype, target, slack in ((torch.float32, 5, 1e-5), (torch.float16, 1, 2e-3)):
            yield Race(
                f"Cosine top-10, 16,384 x 1,048,576 x {width}",
                target,
                lambda: lw.neighbors(A, B, k=10, device="cuda"),
                {f"PyTorch in {dtype}": lambda: torch_top(A, B, dtype)},
                lambda ours, theirs: close(ours.scores, theirs.ravel(), slack),
            )
    train = datasets.graph(folder, "Gowalla")
    yield Race(
        "EASE on Gowalla",
        20,
        lambda: lw.EASE(80).fit(train, memory="8GB", device="cuda"),
        {"two cores": lambda: lw.EASE(80).fit(train, memory="8GB", threads=2)},
        lambda *models: close(*(model.recommend(range(100)).scores for model in models), 1e-3),
    )


if __name__ == "__main__":
    print(torch.cuda.get_device_name())
    for race in races(Path(sys.argv[1])):
        harness.run(race)
