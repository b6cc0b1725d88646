"""A profile on the author's lines. The figures are the invented ones of profiles.py, or the simulator's steps."""

import json
from pathlib import Path

import profiles
import pytest
from lsp_client import frame, position_of
from profiles import line_of
from samples import LAUNCH_LINE, MACROS, SCALE, USES_MACRO

CAPABILITIES = {
    "textDocument": {"hover": {"contentFormat": ["markdown"]}},
    "window": {"showDocument": {"support": True}},
    "workspace": {"codeLens": {"refreshSupport": True}, "inlayHint": {"refreshSupport": True}},
}


class Shown:
    """An example that is open, with its saved profile loaded."""

    def __init__(self, client, folder, name):
        self.client = client
        self.file = Path(profiles.write(folder, name))
        self.path = folder / f"{name}.py"
        self.uri = self.path.as_uri()
        self.text = self.path.read_text()
        client.initialize(**CAPABILITIES)
        client.open(self.uri, self.text)
        assert self.command("loadProfile", uri=self.file.as_uri())["result"] is None
        client.diagnostics(self.uri)

    def command(self, name, **fields):
        argument = {"textDocument": {"uri": self.uri}, **fields}
        return self.client.request(
            "workspace/executeCommand", {"command": f"tilewright.{name}", "arguments": [argument]}
        )

    def lens(self):
        return lens_of(self.client, self.uri)

    def shares(self):
        """By line, counted from 1."""
        hints = self.client.hints(self.uri)
        return {hint["position"]["line"] + 1: hint["label"] for hint in hints if "% w" in hint["label"]}

    def hover(self, marked):
        return self.client.ask("textDocument/hover", self.uri, position=position_of(self.text, marked))["contents"][
            "value"
        ]


def lens_of(client, uri):
    lenses = client.ask("textDocument/codeLens", uri)
    found = [lens for lens in lenses if lens["command"]["command"] == "tilewright.describeProfile"]
    return (found[0]["range"]["start"]["line"] + 1, found[0]["command"]["title"]) if found else None


@pytest.fixture
def gemm(launch, tmp_path):
    return Shown(launch(), tmp_path, "gemm")


def test_the_lens_says_what_was_measured_and_how(gemm):
    line, title = gemm.lens()
    assert line == line_of(gemm.text, "T.Kernel(")
    assert title.startswith("200.0 µs ±")
    for part in "687 TFLOP/s (86% of peak)", "Fake GPU at 1,500 MHz", "CUPTI", "L2 flushed":
        assert part in title
    for method in "workspace/codeLens/refresh", "workspace/inlayHint/refresh", "tilewright/profilesChanged":
        assert any(message.get("method") == method for message in gemm.client.log)


def test_hints_give_work_apart_from_waiting_ahead_of_the_compilers(gemm):
    line = line_of(gemm.text, "T.gemm(")
    figure, choice = [hint["label"] for hint in gemm.client.hints(gemm.uri) if hint["position"]["line"] + 1 == line]
    assert figure == "58.2% work, 11.8% waiting"
    assert "wgmma" in choice
    assert "4-way bank conflict" in gemm.shares()[line_of(gemm.text, "T.copy(total")]
    gemm.client.notify("workspace/didChangeConfiguration", {"settings": {"hints": {"profile": False}}})
    assert not gemm.shares()


def test_hover_gives_reasons_by_role_and_links_a_wait(gemm):
    text = gemm.hover("T.ge|mm(")
    copy = line_of(gemm.text, "T.copy(A[")
    assert "- consumer: 58.2% work, 11.8% waiting" in text
    assert "tensor cores busy 52.0%" in text
    assert f"[waits for the copy into a (line {copy})](<{gemm.uri}#L{copy}>)" in text
    assert text.index("Profile of") < text.index("wgmma")
    assert "1,048,576 wavefronts where 262,144 would do, measured" in gemm.hover("T.copy|(total")
    assert "Profile of" not in gemm.hover("T.alloc_sh|ared")


def test_a_macro_is_split_by_call(launch, tmp_path):
    attention = Shown(launch(), tmp_path, "flash_attention")
    call = line_of(attention.text, "mask(scores, first_query, step")
    assert attention.shares()[call].startswith("inside: ")
    assert f"consumer, from line {call}" in attention.hover("scores[i, j] |= T.if_then_else")


def test_edited_lines_lose_their_figures_and_moved_ones_keep_them(gemm):
    before = gemm.shares()
    edited = line_of(gemm.text, "T.gemm(")
    gemm.client.change(gemm.uri, "\n\n" + gemm.text)
    assert gemm.shares() == {line + 2: label for line, label in before.items()}
    assert gemm.lens()[1].startswith("200.0 µs")

    gemm.client.change(gemm.uri, gemm.text.replace("T.gemm(a, b, total)", "T.gemm(a, b, total, k_pack=1)"))
    assert gemm.shares() == {line: f"{label} (old)" for line, label in before.items() if line != edited}
    assert gemm.lens()[1].startswith("Profile of earlier text: 200.0 µs")

    gemm.client.change(gemm.uri, "\ufeff" + gemm.text.replace("\n", "\r\n"))
    assert gemm.shares() == before
    gemm.client.change(gemm.uri, SCALE)
    assert not gemm.shares()
    assert not gemm.lens()


