"""An index as its file holds it: the rows, and what was prepared of them, so that loading repeats none of the work."""

import dataclasses
from collections.abc import Buffer
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.data.attributes import AttributeTable
from likewise.data.labels import Labels, as_ids
from likewise.data.operands import Operand
from likewise.engine.approximation import Approximation, Cells
from likewise.engine.cells import lay_out
from likewise.engine.multiplying import TILES
from likewise.engine.prefilters import BytePrefilter, PackedRows, packed_shapes
from likewise.errors import LikewiseError
from likewise.kernels.cpu import Tile, coarsened
from likewise.persist import codec, container
from likewise.persist.validation import require, require_array
from likewise.runtime.context import ExecutionContext
from likewise.search.changing import fetched
from likewise.search.inputs import InputRules
from likewise.search.keywords import checked_recall
from likewise.search.measures import Comparison
from likewise.search.pairing import LabeledTargets
from likewise.search.segments import Segment
from likewise.search.snapshot import Snapshot

TRAITS = ("is_relation", "are_ratings", "is_wide", "are_measurements", "counts_as_likings", "scale", "is_text")


@dataclasses.dataclass
class SavedIndex:
    values: Array | CsrMatrix  # dense ones as bytes, a line for each row
    dtype: str
    ids: Labels | None
    columns: Labels | None
    traits: dict[str, Any]
    comparison: dict[str, Any]
    rules: dict[str, Any]
    attributes: AttributeTable | None
    is_empty: bool
    next_id: int
    recall: float | None
    packed: PackedRows | None = None
    cells: Cells | None = None
    packed_cells: PackedRows | None = None

    @classmethod
    def of(cls, snapshot: Snapshot, next_id: int, recall: float | None, context: ExecutionContext) -> SavedIndex:
        """Return the record of a snapshot that has one segment."""
        targets = snapshot.first
        given = targets.given
        values = fetched(given)
        rules = targets.rules._asdict()
        saved = cls(
            values=np.ascontiguousarray(values).view(np.uint8) if isinstance(values, np.ndarray) else values,
            dtype=values.dtype.str,
            ids=given.rows,
            columns=given.columns,
            traits={name: getattr(given, name) for name in TRAITS},
            comparison=dataclasses.asdict(targets.comparison),
            rules=rules | {"columns": None if rules["columns"] is None else as_ids(rules["columns"])},
            attributes=snapshot.segments[0].attributes,
            is_empty=not snapshot.count,
            next_id=next_id,
            recall=recall,
        )
        dense = targets.searcher.dense_targets(context)
        if dense is not None and isinstance(prefilter := dense.prefilters(context)[0], BytePrefilter):
            saved.packed = None if len(prefilter.order) else prefilter.packed  # a file holds rows by id
        if approximation := targets.searcher.approximation:
            saved.cells = approximation.cells
            saved.packed_cells = approximation.targets.prefilter.packed
        return saved

    def pieces(self) -> list[Buffer]:
        """Return the bytes of its file."""
        return container.pieces({"index": codec.encode(self)})

    def snapshot(self, context: ExecutionContext) -> Snapshot:
        """Return the rows, ready to search. Kernels trust their input, so every shape and position is checked."""
        checked_recall(self.recall)
        values = self.values
        if isinstance(values, np.ndarray):
            require_array(values, None, None, dtype=np.uint8)
            require(np.dtype(self.dtype).kind in "fiub", "a bad type of value")
            values = values.view(self.dtype)
        count, width = values.shape
        require(count and width and self.traits.keys() <= set(TRAITS), "a bad matrix")
        for labels, length in (
            (self.ids, count),
            (self.columns, width),
            (self.attributes.ids if self.attributes else None, count),
        ):
            require(labels is None or len(labels) == length, "labels of the wrong length")
        require(
            not self.traits.get("is_text") or (self.columns and isinstance(values, CsrMatrix)), "text without terms"
        )
        rows = Operand(values, self.ids, self.columns, **self.traits)
        targets = LabeledTargets(rows, Comparison(**self.comparison), InputRules.of(self.rules), keep=True)  # type: ignore[arg-type]
        dense = targets.searcher.dense_targets(context)
        if dense is not None and TILES:
            dense.packed = self.packed and _usable(self.packed, count, width, TILES[0])
            if self.cells is not None:
                _require_sound(self.cells, dense.rows)
                slots = lay_out(self.cells.homes, len(self.cells.centers), TILES[0].width)[1]
                tile = coarsened(TILES[0], width)
                packed = dense.packed and self.packed_cells and _usable(self.packed_cells, len(slots), width, tile)
                targets.searcher.approximation = Approximation(dense, self.cells, context, packed)
        targets.searcher.prepare(context)
        segment = Segment(targets, self.attributes)
        return Snapshot([segment.without(np.arange(count)) if self.is_empty else segment])


def _usable(packed: PackedRows, count: int, width: int, tile: Tile) -> PackedRows | None:
    """Return packed rows, or None if they were packed for another CPU."""
    if packed.tile != tile.name:
        return None
    shapes = packed_shapes(count, width, tile)
    for array, shape, dtype in zip(packed[2:], shapes, (np.int32, np.int32, np.float64), strict=True):
        require_array(array, *shape, dtype=dtype)
    require_array(packed.centering.origin, len(packed.centering.origin) and width, dtype=np.float64)
    return packed


def _require_sound(cells: Cells, rows: Array) -> None:
    count, width = rows.shape
    neighbors, places, reading = cells.calibration
    require_array(cells.centers, None, width, dtype=rows.dtype)
    require_array(cells.homes, count, 2, dtype=np.int32)
    require_array(neighbors, None, None, dtype=np.int32)
    require_array(places, *neighbors.shape, dtype=np.int32)
    require_array(reading, len(cells.centers), dtype=np.float64)
    require(cells.homes.min() >= 0 and cells.homes.max() < len(cells.centers), "a row outside every cell")
    require(neighbors.min() >= -1 and neighbors.max() < count, "a neighbor that is no row")


def restore(buffer: Buffer, name: str, context: ExecutionContext) -> tuple[SavedIndex, Snapshot]:
    """Return the record in a file's bytes, and its rows."""
    _, root = container.parse(buffer, name)
    if not container.holds_index(buffer):
        raise LikewiseError(f"{name} holds a model, not an index. Make one with likewise index, or with Index.save.")
    with container.reporting_damage(name):
        saved = codec.decode(root["index"])
        require(isinstance(saved, SavedIndex), "it holds no index")
        return saved, saved.snapshot(context)
