"""No pass moves an access past one to another tensor, if the author has said that tensors may overlap."""

import pytest

PROGRAMS = "tests/kernels/programs/overlapping.py"


@pytest.mark.parametrize("overlap", [False, True])
def test_sums_are_left_to_tma_only_if_no_load_can_see_them(notes, overlap):
    assert ("it adds the whole tile" in notes(PROGRAMS, "--kernel", "added_then_read", overlap=overlap)) != overlap


@pytest.mark.parametrize("overlap", [False, True])
def test_an_accumulator_is_set_after_its_gemm_only_if_no_store_is_in_the_way(analyze, overlap):
    flags = ["--kernel", "read_then_cleared", f"-Doverlap={overlap}", "--target", "sm_100a", "--pass", "shape-tmem"]
    text = analyze("ir", PROGRAMS, *flags).out
    assert "c.tmem" in text
    assert (text.rindex("tile.load") < text.index("blackwell.gemm")) == overlap
