"""Completion, signature help and the pages of TileLang's names. `§` marks the cursor."""

import re

import pytest
from lsp_client import apply_edits, position_of

IMPORTS = "import tilelang\nimport tilelang.language as T\nimport torch\n"
KERNEL = (
    IMPORTS
    + '''

@T.macro
def blend(src, dst, größe=2, *, bias: float = 0.0):
    """Mixes <b>two</b> tiles."""
    hidden = T.alloc_local((4,), "float32")
    T.copy(src, dst)


# <typecheck> M=256
@tilelang.jit
def scale(A, block=64, dtype=T.float16):
    M = T.const("M")
    A: T.Tensor((M, block), dtype)
    B = T.empty((M, block), dtype)
    with T.Kernel(1) as other:
        gone = T.alloc_shared((8,), dtype)
    with T.Kernel(M // block) as bx:
        tile = T.alloc_shared((block, block), dtype)
        T.copy(A[bx * block, 0], tile)
        HERE
        late = T.alloc_fragment((block, block), dtype)
        T.copy(tile, B[bx * block, 0])
    return B
'''
)
RICH = {
    "completion": {"completionItem": {"snippetSupport": True, "documentationFormat": ["markdown"]}},
    "signatureHelp": {
        "signatureInformation": {
            "documentationFormat": ["markdown"],
            "parameterInformation": {"labelOffsetSupport": True},
        }
    },
}


@pytest.fixture
def rich(launch):
    started = launch()
    started.initialize(textDocument=RICH)
    return started


def in_kernel(line):
    return KERNEL.replace("HERE", line)


def ask_at(client, uri, method, marked, **params):
    text = marked.replace("§", "")
    client.open(uri, text)
    return client.ask(f"textDocument/{method}", uri, position=position_of(text, marked.replace("§", "|")), **params)


def complete(client, uri, marked, **params):
    items = ask_at(client, uri, "completion", marked, **params)
    return {item["label"]: item for item in sorted(items, key=lambda item: item["sortText"])}


def page_of(client, item):
    return client.request("completionItem/resolve", item)["result"]["documentation"]["value"]


@pytest.mark.parametrize(
    ("table", "owner"),
    [
        ("upstreamLanguageNames", "T"),
        ("upstreamPackageNames", "tilelang"),
        ("upstreamPassConfigs", "tilelang.PassConfigKey"),
    ],
)
def test_every_name_has_one_page_and_no_other_has(rich, uri, root, table, owner):
    header = (root / "compiler/language/UpstreamNames.h").read_text()
    listed = header.partition(f"{table}[] = {{")[2].partition("};")[0]
    names = re.findall(r'\{"(\w+)"' if table == "upstreamPassConfigs" else r'"(\w+)"', listed)
    items = ask_at(rich, uri, "completion", f"{IMPORTS}{owner}.§")
    assert sorted(item["label"] for item in items if not re.fullmatch(r"b?float\d+x2", item["label"])) == sorted(names)
    for item in items:
        assert page_of(rich, item).partition("```\n\n")[2].strip(), item["label"]


def test_the_pages_describe_only_parameters_that_exist(analyze, root):
    for page in (root / "docs/api").glob("*.md"):
        for section in page.read_text().split("\n## ")[1:]:
            heads = re.findall(r"^- (`.*?`): (?!Ignored)", section, re.MULTILINE)
            if not heads:
                continue
            cells = [section.partition("\n")[0], *re.findall(r"^\| (`.*?`) \|", section, re.MULTILINE)]
            names = re.findall(r"`(.+?)`", " ".join(cells))
            signatures = " ".join(analyze("explain", name).out.splitlines()[1] for name in names)
            for parameter in re.findall(r"(?:^|, )`(\w+)", ", ".join(heads)):
                assert re.search(rf"[ (*]{parameter}\b", signatures), (names, parameter)


