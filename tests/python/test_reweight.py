"""`levee reweight` and `levee.reweight` give the same weights, and the command leaves the rest of a file as it was."""

import gzip
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

import levee
from programs import BIN

IDS = [21, 21, 6, -6]
CARD = "BLOCK MASS\n 6 173\nDECAY 6 1.4915\n"
WEIGHTS = [2.0, -0.5, 3.0]
OLD_WEIGHTS = "<initrwgt>\n<weight id='rwgt_1'>old</weight>\n</initrwgt>\n"


@pytest.fixture(scope="module")
def at_rest(generate):
    return np.loadtxt(generate("matrix-element", "--events", 3), delimiter=",", skiprows=1)[:, 2:18].reshape(3, 4, 4)


@pytest.fixture(scope="module")
def momenta(at_rest):
    return at_rest @ np.array([[1.25, 0.75, 0, 0], [0.75, 1.25, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


def lhe_of(momenta, declared="", after=""):
    text = f'<LesHouchesEvents version="3.0">\n<header>\n<slha>\n{CARD}</slha>\n{declared}</header>\n<init>\n</init>\n'
    for point, weight in zip(momenta, WEIGHTS, strict=True):
        text += f"<event>\n4 1 {weight} 91 0.0075 0.118\n"
        for index, (e, px, py, pz) in enumerate(point):
            text += f"{IDS[index]} {-1 if index < 2 else 1} 0 0 0 0 {px} {py} {pz} {e} 0 0 9\n"
        text += f"# a remark\n{after}</event>\n"
    return text + "</LesHouchesEvents>\n"


@pytest.fixture
def reweight(tmp_path):
    """Runs the command on a file's text, and gives its outcome and what it wrote."""
    (tmp_path / "wide<&.dat").write_text(CARD.replace("1.4915", "40"))
    (tmp_path / "heavy.dat").write_text(CARD.replace("173", "175"))
    (tmp_path / "same.dat").write_text(CARD)

    def run(text, *arguments, out="out.lhe"):
        (tmp_path / "in.lhe").write_bytes(text.encode())
        command = [BIN / "levee", "reweight", "in.lhe", "--local", "--backend", "cpu", "--out", out, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        written = (tmp_path / out).read_bytes() if (tmp_path / out).exists() else b""
        return done, (gzip.decompress(written) if out.endswith(".gz") else written).decode()

    return run


def weights_in(text, weight_id):
    return [float(wgt.text) for wgt in ElementTree.fromstring(text).iter("wgt") if wgt.get("id") == weight_id]


def test_weights_are_the_ratios_in_the_centre_of_mass(reweight, client, momenta, at_rest, tmp_path):
    done, text = reweight(lhe_of(momenta), "--card", "wide<&.dat", "--card", "same.dat", out="out.lhe.gz")
    assert done.returncode == 0
    assert "DECAY 6 (WT) from 1.4915 to 40" in done.stderr
    assert "same.dat: The new card changes no parameter" in done.stderr
    assert [weight.text for weight in ElementTree.fromstring(text).iter("weight")] == ["wide<&.dat", "same.dat"]
    assert weights_in(text, "rwgt_2") == WEIGHTS

    def ratios(points, **options):
        points = levee.points(points, 0.118, IDS)
        return levee.reweight(client, points, tmp_path / "wide<&.dat", weights=WEIGHTS, options=options).weights[:, 0]

    assert weights_in(text, "rwgt_1") == pytest.approx(ratios(momenta), rel=1e-10)
    assert ratios(momenta) == pytest.approx(ratios(at_rest, frame="input"), rel=1e-10)
    assert ratios(momenta) != pytest.approx(ratios(momenta, frame="input"), rel=1e-6)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_rest_of_the_file_stays(reweight, momenta, line_end):
    before = lhe_of(momenta, OLD_WEIGHTS, "<rwgt>\n<wgt id='rwgt_1'> 7 </wgt>\n</rwgt>\n").replace("\n", line_end)
    _, text = reweight(before, "--card", "same.dat")
    assert (weights_in(text, "rwgt_1"), weights_in(text, "rwgt_2")) == ([7, 7, 7], WEIGHTS)
    assert re.sub(f".*(rwgt_2|weightgroup)[^\r\n]*{line_end}", "", text) == before


@pytest.mark.parametrize("absent", ["<header>.*</header>\n", "<header>.*</init>\n"])
def test_a_file_of_version_1_without_a_header_gets_one(reweight, momenta, absent):
    bare = re.sub(absent, "", lhe_of(momenta).replace('"3.0"', '"1.0"'), flags=re.DOTALL)
    done, text = reweight(bare, "--card", "same.dat", "--old-card", "same.dat")
    root = ElementTree.fromstring(text)
    assert (done.returncode, root.get("version"), len(root.findall("header/initrwgt/weightgroup/weight"))) == (
        0,
        "3.0",
        1,
    )


def test_an_event_without_a_value_gets_no_plausible_weight(reweight, momenta):
    done, text = reweight(lhe_of(momenta).replace("-0.5 91 0.0075 0.118", "-0.5 91 0.0075 x"), "--card", "same.dat")
    assert (done.returncode, "event 1 gets the weight nan: unreadable_event" in done.stderr) == (1, True)
    np.testing.assert_equal(weights_in(text, "rwgt_1"), [2, np.nan, 3])


@pytest.mark.parametrize("stray", ["</weights>", "</rwgt>"])
def test_a_closing_tag_without_its_start_is_no_place_for_a_weight(reweight, momenta, stray):
    _, text = reweight(lhe_of(momenta, after=stray), "--card", "same.dat")
    assert text.count(f"# a remark\n{stray}<rwgt>") == len(WEIGHTS)
    assert weights_in(text.replace(f"{stray}<rwgt>", "<rwgt>"), "rwgt_1") == WEIGHTS


def test_a_new_external_mass_is_refused_unless_the_momenta_move(reweight, client, momenta, tmp_path):
    done, text = reweight(lhe_of(momenta), "--card", "heavy.dat")
    assert (done.returncode, text, "changes the mass of t" in done.stderr) == (2, "", True)
    points = levee.points(momenta, 0.118, IDS)
    with pytest.raises(levee.InputError, match="changes the mass"):
        levee.reweight(client, points, tmp_path / "heavy.dat")
    _, text = reweight(lhe_of(momenta), "--card", "heavy.dat", "--on-shell", "rescale")
    moved = levee.reweight(client, points, [tmp_path / "heavy.dat"], weights=WEIGHTS, options={"on_shell": "rescale"})
    assert weights_in(text, "rwgt_1") == pytest.approx(moved.weights[:, 0], rel=1e-10)
    assert weights_in(text, "rwgt_1") != pytest.approx(WEIGHTS, rel=1e-5)


def test_nothing_is_written_for_a_cut_file_or_over_the_input(reweight, momenta):
    done, text = reweight(lhe_of(momenta)[:-60], "--card", "same.dat")
    assert (done.returncode, text) == (1, "")
    done, text = reweight(lhe_of(momenta), "--card", "same.dat", "--force", out="in.lhe")
    assert (done.returncode, text) == (2, lhe_of(momenta))
