from pathlib import Path

import pytest

if not (Path(__file__).parents[2] / "python/tilewright/_native.abi3.so").exists():
    pytest.skip("the Python package is not built: it needs Python's headers, and no sanitizer", allow_module_level=True)
