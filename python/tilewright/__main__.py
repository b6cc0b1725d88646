"""`python -m tilewright`: becomes the Python that was asked for, with `tilelang` resolving to this package."""

import os
import shutil
import sys

from . import _launcher, aliasing, device
from .bundles import Bundle
from .bundles.choosing import require_policy
from .errors import BundleError

USAGE = """\
Usage: python -m tilewright [OPTION...] SCRIPT [ARGUMENT...]
       python -m tilewright [OPTION...] -m MODULE [ARGUMENT...]
       python -m tilewright [OPTION...] -c CODE [ARGUMENT...]
       python -m tilewright [OPTION...] COMMAND [ARGUMENT...]     such as pytest or torchrun

Runs a TileLang program on Tilewright's compiler, with no edit. Its child processes do the same.

  --fallback      Give each kernel that Tilewright cannot compile to an installed upstream TileLang
  --gpu NAME      Compile for this card or target (h100, sm_80), and not for the GPU that is here
  --checks LEVEL  What a proven mistake in a kernel does: error (the default), warn, or off
  --bundle FILE   Take kernels from this file of `tl-analyze build --bundle`
  --missing WHAT  What a kernel that no bundle has does: compile, or error
  --version       Print the version
"""
VARIABLES = {
    "--gpu": "TILEWRIGHT_GPU",
    "--checks": "TILEWRIGHT_CHECKS",
    "--bundle": "TILEWRIGHT_BUNDLE",
    "--missing": "TILEWRIGHT_MISSING",
}


def read_options(words: list[str]) -> list[str]:
    """Sets the environment from them, and gives the words that are left."""
    while words and words[0].startswith("--"):
        option, equals, value = words.pop(0).partition("=")
        if option == "--":
            break
        if option == "--fallback" and not equals:
            os.environ["TILEWRIGHT_FALLBACK"] = "1"
            continue
        if option not in VARIABLES:
            raise ValueError(f"there is no option {option}{equals}{value}")
        if not equals and not words:
            raise ValueError(f"{option} needs a value")
        value = value if equals else words.pop(0)
        if option == "--gpu":
            device.find_card(value)
        elif option == "--bundle":
            value = os.pathsep.join(filter(None, [Bundle(value).path, os.environ.get(VARIABLES[option])]))
        elif option == "--missing":
            require_policy(option, value)
        elif value not in ("error", "warn", "off"):
            raise ValueError(f"--checks takes error, warn or off, not `{value}`")
        os.environ[VARIABLES[option]] = value
    return words


def command_for(words: list[str]) -> list[str]:
    if not words:
        raise ValueError("name a script, a module or a command to run")
    if sys.flags.ignore_environment or sys.flags.no_site:
        raise ValueError("it works through PYTHONPATH and the site module, so it cannot run under -E, -I or -S")
    first = words[0]
    if not first.startswith("-") and not first.endswith(".py") and not os.path.exists(first):
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)])
        if program := shutil.which(first, path=path):
            return [program, *words[1:]]
    own = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    flags = own[:-2] if own[-2:-1] == ["-m"] else []
    return [sys.executable, *flags, *words]


def main() -> int:
    words = sys.argv[1:]
    if words[:1] in (["-h"], ["--help"]):
        print(USAGE, end="")
        return 0
    if words[:1] == ["--version"]:
        print("tilewright", _launcher.version)
        return 0
    try:
        command = command_for(read_options(words))
    except (ValueError, NotImplementedError, BundleError) as error:
        print(f"tilewright: {error}\n\n{USAGE}", end="", file=sys.stderr)
        return 2
    aliasing.reach_children(os.environ)
    os.execv(command[0], command)


if __name__ == "__main__":
    sys.exit(main())
