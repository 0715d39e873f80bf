"""Tables of points and LHE files give what `levee submit` gives."""

import gzip
import re

import numpy as np
import pytest

import levee
from programs import run_levee

PIPELINE = "matrix-element"
PROCESS = {"process": "g g > t t~"}
IDS = [21, 21, 6, -6]


@pytest.fixture(scope="module")
def table(generate):
    return generate(PIPELINE, "--events", 3).read_text()


@pytest.fixture(scope="module")
def momenta(table):
    return np.loadtxt(table.splitlines(), delimiter=",", skiprows=1)[:, 2:18].reshape(3, 4, 4)


@pytest.fixture(scope="module")
def me2(client, momenta):
    return client.submit(PIPELINE, levee.points(momenta, 0.118), options=PROCESS)["matrix_elements"]["me2"].tolist()


@pytest.fixture(scope="module")
def lhe(momenta):
    text = '<LesHouchesEvents version="3.0">\n'
    text += "<header>\nq & <event>\n<slha>\nBlock mass\n 6 1.73d2 # MT\nDECAY 6 1.4915\n</slha>\n</header>\n"
    for point in momenta:
        text += "<event id='a'>\n5 1 1.0 91.0 7.5e-3 0.118\n"
        for index, (e, px, py, pz) in enumerate(point):
            text += f"  {IDS[index]} {-1 if index < 2 else 1} 0 0 0 0 {px:+.17e} {py} {pz} {e} 0. 0. 9.\n"
        text += "25 2 0 0 0 0 1 1 1 1 0 0 9\n# a remark\n<rwgt> 1 </rwgt>\n</event>\n"
    return text + "</LesHouchesEvents>\n"


def values(result):
    return result["matrix_elements"]["me2"].tolist()


def test_points_with_their_own_ids(client, momenta, me2):
    assert len(me2) == 3
    assert values(client.submit(PIPELINE, levee.points(momenta, 0.118, IDS))) == me2
    result = client.submit(PIPELINE, levee.points(momenta, [0.118, -1, 0.236], [IDS] * 3))
    assert values(result) == pytest.approx([me2[0], np.nan, 4 * me2[2]], nan_ok=True)
    assert [(error.event, error.kind) for error in result.errors] == [(1, "bad_alpha_s")]
    event = levee.Event(levee.points(momenta, 0.118)[0], event=7)
    assert values(client.submit(PIPELINE, event, options={"process": IDS})) == me2[:1]
    with pytest.raises(ValueError, match=r"levee\.points"):
        client.submit(PIPELINE, momenta)


SAVED = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "german": lambda text: "sep=;\n" + text.replace(",", ";").replace(".", ","),
    "tabs under a title": lambda text: "My points\n\n" + text.replace(",", "\t").upper(),
    "numpy": lambda text: "# " + text + "# the end\n,,\n",
    "quoted and padded": lambda text: '"' + text.strip().replace(",", '" , "').replace("\n", '"\n"') + '"',
    "gzipped": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_tables_as_people_save_them(parity, table, me2, form):
    assert values(parity.of_bytes(PIPELINE, SAVED[form](table))) == me2


@pytest.mark.parametrize(
    ("old", "new", "options", "events", "cause"),
    [
        ("\n2,0.118", "\n2,x", None, 2, "line 4, column alpha_s: 'x' is not a number"),
        ("\n2,0.118", "\n2,", None, 2, "the cell is empty"),
        ("\n2,0.118", "\n2,0,118", None, 2, "this row has 23"),
        ("\n2,0.118", '\n2,"0.118', None, 2, "a quote"),
        ("\n2,", "\n-2,", None, 2, "column event"),
        ("px2", "x2", None, 0, "the header lacks px2"),
        ("px4", "x4", None, 0, "lacks the column px4"),
        ("px4", "px3", None, 0, "twice"),
        ("pdg", "id", None, 0, "give the option process"),
        ("", "", {"process": "g g > t~ t"}, 0, "column pdg3"),
        ("", "", {"process": "g g > t t~ g"}, 0, "the process has 5"),
    ],
)
def test_a_bad_line_ends_its_table(parity, table, old, new, options, events, cause):
    result = parity.of_bytes(PIPELINE, table.replace(old, new), options=options)
    assert len(result) == events
    assert cause in result.problems[0]


