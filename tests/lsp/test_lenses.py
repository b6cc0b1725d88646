"""Lenses, and the choices of values and target."""

import pytest
from lsp_client import span
from samples import DEF_LINE, MISSPELT, SCALE, STORE_LINE, TWO_KERNELS, WITHOUT_VALUES

CALLED = SCALE + "\n\ndef main():\n    scale(M=512)\n    scale(M=1024, rows=4)\n    scale(M=512)\n"
TUNED = SCALE.replace(
    "@tilelang.jit", '@tilelang.autotune(configs=[{"rows": r} for r in (2, 4, 16)])\n@tilelang.jit'
).replace("as T\n\n", "as T\n# <typecheck> M=64, rows=32\n")
LAUNCHING = ["Run", "Profile", "Compare", "Tune"]
NESTED = """\
import tilelang
import tilelang.language as T
import torch


def build(rows):
    @tilelang.jit
    def clear(X):
        M = T.const("M")
        X: T.Tensor((M,), T.float32)
        with T.Kernel(M // rows, threads=128) as block:
            for i in T.Parallel(rows):
                X[block * rows + i] = 0

    return clear


# <typecheck> M=64, rows=32
build(128)(torch.empty(256))
build(256)(torch.empty(1024))
"""


def lenses(client, uri):
    """But for those that launch."""
    commands = [lens["command"] for lens in client.ask("textDocument/codeLens", uri)]
    return [command for command in commands if command["title"] not in LAUNCHING]


def titles(client, uri):
    return [command["title"] for command in lenses(client, uri)]


def run(client, uri, name, **fields):
    return client.execute(name, {"textDocument": {"uri": uri}, **fields})


def options(client, uri, **fields):
    return client.ask("tilewright/options", uri, **fields)["options"]


def choose(client, uri, values, **fields):
    [option] = [option for option in options(client, uri, **fields) if option["values"] == values]
    assert run(client, uri, "chooseValues", option=option["id"], **fields)["result"] is None


def test_a_kernel_has_its_target_values_and_budget(launch, uri):
    client = launch()
    client.initialize(workspace={"codeLens": {"refreshSupport": True}})
    client.open(uri, CALLED)
    found = client.ask("textDocument/codeLens", uri)
    assert [lens["range"]["start"]["line"] for lens in found] == [DEF_LINE - 1] * 4 + [DEF_LINE - 2] * 4
    target, values, budget, lowering, *launching = [lens["command"]["title"] for lens in found]
    assert (target, lowering) == ("sm_90a (assumed)", "Show lowering")
    assert launching == LAUNCHING
    assert values == "M=512, N=128, rows=8, gain=0.5, dtype='float32' from line 19"
    assert budget.startswith("shared 4 KiB of 227 KiB, ")
    while "~" in titles(client, uri)[2]:
        client.answer("workspace/codeLens/refresh")
    client.request("workspace/executeCommand", found[2]["command"])
    shown = client.wait_for(lambda message: message.get("method") == "window/showMessage")
    assert "per thread (ptxas)" in shown["params"]["message"]


@pytest.mark.parametrize(
    ("text", "last"),
    [
        (WITHOUT_VALUES, "needs values"),
        (MISSPELT, "not compiled: it has an error"),
        (SCALE.replace("* gain", "* * gain"), "not compiled: it has an error"),
    ],
)
def test_a_kernel_that_does_not_compile_has_lenses_too(client, uri, text, last):
    client.open(uri, text)
    assert titles(client, uri)[0] == "sm_90a (assumed)"
    assert titles(client, uri)[-1] == last


def test_a_syntax_error_keeps_the_last_budget_and_other_files_have_none(client, uri):
    client.open(uri, SCALE)
    client.diagnostics(uri)
    client.change(uri, "\n" + SCALE.replace("* gain", "* (gain"))
    budget = client.ask("textDocument/codeLens", uri)[-1]
    assert budget["command"]["title"].endswith("(before the error)")
    assert budget["range"]["start"]["line"] == DEF_LINE
    client.change(uri, "print(1)\n")
    assert lenses(client, uri) == []


