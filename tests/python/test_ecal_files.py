"""FRD files give what `levee submit` gives, whatever is wrong with them."""

import gzip
import os
import random
import struct
import threading

import google_crc32c
import pytest

import levee
from programs import run_levee

HEADER = 32


@pytest.fixture(scope="module")
def raw(generate):
    return generate("ecal", "--events", 3, "--occupancy", 0.02, "--lumi", 5).read_bytes()


def first_event(raw):
    return raw[HEADER : HEADER + 24 + struct.unpack_from("<I", raw, HEADER + 16)[0]]


def patched(data, offset, new):
    return data[:offset] + new + data[offset + len(new) :]


def sealed(event, payload):
    return event[:16] + struct.pack("<II", len(payload), google_crc32c.value(payload)) + payload


def foreign_fragment(fed, words):
    return struct.pack("<Q", 5 << 60 | fed << 8) + bytes(8 * words - 16) + struct.pack("<Q", 0xA << 60 | words << 32)


def test_every_kind_of_damage(parity, generate):
    path = generate("ecal", "--events", 60, "--occupancy", 0.2, "--damage", "all", "--damaged-fraction", 1)
    result = parity.of_files("ecal", [path], tables="all")
    assert len(result) == 60
    assert len({error.kind for error in result.errors}) > 30


CASES = {
    "whole": (lambda raw: raw, 3, []),
    "gzipped": (gzip.compress, 3, []),
    "two gzip members": (lambda raw: gzip.compress(raw[:999]) + gzip.compress(raw[999:]) + b"junk", 3, []),
    "no file header": (lambda raw: raw[HEADER:], 3, []),
    "file version 1": (lambda raw: struct.pack("<8sHHIQ", b"RAW_0001", 24, 3, 5, len(raw) - 8) + raw[HEADER:], 3, []),
    "event version 5": (lambda raw: patched(raw, HEADER, b"\5\0\0\0"), 3, []),
    "no events": (lambda raw: raw[:HEADER], 0, ["file_event_count", "file_size"]),
    "huge announced size": (lambda raw: patched(raw, 24, b"\xff" * 8), 3, ["file_size"]),
    "cut in the file header": (lambda raw: raw[:28], 0, ["file_truncated"]),
    "cut in an event header": (lambda raw: raw[: HEADER + len(first_event(raw)) + 9], 1, ["file_truncated"]),
    "cut in a payload": (lambda raw: raw[:-100], 2, ["file_truncated"]),
    "cut gzip": (lambda raw: gzip.compress(raw)[:-500], 2, ["file_truncated"]),
    "gzip without its end": (lambda raw: gzip.compress(raw)[:-4], 3, ["file_truncated"]),
    "gzip header alone": (lambda raw: gzip.compress(raw)[:10], 0, ["file_truncated"]),
    "file version 9": (lambda raw: patched(raw, 4, b"0009"), 0, ["file_version"]),
    "short file header": (lambda raw: patched(raw, 8, b"\x10"), 0, ["file_version"]),
    "event version 9": (lambda raw: patched(raw, HEADER + len(first_event(raw)), b"\x09"), 1, ["file_version"]),
    "huge event size": (lambda raw: patched(raw, HEADER + 16, b"\xff" * 4), 0, ["file_truncated"]),
    "flipped bit": (lambda raw: patched(raw, 200, bytes([raw[200] ^ 1])), 3, ["frd_crc32c"]),
}


@pytest.mark.parametrize("case", CASES)
def test_containers(parity, raw, case):
    change, events, kinds = CASES[case]
    result = parity.of_bytes("ecal", change(raw))
    assert (len(result), [error.kind for error in result.errors]) == (events, kinds)


def test_random_damage_to_the_framing(parity, raw):
    chance = random.Random(1)
    starts = (0, HEADER, HEADER + len(first_event(raw)))
    for _ in range(20):
        damaged = patched(raw, chance.choice(starts) + chance.randrange(24), bytes([chance.randrange(256)]))
        parity.of_bytes("ecal", damaged[: chance.choice([None, chance.randrange(len(raw))])], tables="digis.detid")


def test_an_event_beyond_the_limit_is_stepped_over(parity, raw):
    event = first_event(raw)
    huge = patched(event[:24], 16, struct.pack("<I", 64 << 20)) + bytes(64 << 20)
    result = parity.of_bytes("ecal", gzip.compress(event + huge + event, 1))
    assert (len(result), [error.kind for error in result.errors]) == (2, ["event_too_large"])


