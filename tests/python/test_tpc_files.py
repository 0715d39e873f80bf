"""Time frames give what `levee submit` gives."""

import gzip
import struct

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


def pages_of(frame):
    at = 0
    while at < len(frame):
        size = struct.unpack_from("<H", frame, at + 8)[0] or 8192
        yield frame[at : at + size]
        at += size


def stream_of(page):
    return struct.unpack_from("<H", page, 2)[0] >> 6


@pytest.fixture(scope="module")
def frames(generate):
    """Three frames that follow each other, as the detector writes them."""
    options = ("--collisions", 1, "--orbits", 2, "--layout", "detector")
    return [generate("tpc", *options, "--seed", n, "--first-orbit", 100 + 2 * n).read_bytes() for n in range(3)]


@pytest.fixture(scope="module")
def clusters(client, frames):
    return client.submit("tpc", frames, tables="clusters")["clusters"].counts.tolist()


def in_files(parity, contents):
    paths = [parity.directory / f"part{number}" for number in range(len(contents))]
    for path, pages in zip(paths, contents, strict=True):
        path.write_bytes(b"".join(pages))
    return parity.of_files("tpc", paths, tables="clusters")


CUTS = {
    "one file": lambda pages: [pages],
    "by link": lambda pages: [[page for page in pages if stream_of(page) % 3 == part] for part in range(3)],
    "by size": lambda pages: [pages[start : start + 2500] for start in range(0, len(pages), 2500)],
    "stream after stream": lambda pages: [sorted(pages, key=stream_of)],
}


@pytest.mark.parametrize("cut", CUTS)
def test_files_are_sorted_into_frames_by_their_marks(parity, frames, clusters, cut):
    result = in_files(parity, CUTS[cut](list(pages_of(b"".join(frames)))))
    assert (result["clusters"].counts.tolist(), result.errors) == (clusters, [])
    assert result["frames"]["first_orbit"].tolist() == [100, 102, 104]


def test_frames_with_the_same_orbits_stay_apart(parity, frames, clusters):
    result = in_files(parity, [frames[:1] * 2, frames[:1]])
    assert (result["clusters"].counts.tolist(), result.errors) == (3 * clusters[:1], [])


def test_one_frame_without_marks_in_two_files(parity, generate):
    pages = [page[:32] + bytes(4) + page[36:] for page in pages_of(generate("tpc", *SMALL).read_bytes())]
    result = in_files(parity, [pages[:300], pages[300:], pages])
    assert (len(result), result.errors) == (2, [])
    assert result["clusters"].counts[0] == result["clusters"].counts[1] > 0


@pytest.mark.parametrize("damage", ["lost mark", "false mark", "orbit of the next frame"])
def test_a_damaged_page_costs_only_its_own_frame(parity, frames, clusters, damage):
    pages = list(pages_of(frames[1]))
    if damage == "lost mark":
        pages = [page for page in pages if stream_of(page) != 7 or not page[33] & 8]
    elif damage == "false mark":
        pages[-9] = pages[-9][:33] + b"\x08" + pages[-9][34:]
    else:
        pages[-9] = pages[-9][:20] + struct.pack("<I", 104) + pages[-9][24:]
    result = in_files(parity, [[frames[0], *pages, frames[2]]])
    assert result["clusters"].counts.tolist()[::2] == clusters[::2]
    assert {error.event for error in result.errors} == (set() if damage == "false mark" else {1})


@pytest.mark.parametrize(("contents", "cause"), [(b"sector,row\n", "it is text"), (b"\x93NUMPY\1\0", "a NumPy array")])
def test_other_formats_are_named(parity, contents, cause):
    assert cause in parity.of_bytes("tpc", contents).problems[0]


def test_a_frame_beyond_the_limit_is_refused_by_name(start_server, generate):
    server = start_server(config='pipelines { name: "tpc" max_event_bytes: 100000 }')
    with levee.Client(server.address) as client, pytest.raises(levee.InputError, match="more than the 100000 bytes"):
        client.submit("tpc", generate("tpc", *SMALL))


def test_reference_files(parity, shared):
    assert parity.of_files("tpc", [shared / "tpc/data/tiny/zs_v2.raw.gz"])["clusters"].rows == 1295
