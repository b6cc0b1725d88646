import pytest

from tests.gpu.conftest import ask_runner, device, fake_gpu, hopper  # noqa: F401

KERNELS = {
    "accumulate": ["tests/export/programs.py", "--kernel", "accumulate"],
    "größe": ["tests/export/programs.py", "--kernel", "größe"],
    "gemm": ["examples/gemm.py", "-D", "M=256", "-D", "N=512", "-D", "K=128", "--targets", "sm_80,sm_90a"],
    "rms_norm": ["examples/rms_norm.py"],
}


@pytest.fixture(scope="session")
def exported(analyze, tmp_path_factory):
    """The folder that holds the exports of all KERNELS."""
    folder = tmp_path_factory.mktemp("exported")
    for selection in KERNELS.values():
        analyze("build", *selection, "-o", folder)
    return folder