def test_other_detectors_stay_at_home_unless_the_event_is_broken(parity, raw, server, client):
    event = first_event(raw)
    mixed = sealed(event, foreign_fragment(50, 9000) + event[24:] + foreign_fragment(700, 4))
    broken = patched(mixed, 100, b"\1") + sealed(event, mixed[24:] + foreign_fragment(50, 2))
    result = parity.of_bytes("ecal", event + mixed + broken)
    assert [error.kind for error in result.errors] == ["frd_crc32c", "duplicate_fed"]
    assert result["digis"].counts[0] == result["digis"].counts[1] > 0

    (parity.directory / "mixed").write_bytes(mixed)
    before = server.metric("levee_input_bytes_total", '"ecal"')
    client.submit("ecal", parity.directory / "mixed")
    assert server.metric("levee_input_bytes_total", '"ecal"') - before == len(event)


def test_missing_events_are_a_problem_and_further_ones_are_not(parity, raw):
    assert parity.of_bytes("ecal", raw[: HEADER + len(first_event(raw))]).problems
    longer = parity.of_bytes("ecal", raw + first_event(raw))
    assert (len(longer), longer.problems) == (4, [])


def test_an_event_has_the_number_of_its_tcds_fragment(parity, client, raw, server):
    number = 2**33 + 5
    event = first_event(raw)
    payload = event[24:] + patched(foreign_fragment(1024, 20), 96, struct.pack("<Q", number))
    assert parity.of_bytes("ecal", sealed(event, foreign_fragment(50, 9) + payload))["events"]["event"] == [number]
    chosen = run_levee("submit", "ecal", parity.directory / "input", "--event", number, "--server", server.address)
    assert "1 event" in chosen.stdout
    assert parity.of_bytes("ecal", payload, options={"input": "fragments"})["events"]["event"] == [number]
    assert client.submit("ecal", sealed(event, payload))["events"]["event"] == [number]


@pytest.mark.parametrize("bit", [2, 14, 15])
def test_a_link_error_is_no_wrong_crc(parity, raw, bit):
    event = first_event(raw)
    marked = patched(event, len(event) - 8, struct.pack("<Q", struct.unpack("<Q", event[-8:])[0] | 1 << bit))
    result = parity.of_bytes("ecal", sealed(event, marked[24:]))
    assert [(error.kind, error.value) for error in result.errors] == [("link_error", 1 << bit)]


def test_bare_fragments(parity, raw):
    assert parity.of_bytes("ecal", first_event(raw)[24:], options={"input": "fragments"})["digis"].rows > 0
    assert "leave out input=fragments" in parity.of_bytes("ecal", raw, options={"input": "fragments"}).problems[0]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(b"", "it is empty"), (b"root\0\0", "a ROOT file"), (b"BZh9", "bzip2"), (b"run,event\n", "it is text")],
)
def test_other_formats_are_named(parity, contents, cause):
    assert cause in parity.of_bytes("ecal", contents).problems[0]


def test_damaged_gzip_data_is_named(parity, raw):
    zipped = gzip.compress(raw)
    assert "gzip data is damaged" in parity.of_bytes("ecal", patched(zipped, 10, b"\xff" * 9)).problems[0]


def test_a_bad_file_costs_only_itself(parity, raw, tmp_path, caplog):
    (tmp_path / "cut").write_bytes(raw[:-1])
    (tmp_path / "broken").write_bytes(patched(raw, 200, b"??"))
    files = [tmp_path / "broken", tmp_path / "cut", tmp_path / "absent", tmp_path, tmp_path / "broken"]
    result = parity.of_files("ecal", files)
    assert [error.kind for error in result.errors] == [
        "frd_crc32c",
        "file_truncated",
        *2 * ["file_unreadable"],
        "frd_crc32c",
    ]
    assert (result.errors[1].file, result.errors[1].run, result.errors[1].event) == (str(tmp_path / "cut"), 1, 3)
    assert (len(result), len(result.problems)) == (8, 3)
    assert set(result.problems) <= set(caplog.messages)


def test_by_default_an_unreadable_file_raises_with_what_came_before(client, raw, tmp_path):
    (tmp_path / "good").write_bytes(raw)
    with pytest.raises(levee.InputError, match=r"cannot open .*absent: No such file") as caught:
        client.submit("ecal", [tmp_path / "good", tmp_path / "absent", tmp_path / "good"])
    assert caught.value.result["events"]["event"].tolist() == [1, 2, 3]


def test_a_pipe(client, raw, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[gzip.compress(raw)], daemon=True).start()
    assert len(client.submit("ecal", tmp_path / "pipe")) == 3


def test_events_in_memory_are_named_by_their_header(client, raw):
    events = client.submit("ecal", [first_event(raw), levee.Event(first_event(raw), 2**40, 3), b"short"])["events"]
    assert events["event"].tolist() == [1, 2**40, 2]
    assert events["run"].tolist() == [1, 3, 0]
    assert events["status"].tolist() == [levee.Status.OK, levee.Status.OK, levee.Status.FAILED]


def test_reference_files(parity, shared):
    data = shared / "ecal" / "data"
    files = sorted(data.glob("container/*.raw")) + [data / f"{name}.raw" for name in ("damaged", "real_run180250")]
    assert len(parity.of_files("ecal", files, tables="all")) > 160