def test_a_long_table_whose_gzip_data_is_cut(parity, generate):
    zipped = gzip.compress(generate(PIPELINE, "--events", 1000).read_bytes())
    result = parity.of_bytes(PIPELINE, zipped[:-5000], options=PROCESS)
    assert 0 < len(result) < 1000
    assert "ends early" in result.problems[0]


def test_lhe(parity, lhe, me2):
    for text in (lhe, "\ufeff" + lhe.replace("\n", "\r\n"), lhe.replace("\n<event", "<!-- <event> --><event")):
        result = parity.of_bytes(PIPELINE, text)
        assert values(result) == me2


def test_lhe_headers_in_other_spellings(parity, lhe, me2):
    start, end = lhe.index("<header>"), lhe.index("</header>")
    for header in ("<header />", lhe[start:end].upper() + "</HEADER>", "<header>\n<slha/>\n</header>"):
        assert values(parity.of_bytes(PIPELINE, lhe[:start] + header + lhe[end + len("</header>") :])) == me2


def test_a_short_file_whose_gzip_data_is_cut_keeps_its_events(parity, lhe, table, me2):
    for text in (lhe, table):
        result = parity.of_bytes(PIPELINE, gzip.compress(text.encode())[:-4])
        assert values(result) == me2
        assert "ends early" in result.problems[0]


def test_other_formats_are_named(parity):
    assert "a ROOT file" in parity.of_bytes(PIPELINE, b"root\0\0").problems[0]


def test_lhe_notices(parity, lhe):
    assert any("does not apply" in notice for notice in parity.of_bytes(PIPELINE, lhe, options=PROCESS).notices)


def test_the_headers_card_is_used_unless_a_set_is_named(parity, client, lhe, me2, tmp_path):
    wider = parity.of_bytes(PIPELINE, lhe.replace("1.4915", "30"))
    assert all(np.isfinite(values(wider)) & (np.array(values(wider)) != me2))
    assert values(client.submit(PIPELINE, tmp_path / "input", conditions="default")) == me2
    run_levee("extract", PIPELINE, tmp_path / "input", "--event", 1, "--out", tmp_path / "one.lhe")
    assert values(client.submit(PIPELINE, tmp_path / "one.lhe")) == values(wider)[1:2]


def with_commands(lhe, commands):
    return lhe.replace("</header>", f"<MG5ProcCard>\n<![CDATA[\n{commands}\n]]>\n</MG5ProcCard>\n</header>")


@pytest.mark.parametrize(
    ("commands", "named"),
    [("import model heft\ngenerate g g > t t~", "heft"), ("generate g g > t t~ [QCD]", "[QCD]")],
)
def test_a_header_that_cannot_be_honoured_is_refused_by_name(parity, lhe, commands, named):
    result = parity.of_bytes(PIPELINE, with_commands(lhe, commands))
    assert [error.kind for error in result.errors] == 3 * ["unsupported_process"]
    assert any(named in notice for notice in result.notices)


def test_an_ordinary_header_is_honoured(parity, lhe, me2):
    assert values(parity.of_bytes(PIPELINE, with_commands(lhe, "import model sm\ngenerate p p > \\\nt t~"))) == me2


def with_header(lhe, header):
    return lhe[: lhe.index("<header>")] + f"<header>{header}" + lhe[lhe.index("</header>") :]


WIDE_TOP = "<slha>\nBLOCK MASS\n6 173\nDECAY 6 30\n</slha>"
HEFT = "<MG5ProcCard>import model heft</MG5ProcCard>"


@pytest.mark.parametrize(
    "before",
    ["<MGVersion>3</MGVersion> ", "\n1 < 2 ", "<!-- a\nb -->", "<slha />", "<v>\n# 3 </v>", "\n# see <slha>\n"],
)
def test_an_element_counts_wherever_it_starts(parity, lhe, me2, before):
    expected = values(parity.of_bytes(PIPELINE, with_header(lhe, f"\n{WIDE_TOP}\n")))
    assert values(parity.of_bytes(PIPELINE, with_header(lhe, before + WIDE_TOP))) == expected != me2
    assert any("heft" in notice for notice in parity.of_bytes(PIPELINE, with_header(lhe, before + HEFT)).notices)