def test_explain_prints_a_name(analyze):
    assert "T.reduce_sum(buffer, out, dim=-1, clear=True" in analyze("explain", "T.reduce_sum").out
    assert "A vector of 8 `T.int32`" in analyze("explain", "T.int32x8").out
    assert "TL_DISABLE_WGMMA" in analyze("explain", "tl.disable_wgmma").out
    assert "T.copy" in analyze("explain", "T.cpy", expect=2).err
    assert "did you mean `T.copy`?" in analyze("explain", "copy", expect=2).err
    names = analyze("explain", "names").out.splitlines()
    assert "T.tvm_mfma  not supported" in names
    assert any(line.startswith("T.copy(src, dst, ") and line.endswith(")") for line in names)


def test_common_names_come_first_and_unsupported_ones_say_so(rich, uri):
    items = complete(rich, uri, in_kernel("T.§"))
    assert next(iter(items)) == "copy"
    assert items["copy"]["detail"].startswith("T.copy(src, dst, ")
    assert "does not support" not in page_of(rich, items["copy"]) + page_of(rich, items["Ref"])
    for name in ("tvm_mfma", "float8_e4m3fnuz"):
        assert "does not support" in page_of(rich, items[name])
        assert items[name]["sortText"] > items["ptx_mma"]["sortText"]


@pytest.mark.parametrize(
    "text",
    [
        "import tilelang.language as L\nL.ge§",
        "from tilelang import language\nlanguage.§",
        "from tilelang import (\n    jit,\n    language as L,\n)\nx = (L.§\n",
        "import tilelang as tl\ntl.language.§",
        "import tilelang\nL = tilelang.language\nL.§",
        "try:\n    import tilelang.language as T\nexcept ImportError:\n    T = None\nT.§",
        "\ufeffimport tilelang.language as T\r\nbroken = (\r\ndef f():\r\n\tx = '😀' + \\\r\n  T.§\r\n",
    ],
)
def test_any_alias(client, uri, text):
    assert "gemm" in complete(client, uri, text)


@pytest.mark.parametrize(
    ("line", "first", "absent"),
    [
        ("T.gemm(a, b, c, policy=T.GemmWarpPolicy.§", "Square", "copy"),
        ("T.gemm(a, b, c, policy=§)", "T.GemmWarpPolicy.Square", "policy="),
        ("T.gemm(a, b, c, transpose_A=True, §", "transpose_B=", "transpose_A="),
        ("T.gemm(a, b, c, transpose_B=True,\n               §, transpose_A=True)", "policy=", "transpose_A="),
        ("T.gemm(a, b, c, transpose_B=True, tr§", "transpose_A=", "k_pack="),
        ("blend(tile, dst=B, §", "größe=", "src="),
        ("x = T.alloc_shared((4, 4), §", "T.float32", "shape="),
        ("x = T.alloc_shared((4, 4), T.§", "float32", "T.float32"),
        ('x = T.alloc_shared((4, 4), "fl§', "float32", "float6_e2m3fn"),
        ("x: T.Tensor[[4, 4], '§']", "float32", "T.float32"),
        ('accum_dtype = "§"', "float32", "tile"),
        ('T.atomic_add(B[0, 0], 1, memory_order="§")', "relaxed", "float32"),
        ("T.use_swizzle(8, order=§", '"row"', "row"),
        ('T.annotate_pass_configs({"§', "tl.enable_fast_math", "float32"),
        ("T.copy(§", "tile", "gone"),
    ],
)
def test_what_fits_comes_first(client, uri, line, first, absent):
    items = complete(client, uri, in_kernel(line))
    assert next(iter(items)) == first
    assert absent not in items


@pytest.mark.parametrize(
    "line",
    [
        "# T.§",
        "T.copy(A, tile)  # see §",
        'print("T.§")',
        '"""\n        T.§\n        """',
        "torch.§",
        "A.T.§",
        "f().T.§",
        "x = 1.§",
        'torch.empty(4, dtype="§")',
        'T.print(tile, msg="§")',
        "T = 4\n        T.§",
        "from tilelang.§",
    ],
)
def test_nothing_is_offered_elsewhere(client, uri, line):
    assert complete(client, uri, in_kernel(line)) == {}


