"""What each shell offers once it has read `tl-analyze completion`."""

import re
import shlex
import shutil
import subprocess

import pytest

# Bash and zsh complete only at a prompt, so zsh's own terminal module types the line into one.
AT_A_PROMPT = r"""
zmodload zsh/zpty
zpty shell $1
zpty -w shell "$2; source ./script; echo READ''Y"
zpty -r shell text '*READY*'
zpty -wn shell $3$'\C-g\C-a'"echo DON''E; exit # "$'\n'
zpty -r shell text '*DONE*'
print -r -- $text
"""
# Each lists the candidates on Ctrl-G, which the terminal leaves alone even before the prompt is up.
PROMPTS = {
    "bash": ("bash --norc", r"""bind 'set page-completions off'; bind '"\C-g": possible-completions'"""),
    "zsh": (
        "zsh -f",
        "autoload compinit; compinit -u -D; LISTMAX=999; list() { zle list-choices; zle -R }; zle -N list; "
        "bindkey -e '^G' list; bindkey -e",
    ),
}


@pytest.fixture(params=["bash", "zsh", "fish"])
def offered(request, analyze, tmp_path):
    shell = request.param
    for needed in {shell, "fish" if shell == "fish" else "zsh"}:
        if not shutil.which(needed):
            pytest.skip(f"it needs {needed}, which ./dev extras installs")
    (tmp_path / "script").write_text(analyze("completion", shell).out)
    (tmp_path / "kernel.py").touch()
    (tmp_path / "kept").mkdir()

    def words(line):
        line = "tl-analyze " + line
        if shell == "fish":
            command = ["fish", "--no-config", "-c", f"source ./script; complete -C {shlex.quote(line)}"]
        else:
            command = ["zsh", "-fc", AT_A_PROMPT, "zsh", *PROMPTS[shell], line]
        env = {"PATH": str(shutil.which(shell).rpartition("/")[0]) + ":/usr/bin:/bin", "HOME": str(tmp_path)}
        done = subprocess.run(command, cwd=tmp_path, env=env | {"TERM": "vt100"}, capture_output=True, timeout=60)
        assert done.stderr == b""
        return set(re.split(r"[\s\0/=]+|\x1b\[[\d;?]*\w", done.stdout.decode()))

    return words


def test_commands_options_and_values_are_offered(offered, analyze):
    commands = re.findall(r"^  ([a-z]+)  ", analyze("--help").out, re.M)
    assert len(commands) > 15
    assert offered("") >= set(commands)
    assert offered("profile k.py --t") >= {"--target", "--timeline", "--time-limit", "--top"}
    assert "--timeline" not in offered("check --t")
    assert offered("check --target sm_") >= {"sm_80", "sm_90a"}
    assert offered("run k.py --on=") >= {"tile", "sim", "gpu"}
    assert offered("ir k.py --pass ") >= {"cuda", "sass"}
    assert offered("explain ") >= {"data-race", "all"}


def test_files_and_folders_are_offered_only_where_they_belong(offered):
    assert offered("show ke") >= {"kernel.py", "kept"}
    assert offered("build k.py -o ke") & {"kernel.py", "kept"} == {"kept"}
    assert not offered("show k.py --kernel ke") & {"kernel.py", "kept"}


def test_another_shell_is_bad_usage(analyze):
    assert "choose from bash, zsh, fish" in analyze("completion", "csh", expect=2).err
