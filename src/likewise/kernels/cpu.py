"""All that depends on the processor: what kernels are compiled for, the register tiles, and how fast those are.

Kernels are compiled for a level of processors, not for this very one. So code that came in a wheel and code that is
compiled here round alike.
"""

from typing import NamedTuple

import llvmlite.binding as llvm
from numba.core import codegen, config

type TileTag = tuple[tuple[int, ...], ...]


class Tile(NamedTuple):
    """Queries by targets whose sums stay in registers. Each 32-bit lane takes four columns a step."""

    name: str
    features: tuple[str, ...]
    rows: int
    vectors: int
    lanes: int
    query_levels: int  # AVX2's pairwise sums saturate unless one side gives up a bit
    query_bias: int  # x86 multiplies signed bytes only by unsigned ones
    speed: int  # products in a nanosecond, roughly
    is_coarse: bool = False  # whether it sums in 16 bits, which saves half the multiplications

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    def tag(self, rows: int) -> TileTag:
        """Return what stands for the tile, at this height, in a kernel call.

        Numba compiles by type, and a tuple's type holds its length.
        """
        return ((0,) * (ALL_TILES.index(self) + 1),) * rows


_AVX2 = Tile("avx2", ("avx2", "fma"), rows=4, vectors=2, lanes=8, query_levels=63, query_bias=64, speed=110)
_COARSE = _AVX2._replace(name="avx2-coarse", is_coarse=True)
ALL_TILES = (
    Tile("avx512-vnni", ("avx512vnni", "avx512bw"), 6, 4, 16, query_levels=127, query_bias=128, speed=330),
    Tile("avx-vnni", ("avxvnni",), 6, 2, 8, query_levels=127, query_bias=128, speed=165),
    _AVX2,
    _COARSE,
    Tile("neon-dot", ("dotprod",), 6, 2, 8, query_levels=127, query_bias=0, speed=110),
)


class Level(NamedTuple):
    """Processors that run the same code."""

    name: str
    base: str  # as LLVM names it
    features: tuple[str, ...]  # beyond the base's, and those that the tiles ask for
    sums: int  # how many sums of eight float64 stay in registers beside their operands
    float_speed: int  # float32 products in a nanosecond, roughly
    pair_speed: int  # the same in float64, pair by pair
    packing: float  # nanoseconds to turn a value into a byte, beyond reading it
    shares: str | None = None  # a lower level, whose code for everything but the tiles is as good

    @property
    def tiles(self) -> list[Tile]:
        """The tiles that it can run, fastest first."""
        return [tile for tile in ALL_TILES if set(tile.features) <= set(self.features) and not tile.is_coarse]

    @property
    def float_tile(self) -> Tile:
        """The tile whose shape suits float32 products."""
        return ALL_TILES[0] if "avx512f" in self.features else ALL_TILES[1]


_V3 = ("avx2", "fma", "bmi", "bmi2", "f16c", "lzcnt", "movbe")
_V4 = (*_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")
LEVELS = (  # the speeds were measured for avx512-vnni and avx2, and the others follow from their instructions
    Level("avx512-vnni", "x86-64-v3", (*_V4, "avx512vnni"), sums=24, float_speed=80, pair_speed=30, packing=0),
    Level(
        "avx-vnni", "x86-64-v3", (*_V3, "avxvnni"), sums=6, float_speed=45, pair_speed=12, packing=1.3, shares="avx2"
    ),
    Level("avx2", "x86-64-v3", _V3, sums=6, float_speed=45, pair_speed=12, packing=1.3),
    Level("neon-dot", "generic", ("neon", "dotprod"), sums=6, float_speed=30, pair_speed=10, packing=1),
)


def _host_features() -> tuple[str, ...]:
    flags = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return tuple(flag[1:] for flag in flags.split(",") if flag.startswith("+"))


def _host_level(features: tuple[str, ...]) -> Level:
    """Return the best level that Numba's target reaches, or else one for that target alone."""
    reached = (level for level in LEVELS if set(level.features) <= set(features))
    name = config.CPU_NAME or llvm.get_host_cpu_name()
    return next(reached, Level(name, name, features, sums=4, float_speed=20, pair_speed=6, packing=1))


_HOST = _host_features()
LEVEL = _host_level(_HOST)
# The float tile beats BLAS on x86, unless BLAS has wider vectors than the level does.
BEATS_BLAS = "fma" in LEVEL.features and ("avx512f" in LEVEL.features) == ("avx512f" in _HOST)


def coarsened(tile: Tile, width: int) -> Tile:
    """Return the fastest tile on the same CPU, for a search that can afford larger errors in rows of this width."""
    return _COARSE if tile == _AVX2 and width <= 4096 else tile
