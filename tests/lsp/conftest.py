import pytest
from lsp_client import Client


@pytest.fixture
def launch(bin_dir, tool_env):
    """launch(*flags) starts a tl-lsp that is not yet initialized."""
    clients = []

    def start(*flags, env=None):
        clients.append(Client([bin_dir / "tl-lsp", *flags], {**tool_env, **(env or {})}))
        return clients[-1]

    yield start
    for each in clients:
        each.close()


@pytest.fixture
def client(launch):
    started = launch()
    started.initialize(workspace={"inlayHint": {"refreshSupport": True}})
    return started


@pytest.fixture
def uri(tmp_path):
    """Of a file that was never saved."""
    return (tmp_path / "my kernels" / "é.py").as_uri()