def test_other_files_and_typed_signs_get_nothing(client, uri):
    assert complete(client, uri, "import numpy as T\nT.§") == {}
    assert complete(client, uri, in_kernel("x = A[§"), context={"triggerKind": 2, "triggerCharacter": "["}) == {}


@pytest.mark.parametrize(
    ("typed", "label", "result"),
    [
        ('{"tl.disable_wgmma": True, "tl.en§": 1}', "tl.enable_fast_math", '"tl.enable_fast_math": 1'),
        ("{til§", "tilelang.PassConfigKey.TL_DISABLE_WGMMA", "{tilelang.PassConfigKey.TL_DISABLE_WGMMA)"),
    ],
)
def test_pass_configs(client, uri, typed, label, result):
    text = f'{IMPORTS}@tilelang.jit(target="😀", pass_configs={typed})\ndef f(): pass\n'
    assert result in apply_edits(text.replace("§", ""), [complete(client, uri, text)[label]["textEdit"]])


def test_buffers_in_scope_keep_their_compiled_types_while_the_line_is_broken(client, uri):
    client.open(uri, in_kernel("pass"))
    client.hints(uri)
    text = in_kernel("T.copy(")
    client.change(uri, text)
    items = client.ask("textDocument/completion", uri, position=position_of(text, "T.copy(|\n"))
    details = {item["label"]: item["detail"] for item in items if not item["label"].endswith("=")}
    assert details == {
        "tile": "shared, (64, 64) float16",
        "B": "global, (M, block), dtype",
        "A": "global, (M, block), dtype",
        "blend": "macro blend(src, dst, größe=2, *, bias: float = 0.0)",
    }


def test_codes_to_ignore(client, uri):
    text = in_kernel("T.copy(A, nowhere)  # tl: ignore[dead-store, un")
    client.open(uri, text)
    client.hints(uri)
    items = client.ask("textDocument/completion", uri, position=position_of(text, "dead-store, un|"))
    assert "[dead-store, undefined-name\n" in apply_edits(text, [items[0]["textEdit"]])
    assert not {"dead-store", "internal-error"} & {item["label"] for item in items}


@pytest.mark.parametrize(
    ("typed", "labels"),
    [
        ("§", ["block=", "dtype=", "M=", "target=", "kernel="]),
        ("M=256, b§, target=sm_80", ["block=", "dtype=", "kernel="]),
        ("M=§", []),
    ],
)
def test_keys_of_a_directive(client, uri, typed, labels):
    assert list(complete(client, uri, in_kernel("T.copy(").replace("M=256", typed))) == labels


def test_values_of_a_directive(client, uri):
    assert "sm_80" in complete(client, uri, in_kernel("pass").replace("M=256", "target=sm§"))
    assert "T.bfloat16" in complete(client, uri, in_kernel("pass").replace("M=256", "dtype=T.§"))


BODY = IMPORTS + "@tilelang.jit\ndef f(A: T.Tensor((4,), T.float32)):\n"


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (IMPORTS + "§", ["kernel-eager", "kernel-factory", "kernel-gemm", "macro"]),
        ("import tilelang.language as L\nker§", ["kernel-eager", "kernel-factory", "kernel-gemm", "macro"]),
        (BODY + "    §\n    with T.Kernel(1):\n        T.clear(A)\n", ["macro", "with-kernel"]),
        (BODY + "    with T.Kernel(1):\n        T.clear(A)\n        for§\n", ["for-pipelined", "for-parallel"]),
    ],
)
def test_snippets_check_clean_with_their_defaults(client, rich, uri, text, labels):
    plain = {label: item for label, item in complete(client, uri, text).items() if item["kind"] == 15}
    assert list(plain) == labels
    with_fields = complete(rich, uri, text)
    for label, item in plain.items():
        defaults = re.sub(r"\$\{\d+:([^}]*)\}", r"\1", with_fields[label]["textEdit"]["newText"])
        assert (item["insertTextFormat"], with_fields[label]["insertTextFormat"]) == (1, 2)
        assert item["textEdit"]["newText"].split() == defaults.split()
        result = apply_edits(text.replace("§", "") + "\n", [item["textEdit"]])
        client.change(uri, result)
        kernels = [hint for hint in client.hints(uri) if "sm_90a" in hint["label"]]
        assert len(kernels) == result.count(".jit")
        assert client.diagnostics(uri) == [], result


