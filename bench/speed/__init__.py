"""Kernel speed beside upstream TileLang and NVIDIA's libraries."""

import sys
from pathlib import Path

# `tl-analyze compare --against upstream` reads upstream's launches with this package, and so does the benchmark.
sys.path.append(str(Path(__file__).resolve().parents[2] / "profiler/upstream"))