def test_it_says_when_the_profile_is_of_other_values_or_another_target(gemm):
    gemm.command("chooseTarget", target="A100")
    assert gemm.lens()[1].startswith("Profile for sm_90a: 200.0 µs")
    gemm.command("resetChoices")
    gemm.client.change(gemm.uri, gemm.text.replace("M=4096", "M=512"))
    assert gemm.lens()[1].startswith("Profile with M=4096")
    [sentence] = gemm.client.ask("tilewright/profileView", gemm.uri)["differences"]
    assert sentence == "This was measured with M=4096, but the kernel now has M=512."


def test_an_editor_that_paints_gets_lines_in_place_of_hints(gemm):
    gemm.client.change(gemm.uri, "\n" + gemm.text)
    answer = gemm.client.ask("tilewright/profileLines", gemm.uri)
    hottest = max(answer["lines"], key=lambda line: line["heat"])
    assert (answer["version"], hottest["line"], hottest["heat"]) == (2, line_of(gemm.text, "T.gemm("), 1)
    assert not hottest["isOld"]
    assert not gemm.shares()


def test_a_profile_is_saved_as_measured_and_over_no_other(gemm, tmp_path):
    original = gemm.file.read_text()
    gemm.client.change(gemm.uri, gemm.text.replace("T.clear(total)", "T.fill(total, 0)"))
    assert gemm.command("saveProfile")["result"] == {"uri": (tmp_path / "gemm-2.tlprofile").as_uri()}
    assert gemm.file.read_text() == original
    assert "T.clear(total)" in (tmp_path / "gemm-2.tlprofile").read_text()
    assert "ends in .tlprofile" in gemm.command("saveProfile", uri=gemm.uri)["error"]["message"]

    before = gemm.shares()
    gemm.command("clearProfile")
    assert not gemm.shares()
    assert not gemm.lens()
    assert gemm.client.ask("tilewright/profileView", gemm.uri) is None
    assert "has no profile" in gemm.command("saveProfile")["error"]["message"]

    argument = {"command": "tilewright.loadProfile", "arguments": [{"textDocument": {"uri": gemm.uri}}]}
    loading = gemm.client.send_request("workspace/executeCommand", argument)
    asked = gemm.client.wait_for(lambda message: message.get("method") == "window/showMessageRequest")
    assert [each["title"] for each in asked["params"]["actions"]] == ["gemm-2.tlprofile", "gemm.tlprofile"]
    gemm.client.write(frame({"id": asked["id"], "result": {"title": "gemm-2.tlprofile"}}))
    gemm.client.response(loading)
    assert gemm.shares() == before


def test_a_plain_editor_gets_the_verdict_as_a_document(gemm):
    gemm.command("describeProfile")
    text = gemm.client.shown_document()
    assert "Bound by the tensor cores" in text
    assert "invented" in text
    assert f"{gemm.path}:{line_of(gemm.text, 'T.Pipelined(')}: Try four stages" in text
    at_def = {"start": position_of(gemm.text, "|def gemm"), "end": position_of(gemm.text, "|def gemm")}
    actions = gemm.client.ask("textDocument/codeAction", gemm.uri, range=at_def, context={"diagnostics": []})
    assert {"Profile `gemm`", "Save the profile", "Clear the profile"} <= {each["title"] for each in actions}


def test_a_file_is_read_without_its_source_or_trust(launch, tmp_path):
    file = Path(profiles.write(tmp_path, "gemm"))
    (tmp_path / "gemm.py").unlink()
    client = launch()
    client.initialize(settings={"trusted": False})
    answer = client.request("tilewright/readProfile", {"uri": file.as_uri()})["result"]
    assert answer["uris"] == {}
    assert answer["view"]["verdict"]["bound"] == "tensor-cores"
    assert any("T.gemm(" in line for line in answer["view"]["sources"][0]["lines"])

    file.write_text(json.dumps({**json.loads(file.read_text()), "version": 99}))
    assert "99" in client.request("tilewright/readProfile", {"uri": file.as_uri()})["error"]["message"]
    file.write_text("{")
    assert "gemm.tlprofile" in client.request("tilewright/readProfile", {"uri": file.as_uri()})["error"]["message"]


@pytest.mark.parametrize("is_untitled", [False, True])
def test_a_new_profile_lands_on_unsaved_text_and_leaves_no_file(launch, tmp_path, uri, is_untitled):
    (tmp_path / "tmp").mkdir()
    uri = "untitled:Untitled-1" if is_untitled else uri
    client = launch(env={"TMPDIR": str(tmp_path / "tmp")})
    client.initialize(settings={"launch": {"on": "sim"}})
    client.open(uri, SCALE)
    assert client.ask("tilewright/profile", uri)["problem"] is None
    line, title = lens_of(client, uri)
    assert line == LAUNCH_LINE
    assert title.endswith("steps of the simulator (not time)")
    assert title[0].isdigit()
    assert not list((tmp_path / "tmp").iterdir())


def test_an_imported_macro_has_its_figures_too(launch, tmp_path):
    (tmp_path / "macros.py").write_text(MACROS)
    uri, macros = (tmp_path / "k.py").as_uri(), (tmp_path / "macros.py").as_uri()
    client = launch()
    client.initialize()
    client.open(uri, USES_MACRO)
    client.ask("tilewright/profile", uri, on="sim", timeline=True)
    client.open(macros, "\n" + MACROS)
    assert [line["line"] for line in client.ask("tilewright/profileLines", macros)["lines"]] == [
        line_of(MACROS, "T.copy(")
    ]