def active_parameter(answer):
    [signature] = answer["signatures"]
    if answer["activeParameter"] == len(signature["parameters"]):
        return None
    begin, end = signature["parameters"][answer["activeParameter"]]["label"]
    return signature["label"].encode("utf-16-le")[2 * begin : 2 * end].decode("utf-16-le")


@pytest.mark.parametrize(
    ("line", "callee", "parameter"),
    [
        ("T.copy(§", "T.copy", "src"),
        ("T.copy(A[0, §", "T.copy", "src"),
        ('T.copy(A[f(1, 2), ",)"], §)', "T.copy", "dst"),
        ("T.copy(\n            A,  # a, b\n            §", "T.copy", "dst"),
        ("T.copy(\nA,\n§\n)", "T.copy", "dst"),
        ("T.copy(A[T.min(1, §", "T.min", "b"),
        ("T.copy(A[T.min(1, 2), 0], §", "T.copy", "dst"),
        ("T.gemm(a, b, c, clear_accum=k == §", "T.gemm", "clear_accum=False"),
        ("T.gemm(a, b, c, pol§icy=p)", "T.gemm", "policy=Square"),
        ("T.gemm(a, b, c, policy=p, §", "T.gemm", None),
        ("with T.Kernel(1, 2, 3§):", "T.Kernel", "*blocks"),
        ("with T.Kernel(1, 2, threads=§", "T.Kernel", "threads=128"),
        ("T.Layout((4, 4), lambda i, j§", "T.Layout", "forward_fn"),
        ("x: T.Tensor[(4, 4), §", "T.Tensor", 'dtype="float32"'),
        ("blend(tile, B, bias=§", "blend", "bias: float = 0.0"),
        ("tilelang.autotune(configs=c, rep=§", "tilelang.autotune", "rep=100"),
    ],
)
def test_signature_help(rich, uri, line, callee, parameter):
    answer = ask_at(rich, uri, "signatureHelp", in_kernel(line))
    assert answer["signatures"][0]["label"].startswith(callee + "(")
    assert active_parameter(answer) == parameter


@pytest.mark.parametrize(
    "line",
    ["T.copy(A, tile)§", "T.copy(max(§", "torch.empty(§", "# T.copy(§", "T.copy(A,\n        x = §", "def blend(§"],
)
def test_no_signature_help_elsewhere(rich, uri, line):
    assert ask_at(rich, uri, "signatureHelp", in_kernel(line)) is None


def test_signature_labels_follow_the_editor(launch, client, uri):
    text = in_kernel("blend(tile, B, bias=§")
    [plain] = ask_at(client, uri, "signatureHelp", text)["signatures"]
    assert (plain["parameters"][2]["label"], plain["documentation"]) == ("größe=2", "Mixes <b>two</b> tiles.")
    in_bytes = launch()
    in_bytes.initialize(textDocument=RICH, general={"positionEncodings": ["utf-8"]})
    [signature] = ask_at(in_bytes, uri, "signatureHelp", text)["signatures"]
    assert signature["label"].encode()[slice(*signature["parameters"][2]["label"])].decode() == "größe=2"
    assert signature["documentation"]["value"] == "```text\nMixes <b>two</b> tiles.\n```"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (in_kernel("T.ge§mm(a,"), "C += A @ B"),
        (in_kernel("T.reduce_sum(a, b, d§im=1"), "The axis to reduce."),
        (in_kernel("x = T.float16§x4"), "A vector of 4"),
        ("from tilelang.language import copy as move\nmo§ve(", "T.copy(src, dst"),
        ("from tilelang.autotuner import *\n@auto§tune(", "keeps the fastest"),
        (IMPORTS + 'configs = {"tl.disable_§wgmma": True', "TL_DISABLE_WGMMA"),
    ],
)
def test_hover_shows_the_pages(client, uri, text, expected):
    assert expected in ask_at(client, uri, "hover", text)["contents"]["value"]
