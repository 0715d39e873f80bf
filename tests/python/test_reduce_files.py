"""Arrays and lists of numbers give what `levee submit` gives."""

import gzip
import io

import numpy as np
import pytest


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


ROWS = npy(np.arange(12.0).reshape(3, 4))


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", "<u2", "<i4", ">u4", "<i8", ">u8", ">f4", "<f8"])
def test_types_in_files_and_in_memory(parity, client, dtype):
    array = np.arange(-3, 9).reshape(3, 4).astype(dtype)
    sums = parity.of_bytes("reduce", npy(array))["sums"]
    assert sums["max"][-1] == array[-1].max()
    np.testing.assert_equal(dict(client.submit("reduce", array)["sums"]), dict(sums))


@pytest.mark.parametrize(
    ("contents", "events", "cause"),
    [
        (npy(np.arange(5)), 1, None),
        (npy(np.float64(2)), 1, None),
        (npy(np.zeros((3, 0))), 0, "have no values"),
        (npy(np.zeros((0, 3))), 0, None),
        (npy(np.array([1, np.nan])), 1, None),
        (gzip.compress(ROWS), 3, None),
        (ROWS + b"more", 3, "file_size"),
        (ROWS[:-5], 2, "file_truncated"),
        (gzip.compress(ROWS)[:-4], 3, "ends early"),
        (ROWS[:40], 0, "header is cut"),
        (ROWS.replace(b"(3, 4)", b"(3, 4 "), 0, "header is cut or damaged"),
        (ROWS.replace(b"(3, 4), }" + b" " * 9, b"(3, 4000000000), }"), 0, "the limit is"),
        (npy(np.zeros((2, 2, 2))), 0, "3 dimensions"),
        (npy(np.zeros((2, 3), order="F"))[:-1], 0, "file_truncated"),
        (npy(np.zeros(2, "f2")), 0, "float16"),
        (npy(np.array([{}])), 0, "object"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_npy_files(parity, contents, events, cause):
    result = parity.of_bytes("reduce", contents)
    assert len(result) == events
    assert cause in result.problems[0] if cause else not result.problems


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_array_in_fortran_order_has_numpys_rows(parity, pack):
    array = np.arange(12, dtype=">i2").reshape(3, 4).T
    assert parity.of_bytes("reduce", pack(npy(array)))["sums"]["sum"].tolist() == array.sum(axis=1).tolist()


def test_rows_are_numbered_over_all_files(parity, generate, tmp_path):
    many = generate("reduce", "--events", 3000, "--length", 100)
    (tmp_path / "cut").write_bytes(many.read_bytes()[:-1])
    result = parity.of_files("reduce", [many, tmp_path / "cut"])
    assert (len(result), result.errors[0].event) == (5999, 5999)


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("1\n2\n-4", -1),
        ("\ufeffValues\r\n# a comment\r\n\r\n 1.5 ;;\r\n+2e1\r\n", 21.5),
        ('1\r"2,5"\r""\r\u22121\r', 2.5),
        ("Gr\xf6\xdfe\n7\n".encode("latin-1"), 7),
        ("9007199254740993\n0\n", 2**53 + 1),
        ("18446744073709551614\n1\n", 2**64 - 1),
        ("-1\n18446744073709551616\n1.0\n", 2.0**64),
        ("1\nNaN\n", 1),
    ],
)
def test_lists_as_people_save_them(parity, text, total):
    assert parity.of_bytes("reduce", text)["sums"]["sum"].tolist() == [total]


@pytest.mark.parametrize(
    ("text", "dtype", "cause"),
    [
        ("1\n1,5\n", None, "line 2: '1,5' could be several columns"),
        ('"1,500"\n', None, "thousands separator"),
        ('1.5\n"2,5"\n', None, "another decimal mark"),
        ("1\n1_000\n", None, "is not a number"),
        ("\uff11\n2\n", None, "is not a number"),
        ("#N/A\n1\n", None, "is not a number"),
        ("1e999\n", None, "out of range"),
        ("about 1.5\n2\n", None, "line 1: this has both words and a number"),
        ("\u20135\n2\n", None, "line 1: this has both words and a number"),
        ("only words\n", None, "no number"),
        ("", None, "no number"),
        ("# a comment\n\n", None, "no number"),
        ("-1\n18446744073709551615\n", None, "line 2: no integer type"),
        ("1\n2\n".encode("utf-16"), None, "UTF-16"),
        pytest.param("1" * 70_000, None, "longer than the limit", id="long line"),
        ("2.0\n2.5\n", "int32", "line 2: '2.5' is not a whole number"),
        ("1.2E+9\n", "int64", "lost digits"),
        ("3000000000\n", "int32", "out of range"),
        ("1e39\n", "float32", "out of range"),
    ],
)
def test_doubtful_lists_are_refused_with_the_cause(parity, text, dtype, cause):
    assert cause in parity.of_bytes("reduce", text, options={"dtype": dtype} if dtype else None).problems[0]
