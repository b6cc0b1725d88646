"""`tl-analyze profile -- COMMAND`, on programs that tell a stand-in for CUPTI what they launch."""

import sys

import pytest
from recorded_programs import EAGER, IMPORTS

LAUNCH = """
import ctypes, os

fake = ctypes.CDLL(os.environ["TILEWRIGHT_TIMER_CUPTI"])
LAUNCHED, CAPTURED, REPLAYED = range(3)

def launch(name, microseconds, how=LAUNCHED):
    fake.fakeLaunch(name.encode(), 1000 * microseconds, how)
"""


@pytest.fixture
def rank(bare_project, bin_dir):
    folder = bin_dir.parent / "fake-activity"
    if not (folder / "lib/libcupti.so.13").exists():
        pytest.skip("the stand-in for CUPTI was not built")

    def run(program, *flags, python=(), expect=0):
        bare_project.write("app.py", LAUNCH, program)
        command = [sys.executable, *python, "app.py"]
        return bare_project("profile", *flags, "--", *command, env={"TILEWRIGHT_CUDA_DIR": str(folder)}, expect=expect)

    return run


def test_every_kernel_of_every_process_is_ranked(rank):
    program = """
        if os.fork() == 0:
            launch("small", 30)
            os._exit(0)
        os.wait()
        launch("small", 10)
        launch("_ZN2at6native6reduceILi4EEEvPf", 360)
        """
    ranking = rank(program, "--format", "json").json()["ranking"]
    assert [(k["name"], k["launches"], k["totalNanoseconds"], k["share"]) for k in ranking["kernels"]] == [
        ("void at::native::reduce<4>(float*)", 1, 360_000, 0.9),
        ("small", 2, 40_000, 0.1),
    ]
    assert (ranking["processes"], ranking["notes"]) == (2, [])
    text = rank(program).out
    assert "400.0 µs in 3 launches of 2 kernels" in text
    assert " 90.0%    360.0 µs         1    360.0 µs  reduce<4>\n" in text


def test_the_tail_is_summed(rank):
    text = rank("for n in range(5): launch(f'kernel{n}', n + 1)", "--top", "2").out
    assert " 40.0%      6.0 µs         3      2.0 µs  3 others" in text


def test_our_kernels_link_to_their_lines_in_graphs_too(project, rank):
    project.write("kernels.py", EAGER, EAGER.split("\n\n\n")[1].replace("def add", "def plus"))
    program = IMPORTS + (
        "import kernels\n"
        "ones = np.ones(32, np.float32)\n"
        "for function, name, how in [(kernels.add, 'one', LAUNCHED), (kernels.plus, 'two', CAPTURED)]:\n"
        "    tilelang.JITKernel._simulate = lambda *_: launch(name, 5, how)\n"
        "    function(ones, ones)\n"
        "launch('two', 7, REPLAYED)\n"
        "launch('one', 1)\n"
    )
    kernels = rank(program, "--format", "json", python=["-m", "tilewright"]).json()["ranking"]["kernels"]
    assert [(k["name"], k["source"] and (k["source"]["path"], k["source"]["line"])) for k in kernels] == [
        ("two", ("kernels.py", 17)),
        ("one", ("kernels.py", 6)),
        ("one", None),
    ]


def test_a_failed_command_is_still_ranked(rank):
    result = rank("launch('first', 1)\nraise SystemExit(4)", expect=1)
    assert "first" in result.out
    assert "the command exited with 4" in result.err
    assert "ended abruptly" in rank("launch('first', 1)\nos.kill(os.getpid(), 9)", expect=1).err


def test_what_keeps_it_from_timing_is_named(rank, bare_project, tmp_path):
    assert "did not start CUDA" in rank("", expect=3).err
    missing = bare_project("profile", "--", "true", env={"TILEWRIGHT_CUDA_DIR": str(tmp_path)}, expect=3)
    assert "CUPTI was not found" in missing.err
