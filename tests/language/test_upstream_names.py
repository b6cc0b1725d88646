"""Our list of TileLang's names against an installed TileLang. TILELANG_PYTHON names a Python that has one."""

import json
import os
import subprocess

import pytest

LIST_NAMES = """
import json, tilelang, tilelang.language as T
names = [f"T.{name}" for name in dir(T)] + [f"tilelang.{name}" for name in dir(tilelang) if name[0] != "_"]
names += [f"tilelang.PassConfigKey.{name}" for name in tilelang.PassConfigKey.__members__]
print(json.dumps([name for name in names if not name.endswith("__")]))
"""


@pytest.mark.skipif("TILELANG_PYTHON" not in os.environ, reason="TILELANG_PYTHON does not name a Python with TileLang")
def test_no_name_of_tilelang_is_an_unknown_api(analyze, tmp_path):
    listing = subprocess.run(
        [os.environ["TILELANG_PYTHON"], "-c", LIST_NAMES], capture_output=True, text=True, check=True
    )
    names = json.loads(listing.stdout.splitlines()[-1])
    body = "".join(f"    _ = {name}\n" for name in [*names, "T.no_such_name"])
    path = tmp_path / "names.py"
    path.write_text(f"import tilelang\nimport tilelang.language as T\n@T.prim_func\ndef main():\n{body}")
    diagnostics = analyze("check", path, "--format", "json", expect=1).json()["files"][0]["diagnostics"]
    assert [finding["message"] for finding in diagnostics] == ["TileLang has no `T.no_such_name`"]
