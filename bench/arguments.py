"""What the commands' flags have in common."""

import argparse
import importlib.util
from pathlib import Path


def require_program(parser: argparse.ArgumentParser, program: Path, flag: str = "--tl-analyze") -> None:
    if not program.is_file():
        parser.error(f"there is no {program}; run ./dev build, or pass {flag}")


def require_numpy(parser: argparse.ArgumentParser) -> None:
    if importlib.util.find_spec("ml_dtypes") is None:
        parser.error("this needs NumPy and ml_dtypes; run it with .deps/venv/bin/python")
