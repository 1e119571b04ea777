"""Rows as float16 directions on a device, and how a cosine of two such directions bounds a score."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from likewise.aliases import Array
from likewise.backends.cuda import tiles
from likewise.backends.cuda.device import CudaDevice
from likewise.kernels.formulas import CORRELATION, DISTANCE, DOT, Formula
from likewise.runtime.context import slices

UNIT = 1024.0  # the length of a row in float16, so that small entries keep their digits
WIDEST_GROUP = 128


class HalfRows(NamedTuple):
    """Rows as lengths times directions in half precision."""

    directions: Tensor  # padded to whole tiles
    lengths: Array


class DeviceTargets:
    """Dense targets on a device, at half their float32 size."""

    def __init__(self, rows: Array, formula: Formula, device: CudaDevice) -> None:
        tiles.require_launcher()
        self.rows = rows
        self.formula = formula
        self.device = device
        sample = rows[:: len(rows) // 256 + 1]
        self.origin = device.hold(sample.mean(axis=0, dtype=np.float64))
        row_size = 2 * rows.shape[1] + 128
        self.panels = device.panels(len(rows), row_size, lambda part: self.encode(rows[part]), WIDEST_GROUP)
        self.lengths = np.concatenate([panel.lengths for _, panel in self.panels])

    def encode(self, rows: Array) -> HalfRows:
        """Return queries or targets in half precision, centered as the formula needs."""
        device = self.device
        count, width = rows.shape
        shape = (-(-count // WIDEST_GROUP) * WIDEST_GROUP, -(-width // tiles.STEP) * tiles.STEP)
        directions = torch.zeros(shape, dtype=torch.float16, device=device.torch_device)
        lengths = np.empty(count)
        for block in slices(count, max(min(device.room() // 16, 2**29) // (24 * width), 1)):
            vectors = device.hold(rows[block]).double()
            if self.formula.kind == CORRELATION:
                vectors = vectors - vectors[:, :1]
                vectors -= vectors.mean(dim=1, keepdim=True)
            elif self.formula.kind == DISTANCE:
                vectors -= self.origin
            norms = torch.linalg.vector_norm(vectors, dim=1, keepdim=True)
            directions[block, :width] = vectors * torch.where(norms > 0, UNIT / norms, 0)
            lengths[block] = device.fetch(norms[:, 0])
        return HalfRows(directions, lengths)


class Bounds:
    """Each measure as gain(query) * scale(target) * cosine + bias(target), which grows with the score."""

    def __init__(self, targets: DeviceTargets, query_lengths: Array, allowed: Array) -> None:
        self.formula = targets.formula
        self.width = targets.rows.shape[1]
        self.query_lengths = query_lengths
        lengths = targets.lengths
        if self.formula.kind == DISTANCE:
            self.unit = max(lengths.max(), query_lengths.max()) or 1.0
            self.gains = query_lengths / self.unit
            self.scales = lengths / self.unit
            biases = 1e-30 - 0.5 * (1 - 1e-6) * self.scales**2  # with room for float32's rounding
            is_eligible = np.ones(len(lengths), bool)
        else:
            self.unit = lengths.max() or 1.0
            self.gains = np.ones(len(query_lengths))
            self.scales = lengths / self.unit if self.formula.kind == DOT else np.ones(len(lengths))
            biases = np.full(len(lengths), 1e-30)
            is_eligible = lengths > 0
        if len(allowed):
            is_eligible &= allowed
        self.biases = np.where(is_eligible, biases, -np.inf)
        # Rounding both rows to 11 bits, and a tensor core's sum, which truncates.
        self.error = 2.0**-10 * 1.001 + (self.width + 64) * 2.0**-22

    def least_for(self, scores: Array) -> Array:
        """Return, for each query, the least bound of a pair that may score this much."""
        scores = scores.astype(np.float64)
        lengths = self.query_lengths
        with np.errstate(all="ignore"):
            if self.formula.kind == DISTANCE:
                thresholds = 0.5 * ((1 - 1e-6) * self.gains**2 - (1 + 1e-6) * (np.minimum(scores, 0) / self.unit) ** 2)
            elif self.formula.kind == DOT:
                thresholds = np.where(lengths > 0, scores / lengths / self.unit, np.inf)
            else:
                thresholds = np.where(lengths > 0, scores * (1 + self.formula.shrink / self.width), np.inf)
            return np.clip(thresholds - 1e-6 * np.minimum(np.abs(thresholds), 1e30), -3e38, 3e38).astype(np.float32)