def test_a_plain_editor_is_asked_which_call(client, uri):
    client.open(uri, CALLED)
    client.request("workspace/executeCommand", lenses(client, uri)[1])
    assert client.pick("1024") == ["✓ Automatic", "M=512 (call, line 19)", "M=1024, rows=4 (call, line 20)"]
    assert titles(client, uri)[1].startswith("M=1024, rows=4, N=128")
    assert [option["chosen"] for option in options(client, uri)] == [False, True]
    client.request("workspace/executeCommand", lenses(client, uri)[1])
    client.pick("dismissed")
    assert titles(client, uri)[1].endswith("from line 20 (chosen)")
    client.request("workspace/executeCommand", lenses(client, uri)[-1])
    assert titles(client, uri)[1].endswith("from line 19")


def test_a_choice_survives_edits_and_gives_way_when_it_is_gone(client, uri):
    client.open(uri, CALLED)
    choose(client, uri, "M=1024, rows=4")
    client.change(uri, CALLED.replace("main():\n", "main():\n    scale(M=64)\n"))
    assert titles(client, uri)[1].endswith("from line 21 (chosen)")
    client.change(uri, CALLED.replace("1024", "2048"))
    assert titles(client, uri)[1].startswith("M=2048")
    client.change(uri, CALLED.replace("scale(M=1024, rows=4)", "pass"))
    [notice] = client.diagnostics(uri)
    assert "chosen for this kernel are gone" in notice["message"]
    assert titles(client, uri)[1].endswith("from line 19 (the chosen values are gone)")
    client.change(uri, CALLED + "def broken(:\n")
    assert titles(client, uri)[1].startswith("M=1024")


def test_each_row_of_a_test_and_each_case_is_an_option(client, tmp_path):
    (tmp_path / "test_ops.py").write_text(
        "import pytest\nfrom ops import scale\n\n"
        '@pytest.mark.parametrize("m", [8, 16, 24, 32, 40, 48])\ndef test_scale(m):\n    scale(m)\n'
    )
    case = '[[tool.tilewright.cases]]\nkernel = "{}"\ntarget = "{}"\nvalues = {{ M = {} }}\n'
    cases = [("scale", "sm_80", 80), ("other", "sm_80", 88), ("scale", "sm_89", 96)]
    (tmp_path / "pyproject.toml").write_text("".join(case.format(*each) for each in cases))
    uri = (tmp_path / "ops.py").as_uri()
    client.open(uri, SCALE + "# <typecheck> M=64, N=64\n# <typecheck> M=128\n# <typecheck> unrelated=1\n")
    assert [option["values"] for option in options(client, uri)] == [
        *("M=64, N=64", "M=128", "M=80, target=sm_80", "M=96, target=sm_89"),
        *(f"M={m}" for m in range(8, 56, 8)),
    ]
    choose(client, uri, "M=96, target=sm_89")
    target, values = titles(client, uri)[:2]
    assert target.startswith("sm_89")
    assert values.startswith("M=96, N=64")
    assert "pyproject.toml:12" in values
    choose(client, uri, "M=40")
    assert titles(client, uri)[1].startswith("M=40, N=128")
    assert "test_ops.py:6" in titles(client, uri)[1]
    choose(client, uri, "M=128")
    assert titles(client, uri)[1].startswith("M=128, N=128")


def test_a_chosen_config_wins_over_a_directive(client, uri):
    client.open(uri, TUNED)
    assert [option["values"] for option in options(client, uri)] == ["M=64, rows=32", "rows=2", "rows=4", "rows=16"]
    choose(client, uri, "rows=16")
    assert titles(client, uri)[1].startswith("rows=16, M=64")
    assert titles(client, uri)[2].startswith("shared 8 KiB")