def test_an_element_in_a_comment_does_not_count(parity, lhe, me2):
    assert values(parity.of_bytes(PIPELINE, with_header(lhe, f"<!--\n{WIDE_TOP}\n{HEFT}\n-->"))) == me2


def test_an_element_without_an_end_hides_no_other(parity, lhe):
    assert "has no end" in parity.of_bytes(PIPELINE, with_header(lhe, f"<slha>\n{HEFT}\n{WIDE_TOP}")).problems[0]


def madgraph_4_card(process, model="sm"):
    return (
        f"<MGProcCard>\n# Begin PROCESS\n{process}\nend_coup\ndone\n# End PROCESS\n# Begin MODEL\n{model} # a remark\n"
        "# End MODEL\n# Begin MULTIPARTICLES\nP uu~dd~g\nTOP tt~\n# End MULTIPARTICLES\n</MGProcCard>"
    )


@pytest.mark.parametrize(
    ("header", "named"),
    [
        (madgraph_4_card("pp>tt~ @0\nQCD=99\nQED=0"), None),
        (madgraph_4_card("pp>tt~\nQED=0\nend_coup\npp>tt~mu+mu- @1\nQCD=0"), None),
        (madgraph_4_card("pp>tt~", "mssm"), "mssm"),
        (madgraph_4_card("PP>TOPTOP@1\nQED = 0"), None),
        (madgraph_4_card("pp>tt~ /z"), None),
        (madgraph_4_card("pp>(t>bW+)t~"), "is not supported"),
        ("<MG5ProcCard>generate g g > t t~</MG5ProcCard>" + madgraph_4_card("pp>tt~\nQCD=0"), None),
        (HEFT + madgraph_4_card("pp>tt~"), "heft"),
    ],
    ids=lambda value: "" if value and "<" in value else None,
)
def test_madgraph_4s_process_card_is_read(parity, lhe, me2, header, named):
    result = parity.of_bytes(PIPELINE, with_header(lhe, header))
    np.testing.assert_equal(values(result), [np.nan] * 3 if named else me2)
    assert not named or any(named in notice for notice in result.notices)


@pytest.mark.parametrize("process", ["pp>tt~@0\nQCD = 0\nQED=2", "pp>Z>tt~", "pp>tt~j"])
def test_an_event_that_fits_no_line_fails(parity, lhe, process):
    result = parity.of_bytes(PIPELINE, with_header(lhe, madgraph_4_card(process)))
    assert [error.kind for error in result.errors] == 3 * ["no_process_line"]


def test_labels_and_process_ids_choose_the_line(parity, client, lhe, momenta, me2, tmp_path):
    commands = "define tops = t t~\ngenerate g g > tops tops @2\nadd process p p > t t~ $$ g @1"
    filtered = values(client.submit(PIPELINE, levee.points(momenta, 0.118), options={"process": "g g > t t~ $$ g"}))
    result = parity.of_bytes(PIPELINE, with_commands(lhe, commands).replace("5 1 1.0", "5 2 1.0", 1))
    assert values(result) == [me2[0], *filtered[1:]] != me2
    run_levee("extract", PIPELINE, tmp_path / "input", "--event", 1, "--out", tmp_path / "one.lhe")
    assert values(client.submit(PIPELINE, tmp_path / "one.lhe")) == filtered[1:2]


@pytest.mark.parametrize("process", ["g g > t t~ QED=0, (t > b w+, w+ > e+ ve), t~ > b~ w-", "u u~ > z > e+ e- 2g / a"])
def test_a_table_is_checked_against_any_process_line(parity, generate, process):
    table = generate(PIPELINE, "--events", 2, "--process", process).read_text()
    assert all(value > 0 for value in values(parity.of_bytes(PIPELINE, table, options={"process": process})))


@pytest.mark.parametrize("status", [2, -2, 3, 0])
def test_an_inner_particle_of_another_model_fails_its_event(parity, lhe, me2, status):
    result = parity.of_bytes(PIPELINE, lhe.replace("\n25 2 ", f"\n32 {status} ", 1))
    np.testing.assert_equal(values(result), [np.nan, *me2[1:]])
    assert [(error.kind, error.value) for error in result.errors] == [("unsupported_process", 32)]


