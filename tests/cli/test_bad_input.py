"""Bad input gives one clear message and the contract's exit code."""

import os
import signal
import subprocess

import pytest
from samples import SCALE, TWO_KERNELS

COMMANDS = ["check", "show", "ir"]


def only_message(done):
    [message] = done.err.splitlines()
    assert message.startswith("tl-analyze: error: ")
    return message


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("", "no command given"),
        ("chekc k.py", "'chekc' is not a command"),
        ("check", "PATH is required"),
        ("check k.py --fast", "--fast"),
        ("check k.py missing.py", "cannot read 'missing.py': No such file"),
        ("show missing.py", "cannot read 'missing.py': No such file"),
        ("show .", "is a folder"),
        ("show /dev/zero", "not a regular file"),
        ("check k.py --target sm_70", "choose from sm_80, sm_86"),
        ("check k.py --gpu V100", "choose from A100"),
        ("check k.py --gpu H100 --target sm_80", "H100 is sm_90a"),
        ("check k.py --format yaml", "not one of text, json"),
        ("check k.py --kernel scal", "no kernel is named 'scal'; choose from scale"),
        ("check k.py -D M", "NAME=VALUE"),
        ("check k.py -D M=", "NAME=VALUE"),
        ("check k.py -D M=1+", "M"),
        ("check k.py -D m=1", "no kernel takes a value named 'm'"),
        ("check k.py --schedule speed=11", "speed"),
        ("ir k.py --pass fast", "choose from import, "),
        ("ir k.py --pass ptx --diff", "--diff"),
        ("ir two.py", "choose one with --kernel: scale, halve"),
    ],
)
def test_bad_usage(within, arguments, says):
    done = within({"k.py": SCALE, "two.py": TWO_KERNELS})(*arguments.split(), expect=2)
    assert says in only_message(done)
    assert done.out == ""


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("text", ["", "print('hello')\n"])
def test_a_file_with_no_kernel_is_incomplete(within, command, text):
    assert "no kernel found in k.py" in only_message(within({"k.py": text})(command, "k.py", expect=3))


def test_a_folder_with_no_kernel_is_incomplete(within):
    done = within({"src/util.py": "x = 1\n"})("check", "src", "--format", "json", expect=3)
    assert "no kernel found in src" in only_message(done)
    assert done.json()["files"] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_half_typed_code_is_one_syntax_error(within, command):
    run = within({"k.py": SCALE.replace("0], tile)", "0], tile")})
    [file] = run(command, "k.py", "--format", "json", expect=1).json()["files"]
    assert [finding["code"] for finding in file["diagnostics"]] == ["syntax-error"]


def test_a_value_of_the_wrong_type_is_one_error(within):
    [file] = within({"k.py": SCALE})("check", "k.py", "-D", "rows='eight'", "--format", "json", expect=1).json()[
        "files"
    ]
    assert [finding["severity"] for finding in file["diagnostics"]] == ["error"]


@pytest.mark.parametrize("form", ["text", "json"])
def test_bytes_that_are_not_text_are_refused(within, form):
    name = os.fsdecode(b"\xff.py")
    done = within({name: b"import tilelang\n" + bytes(range(256))})("check", name, "--format", form, expect=1)
    assert "syntax-error" in done.out


def test_a_file_that_is_not_python_is_one_finding(analyze):
    [file] = analyze("check", "docs/cli.md", "--format", "json", expect=1).json()["files"]
    assert [finding["code"] for finding in file["diagnostics"]] == ["syntax-error"]


def test_ptx_without_nvrtc_is_incomplete(within, tmp_path):
    done = within({"k.py": SCALE})("ir", "k.py", "--pass", "ptx", env={"TILEWRIGHT_CUDA_DIR": str(tmp_path)}, expect=3)
    assert "NVRTC" in only_message(done)


def test_output_that_cannot_be_written_is_reported(bin_dir, root, tool_env):
    with open("/dev/full", "w") as full:
        command = [bin_dir / "tl-analyze", "show", root / "examples/softmax.py", "--no-ptxas"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, env=tool_env)
    assert done.returncode == 2
    assert "cannot write" in done.stderr


def test_a_crash_is_our_fault(bin_dir, root, tool_env):
    # The output overfills the pipe, so the process is still there for the signal.
    command = [bin_dir / "tl-analyze", "ir", root / "examples/flash_attention.py"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=tool_env, pipesize=4096
    ) as child:
        child.stdout.read(1)
        child.send_signal(signal.SIGSEGV)
        _, errors = child.communicate()
    assert child.returncode == 101
    assert b"bug in Tilewright" in errors


def test_help_and_version(analyze):
    assert analyze("--version").out.startswith("tl-analyze 0.")
    listed = analyze("--help").out
    for command in [*COMMANDS, "run", "build", "profile"]:
        assert f"\n  {command} " in listed
        assert "--target" in analyze(command, "--help").out