def test_many_options_come_in_pages(client, uri):
    client.open(uri, TUNED.replace("(2, 4, 16)", "range(1, 41)"))
    client.request("workspace/executeCommand", lenses(client, uri)[1])
    assert client.pick("more")[-1] == "10 more..."
    client.pick("rows=40")
    assert titles(client, uri)[1].startswith("rows=40")


def test_a_call_of_a_nested_kernel_goes_with_that_of_its_builder(client, uri):
    client.open(uri, NESTED)
    calls = [option["values"] for option in options(client, uri) if option["source"] == "call"]
    assert calls == ["rows=128, X=float32[256]", "rows=256, X=float32[1024]"]
    choose(client, uri, calls[1])
    assert titles(client, uri)[1] == "rows=256, M=1024 from line 20 (chosen)"


def test_a_target_is_chosen_for_one_kernel_even_among_namesakes(client, uri):
    client.open(uri, TWO_KERNELS.replace("halve", "scale") + "# <typecheck> target=sm_89\n")
    client.request("workspace/executeCommand", lenses(client, uri)[4])
    client.pick("H200")
    assert titles(client, uri)[0:5:4] == ["sm_89 (from the directive)", "sm_90a on H200 (chosen)"]
    run(client, uri, "chooseTarget", kernel="scale", target="sm_80")
    assert titles(client, uri)[0] == "sm_80 (chosen)"
    assert "cp.async" in client.ask("tilewright/lowering", uri, kernel="scale", step="cuda")["text"]
    assert "sm_80 on A100" in run(client, uri, "chooseTarget", kernel="scale", target="sm_1")["error"]["message"]
    assert "scale, scale#2" in run(client, uri, "chooseTarget", target="sm_80")["error"]["message"]


def test_the_setting_gives_the_target_that_the_file_does_not(launch, uri):
    client = launch()
    client.initialize(settings={"target": "sm_80"})
    client.open(uri, SCALE)
    assert titles(client, uri)[0] == "sm_80 (from the setting)"
    client.notify("workspace/didChangeConfiguration", {"settings": {"tilewright": {"target": "l40s"}}})
    assert titles(client, uri)[0] == "sm_89 on L40S (from the setting)"
    client.change(uri, SCALE + "# <typecheck> target=sm_86\n")
    assert titles(client, uri)[0] == "sm_86 (from the directive)"


def test_an_answer_for_a_closed_document_is_dropped(client, uri):
    client.open(uri, SCALE)
    client.request("workspace/executeCommand", lenses(client, uri)[0])
    client.close_document(uri)
    client.pick("A100")
    client.open(uri, SCALE)
    assert titles(client, uri)[0] == "sm_90a (assumed)"


def test_values_that_fail_are_not_shown_with_the_budget_of_others(client, uri):
    client.open(uri, CALLED + "    scale(M=512, rows=0)\n")
    assert options(client, uri)[-1]["values"] == "M=512, rows=0"
    choose(client, uri, "M=512, rows=0")
    assert titles(client, uri)[1].startswith("M=512, rows=0")
    assert titles(client, uri)[2] == "not compiled: it has an error"


def test_a_label_starts_with_what_sets_its_option_apart(client, uri):
    client.open(uri, SCALE + "scale(64, rows=2)\nscale(64, rows=4)\n")
    assert options(client, uri)[1]["label"] == "rows=4, M=64 (call, line 17)"


def test_an_editor_without_lenses_has_their_commands_as_code_actions(client, uri):
    def commands(line, **context):
        at = span(line - 1, 0, line - 1, 0)
        return client.ask("textDocument/codeAction", uri, range=at, context={"diagnostics": [], **context})

    client.open(uri, SCALE)
    assert [each["command"] for each in commands(DEF_LINE)] == [
        lens["command"]["command"] for lens in client.ask("textDocument/codeLens", uri)
    ]
    [lowering] = commands(STORE_LINE)
    assert lowering["arguments"][0]["position"]["line"] == STORE_LINE - 1
    assert commands(STORE_LINE, triggerKind=2) == []
    assert commands(1) == []
