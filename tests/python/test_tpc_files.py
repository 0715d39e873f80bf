"""Time frames give what `levee submit` gives."""

import gzip

import pytest

import levee

SMALL = ("--collisions", 1, "--orbits", 1)


def test_whole_damaged_and_cut_frames(parity, generate, tmp_path):
    whole, damaged = generate("tpc", *SMALL), generate("tpc", *SMALL, "--damage", "page_cru,page_size")
    zipped = gzip.compress(whole.read_bytes(), 1)
    others = {"zipped": zipped, "cut.gz": zipped[:-999], "cut": whole.read_bytes()[:100_100], "empty": b""}
    for name, contents in others.items():
        (tmp_path / name).write_bytes(contents)
    result = parity.of_files("tpc", [whole, damaged, *(tmp_path / name for name in others)], tables="all")
    assert result["events"]["event"].tolist() == [0, 1, 2, 3, 4, 5]
    assert result["events"]["status"].tolist()[:3] == [levee.Status.OK, levee.Status.DEGRADED, levee.Status.OK]
    assert result["clusters"].counts[0] == result["clusters"].counts[2] > 0
    assert ["cut.gz" in problem for problem in result.problems] == [True]


@pytest.mark.parametrize(("contents", "cause"), [(b"sector,row\n", "it is text"), (b"\x93NUMPY\1\0", "a NumPy array")])
def test_other_formats_are_named(parity, contents, cause):
    assert cause in parity.of_bytes("tpc", contents).problems[0]


def test_a_frame_beyond_the_limit_is_refused_by_name(start_server, generate):
    server = start_server(config='pipelines { name: "tpc" max_event_bytes: 100000 }')
    with levee.Client(server.address) as client, pytest.raises(levee.InputError, match="more than the 100000 bytes"):
        client.submit("tpc", generate("tpc", *SMALL))


def test_reference_files(parity, shared):
    assert parity.of_files("tpc", [shared / "tpc/data/tiny/zs_v2.raw.gz"])["clusters"].rows == 1295