def test_a_beam_particle_is_no_part_of_the_process(parity, lhe, me2):
    assert values(parity.of_bytes(PIPELINE, lhe.replace("\n25 2 ", "\n2212 -9 "))) == me2


def test_fortrans_long_exponents(parity, lhe, me2):
    assert values(parity.of_bytes(PIPELINE, lhe.replace("+0.00000000000000000e+00", "0.1250000000-101"))) == me2


def rounded(text):
    return re.sub(r"[-+]?\d+\.\d{9,}(e[-+]\d+)?", lambda number: f"{float(number[0]):.7e}", text)


def test_few_printed_digits_are_allowed_for_but_a_wrong_momentum_is_not(parity, lhe, table, momenta, me2):
    for text in (lhe, table):
        assert values(parity.of_bytes(PIPELINE, rounded(text))) == pytest.approx(me2, rel=1e-5)
        assert parity.of_bytes(PIPELINE, rounded(text), options={"tolerance": 1e-10}).errors
        px = momenta[0, 2, 1]
        wrong = rounded(text).replace(f"{px:.7e}", f"{px + 0.1:.7e}", 1)
        assert [error.event for error in parity.of_bytes(PIPELINE, wrong).errors] == [0]


def test_alpha_s_serves_only_the_events_that_give_none(parity, lhe, me2):
    text = lhe.replace("0.118", "-1", 1)
    assert "alpha_s=0.118" in parity.of_bytes(PIPELINE, text).errors[0].advice
    result = parity.of_bytes(PIPELINE, text, options={"alpha_s": 0.236})
    assert values(result) == pytest.approx([4 * me2[0], *me2[1:]])


def test_lhe_cut_anywhere(parity, lhe):
    for size in range(1, len(lhe) - 2, 113):
        assert parity.of_bytes(PIPELINE, lhe[:size]).problems


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("5 1 1.0", "4 1 1.0", "more than the 4 particles"),
        ("5 1 1.0", "6 1 1.0", "fewer than the 6 particles"),
        ("0.118", "0.1x8", "line 11: '0.1x8' is not a number"),
        (" 0. 9.", " 9.", "13 fields, not 12"),
        ("</event>", "", "has no </event>"),
        ("<event id='a'>", "", "has no <event> before it"),
    ],
)
def test_a_bad_line_costs_only_its_lhe_event(parity, lhe, me2, old, new, cause):
    result = parity.of_bytes(PIPELINE, lhe.replace(old, new, 1))
    assert any(cause in notice for notice in result.notices)
    assert [(error.event, error.kind) for error in result.errors] == [(0, "unreadable_event")]
    assert values(result)[1:] == me2[1:]


def test_lhe_events_of_other_processes_fail_alone(parity, lhe, me2):
    result = parity.of_bytes(PIPELINE, lhe.replace("  6 1 ", "  5 1 ", 1))
    np.testing.assert_equal(values(result), [np.nan, *me2[1:]])
    assert [error.kind for error in result.errors] == ["unsupported_process"]


def test_reference_files(parity, shared):
    data = shared / "matrix-element" / "data"
    assert len(values(parity.of_files(PIPELINE, [data / "pp_ttw_sample.lhe.gz"]))) == 400
    files = [data / "gg_ttg.csv.gz", data / "bad_inputs_gg_ttg.csv.gz"]
    assert np.isfinite(values(parity.of_files(PIPELINE, files, options={"process": "g g > t t~ g"}))).sum() == 257


@pytest.mark.parametrize(
    ("name", "options", "failed"),
    [
        ("eight_digits", None, []),
        ("foreign_resonance", None, [0]),
        ("long_exponent", None, []),
        ("no_alpha_s", {"alpha_s": 0.118}, []),
        ("shower_masses", {"on_shell": "rescale"}, []),
        ("top_masses", {"on_shell": "rescale"}, []),
        ("unreadable_event", None, [1]),
    ],
)
def test_files_as_generators_write_them(parity, shared, name, options, failed):
    files = [shared / "faults" / "public" / f"{name}.lhe"]
    result = parity.of_files(PIPELINE, files, options=options)
    assert (len(result) > 0, [error.event for error in result.errors]) == (True, failed)
    assert not options or parity.of_files(PIPELINE, files).errors
