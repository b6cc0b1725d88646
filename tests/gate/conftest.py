import pytest


@pytest.fixture
def project(analyze, tmp_path):
    """project({name: text}) writes the files, and gives an `analyze` that runs there with a cache of its own."""
    folder = tmp_path / "project"
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "GITHUB_WORKSPACE": ""}

    def prepare(files=None):
        for name, text in (files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8", newline="")
        return lambda *args, **more: analyze(*args, **{"cwd": folder, **more, "env": {**env, **more.get("env", {})}})

    folder.mkdir()
    prepare.folder = folder
    prepare.cache = tmp_path / "cache/tilewright/checks"
    return prepare
