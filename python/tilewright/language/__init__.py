"""`T`, the kernel language. All but a few of its names are the evaluator's, which `docs/api` describes."""

import enum as _enum

from .. import modelled as _modelled


class GemmWarpPolicy(_enum.IntEnum):
    """How the warps of a gemm share its rows and columns."""

    Square = 0
    FullRow = 1
    FullCol = 2

    def is_square(self) -> bool:
        return self is GemmWarpPolicy.Square

    def is_full_row(self) -> bool:
        return self is GemmWarpPolicy.FullRow

    def is_full_col(self) -> bool:
        return self is GemmWarpPolicy.FullCol

    @classmethod
    def from_warp_partition(cls, m_warp: int, n_warp: int) -> "GemmWarpPolicy":
        return cls.FullRow if n_warp == 1 else cls.FullCol if m_warp == 1 else cls.Square


_modelled.install()
__getattr__ = _modelled.module_getattr(__name__)
