"""A record supplies what was passed and what cannot be evaluated. Every other edit still counts."""

import pytest
from recorded_programs import CALLS_GATHER, EAGER, FILL_BODY, GATHER, IMPORTS


@pytest.fixture
def gather(project):
    project.write("kernels.py", GATHER)
    project.write("app.py", CALLS_GATHER)
    project.record("app.py", "[8, [4, 0, 3]]")
    return project


def notices(project, *paths):
    files = project("check", *paths, "--no-ptxas", "--format", "json").json()["files"]
    found = [each for file in files for each in file["diagnostics"] if each["code"] == "overridden-default"]
    return [(each["path"].rpartition("/")[2], each["message"]) for each in found]


def test_each_value_says_where_it_came_from(gather):
    assert gather.values("kernels.py") == {
        "width": (8, "record"),
        "gain": (2.0, "call"),
        "has_bias": (False, "default"),
        "rows_per_block": (2, "record"),
    }


def test_constants_defaults_and_written_arguments_follow_edits(gather):
    gather.edit("kernels.py", "THREADS = 32", "\n\nTHREADS = 64")
    gather.edit("kernels.py", "has_bias=False", "has_bias=True")
    gather.edit("app.py", "gain=2.0", "gain=GAIN * 2")
    gather.edit("app.py", "def lookup", "GAIN = 1.5\n\n\ndef lookup")
    [kernel] = gather.check("kernels.py")["kernels"]
    assert kernel["launches"][0]["threads"] == 64
    assert (kernel["values"]["has_bias"], kernel["values"]["gain"]) == (True, 3.0)
    assert notices(gather, "kernels.py") == []
    gather.edit("app.py", ", rows_per_block=rows_per_block", "")
    assert gather.values("kernels.py")["rows_per_block"] == (1, "default")


def test_a_name_that_is_assigned_twice_is_not_written_out(gather):
    gather.edit(
        "app.py", "    kernel = gather(width, gain=2.0", "    g = 9.0\n    g /= 4.5\n    kernel = gather(width, gain=g"
    )
    assert gather.values("kernels.py")["gain"] == (2.0, "record")


def test_an_edited_default_that_the_record_overrides_says_so(gather):
    gather.edit("kernels.py", "rows_per_block=1", "rows_per_block=4")
    [(path, message)] = notices(gather, "kernels.py")
    assert path == "kernels.py"
    assert "the recorded call passes rows_per_block=2, which wins: pass `-D rows_per_block=4`" in message
    assert notices(gather, "kernels.py", "-D", "rows_per_block=4") == []
    gather.record("app.py", "[8, [4, 0, 3]]")
    assert notices(gather, "kernels.py") == []


def test_so_does_an_edited_default_of_the_wrapper(gather):
    gather.edit("app.py", "rows_per_block=2", "rows_per_block=4")
    [(path, message)] = notices(gather, "kernels.py")
    assert path == "app.py"
    assert "recorded with rows_per_block=2" in message


def test_the_environment_and_unknown_libraries_come_from_the_record(project):
    project.write(
        "fill.py",
        IMPORTS
        + "import zlib\n\nBASE = int(os.environ.get('BASE', 1))\nSIZE = BASE * 2\nTOKEN = os.environ['TOKEN']\n",
        "@tilelang.jit(out_idx=[0])\ndef fill():\n    size, value = SIZE, zlib.adler32(b'a') % 100\n" + FILL_BODY,
        "print(fill()().tolist())",
    )
    assert project.record("fill.py", env={"BASE": "2", "TOKEN": "hush"}).out == "[26, 26, 26, 26]\n"
    assert "hush" not in project.records_path.read_text()
    project.edit("fill.py", "BASE * 2", "BASE * 3")
    [output] = project("run", "fill.py", "--format", "json").json()["outputs"]
    assert output["shape"] == [6]
    assert "= 26" in project("ir", "fill.py", "--pass", "cuda").out


def test_objects_keep_their_fields_and_take_their_methods_from_the_source(project):
    project.write(
        "config.py",
        """
        import dataclasses, enum

        class Mode(enum.Enum):
            SMALL = 1
            LARGE = 2

        @dataclasses.dataclass(frozen=True)
        class Config:
            tile: tuple
            mode: Mode

            @property
            def size(self):
                return self.tile[0] * self.mode.value

        def double(number):
            return 2 * number
        """,
    )
    project.write(
        "fill.py",
        IMPORTS
        + "@tilelang.jit(out_idx=[0])\ndef fill(config, scale):\n    size, value = scale(config.size), 1\n"
        + FILL_BODY,
    )
    project.write("app.py", "import sys, config, fill", "fill.fill(*eval(sys.argv[1], vars(config)))()")
    project.record("app.py", "Config((3, 1), Mode.LARGE), double")
    project.edit("config.py", "* self.mode.value", "* self.mode.value + 1")
    assert project("run", "fill.py", "--format", "json").json()["outputs"][0]["shape"] == [14]


def test_a_plain_factory_keeps_its_arguments_and_options(project):
    project.write("fill.py", IMPORTS + "def fill(size, value=5):\n    size = size * 2\n" + FILL_BODY)
    project.write("app.py", IMPORTS, "import fill", "eval(sys.argv[1])()")
    project.record("app.py", "tilelang.compile(fill.fill(3), out_idx=[0])")
    assert project.records()[0]["kernel"] == "fill.main"
    assert project.values("fill.py") == {"value": (5, "default")}
    assert project("run", "fill.py", "--format", "json").json()["outputs"][0]["shape"] == [6]


def test_only_the_outermost_arguments_of_a_nested_kernel_are_taken(project):
    inner = "".join(
        "    " + line + "\n" for line in ("@tilelang.jit(out_idx=[0])\ndef fill(value):\n" + FILL_BODY).splitlines()
    )
    project.write(
        "fill.py", IMPORTS + "def build(size):\n" + inner + "    return fill(size + 1)\n", "build(len(sys.argv))()"
    )
    project.record("fill.py", "a", "b")
    assert project.records()[0]["kernel"] == "build.fill"
    project.edit("fill.py", "size + 1", "size + 10")
    assert project.values("fill.py") == {"size": (3, "record"), "value": (13, "call")}


def test_a_lambda_is_found_in_the_source_and_never_stored(project):
    project.write(
        "fill.py",
        IMPORTS + "@tilelang.jit(out_idx=[0])\ndef fill(size, make):\n    value = make(size)\n" + FILL_BODY,
        "fill(4, lambda n: n + 38)()",
    )
    project.record("fill.py")
    assert project.records()[0]["calls"][0]["arguments"]["make"] == {"unknown": "function"}
    assert "= 42" in project("ir", "fill.py", "--pass", "cuda").out


def test_two_kernels_of_one_name_keep_their_own_records(project):
    second = EAGER.split("\n\n\n")[1]
    call = "add(*[np.ones(int(sys.argv[{}]), np.float32)] * 2)\n"
    project.write("two.py", IMPORTS, second, call.format(1), second, call.format(2))
    project.record("two.py", "32", "64")
    assert [kernel["values"]["N"] for kernel in project.check("two.py")["kernels"]] == [32, 64]
