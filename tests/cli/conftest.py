import pytest


@pytest.fixture
def within(analyze, tmp_path):
    """within({name: text}) writes the files into an empty folder, and gives an `analyze` that runs there."""

    def prepare(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return lambda *args, **options: analyze(*args, cwd=tmp_path, **options)

    return prepare
