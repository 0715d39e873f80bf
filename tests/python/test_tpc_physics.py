"""A TPC with distortions, from the simulator through a server to the pictures. NumPy repeats the manual's formulas."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import levee
from levee import plot
from levee.plot import tpc, tpc_geometry
from levee.plot.command import main
from programs import Server, run_levee

NEW_TABLES = ["track_covariance", "track_outer", "track_dedx", "track_physics", "track_residuals"]
TABLES = [*tpc.TABLES, *NEW_TABLES]
FIELD = -0.4
FRAME = ("tpc", "--collisions", 6, "--orbits", 2, "--electrons", 0.2, "--field-tesla", FIELD)


@pytest.fixture(scope="module")
def path(generate):
    return generate(*FRAME, "--distortions", "space-charge")


@pytest.fixture(scope="module")
def server(path, tmp_path_factory):
    """It has the frame's own conditions, and a set whose map holds only from run 10."""
    timed = tmp_path_factory.mktemp("timed")
    shutil.copy(f"{path}.conditions/tpc_global.csv", timed)
    (timed / "maps").mkdir()
    shutil.copy(f"{path}.conditions/tpc_corrections.csv", timed / "maps/50khz.csv")
    (timed / "intervals.csv").write_text("record,first_run,first_lumi,path\ntpc_corrections.csv,10,1,maps/50khz.csv\n")
    sets = ["--conditions", f"default={path}.conditions", "--conditions", f"timed={timed}"]
    started = Server(tmp_path_factory.mktemp("server"), sets)
    yield started
    started.stop()


@pytest.fixture(scope="module")
def client(server):
    with levee.Client(server.address) as connected:
        yield connected


@pytest.fixture(scope="module")
def result(client, path):
    return client.submit("tpc", path, tables=TABLES)


def space_charge(sector, x, y, drift):
    """The default correction, as dx + i dy in the sector's frame, and dz."""
    side, point = np.where(sector < 18, 1, -1), x + 1j * y
    radius, phi = np.abs(point), np.angle(point) + tpc_geometry.sector_angle(sector)
    size = 16 * np.where(side > 0, 1, 1.1) * (1 + 0.1 * np.cos(phi))
    dr = -size * np.sin(np.pi * drift / 500) ** 2 * (np.exp((85 - radius) / 40) - 0.24)
    dz = side * 0.04 * size * np.sin(np.pi * drift / 250) * np.sin(np.pi * (radius - 83.5) / 171)
    return dr * (1 + 0.64j * FIELD) * point / radius, dz


def measured_hits(result):
    """For each row of track_clusters: its sector, its measured x and y, and its drift at the track's t0."""
    links, clusters = result["track_clusters"], result["clusters"]
    sector = clusters["sector"][links["cluster"]].astype(int)
    local = tpc_geometry.cluster_places(clusters)[links["cluster"]] * np.exp(-1j * tpc_geometry.sector_angle(sector))
    time = clusters["time_packed"][links["cluster"]] / 64
    return sector, local.real, local.imag, (time - result["tracks"]["t0"][links["track"]] - 1) * 0.515


def test_the_simulator_tabulates_its_formula(path):
    grid = np.genfromtxt(f"{path}.conditions/tpc_corrections.csv", delimiter=",", names=True, max_rows=100_000)
    x = tpc_geometry.ROW_X[grid["row"].astype(int)]
    across, dz = space_charge(grid["sector"], x, x * grid["y_over_x"], grid["drift"])
    assert_allclose([grid["dx"], grid["dy"], grid["dz"]], [across.real, across.imag, dz], atol=2e-4)


def test_both_ends_lie_on_clusters_that_are_corrected_at_the_reported_time(result):
    sector, x, y, drift = measured_hits(result)
    across, dz = space_charge(sector, x, y, drift)
    assert np.abs(across).max() > 5
    last = np.cumsum(result["tracks"]["n_clusters"]) - 1
    for table, hit in ((result["tracks"], last), (result["track_outer"], last + 1 - result["tracks"]["n_clusters"])):
        assert_allclose(table["alpha"], tpc_geometry.sector_angle(sector[hit]), atol=1e-5)
        assert_allclose(table["x"], (x + across.real)[hit], atol=0.05)
        assert np.median(np.abs(table["y"] - (y + across.imag)[hit])) < 0.15
        assert (
            np.median(np.abs(table["z"] - (np.where(sector < 18, 1, -1) * (250 - drift) + dz)[hit])) < 0.25
        )  # A cluster is as uncertain.


def test_covariances_are_positive_definite_and_agree_with_the_errors(result):
    for table in (result["track_outer"], result["track_covariance"]):
        names = [["yzstq"[max(i, j)] + "yzstq"[min(i, j)] for j in range(5)] for i in range(5)]
        matrices = np.array([[table[name] for name in row] for row in names], float).transpose(2, 0, 1)
        assert (np.linalg.eigvalsh(matrices) > 0).all()
    sigmas = [result["tracks"][f"sigma_{name}"] for name in ("y", "z", "sin_phi", "tan_lambda", "q_over_pt")]
    assert_allclose(np.diagonal(matrices, axis1=1, axis2=2).T, np.square(sigmas), rtol=1e-6)
    lengths = np.round(result["track_covariance"]["sigma_t0"].astype(float) * 0.515, 3)
    assert np.median(lengths) == 6
    assert set(lengths) <= {0.5, 6, 50}


def test_physics_values_are_those_of_the_circle_nearest_to_the_beam_line(result):
    tracks, physics = result["tracks"], result["track_physics"]
    turn = np.exp(1j * tracks["alpha"].astype(float))
    curvature = -0.00299792458 * FIELD * tracks["q_over_pt"].astype(float)
    centre = (tracks["x"] + 1j * tracks["y"] + 1j * np.exp(1j * np.arcsin(tracks["sin_phi"])) / curvature) * turn
    heading = -1j * np.sign(curvature) * centre / np.abs(centre)
    nearest = centre * (1 - 1 / np.abs(curvature * centre))
    assert_allclose(physics["dca"], -(-nearest / heading).imag, atol=2e-3)
    assert_allclose(np.exp(1j * physics["phi"]), heading, atol=2e-4)
    assert ((physics["phi"] >= 0) & (physics["phi"] < 2 * np.pi)).all()
    assert_allclose(physics["charge"] / physics["pt"], tracks["q_over_pt"], rtol=1e-6)
    assert_allclose(np.sinh(physics["eta"]), tracks["tan_lambda"], atol=1e-5)
    assert_array_equal(physics["later_leg"], physics["first_leg"] != physics["track"])
    assert physics["later_leg"].any()
    assert not physics["later_leg"][physics["first_leg"]].any()


def test_dedx_is_the_truncated_mean_of_the_charges_for_each_length(result):
    tracks, links, clusters = result["tracks"], result["track_clusters"], result["clusters"]
    sector, x, y, drift = measured_hits(result)
    side, step = np.where(sector < 18, 1, -1), 1e-3
    shift = space_charge(sector, x, y, drift)[0]
    moved = ((x + step, y, drift), (x, y + step, drift), (x, y, drift - side * step))
    gx, gy, gz = ((space_charge(sector, *point)[0] - shift).real / step for point in moved)
    fit = {name: tracks[name][links["track"]].astype(float) for name in tracks.columns}
    turn = np.exp(1j * (fit["alpha"] - tpc_geometry.sector_angle(sector)))
    start, heading = (fit["x"] + 1j * fit["y"]) * turn, np.exp(1j * np.arcsin(fit["sin_phi"])) * turn
    heading += -0.00299792458j * FIELD * fit["q_over_pt"] * (x + 1j * y + shift - start)
    across = np.abs(heading.real - heading.imag * gy - fit["tan_lambda"] * gz) / np.hypot(1, fit["tan_lambda"])
    height = np.array([0.75, 1, 1.2, 1.5])[np.searchsorted([63, 97, 127], clusters["row"][links["cluster"]], "right")]
    samples = clusters["q_tot"][links["cluster"]] / (height * (1 + gx) / across) ** 1.25
    usable = clusters["flags"][links["cluster"]] & 4 == 0
    assert_array_equal(result["track_dedx"]["n_samples"], np.bincount(links["track"], usable))
    stiff = np.flatnonzero((np.abs(tracks["q_over_pt"]) < 3) & (tracks["n_clusters"] > 60))
    assert len(stiff) > 15
    ratios = []
    for track in stiff:
        own = np.sort(samples[usable & (links["track"] == track)])
        expected = own[2 * len(own) // 128 : 77 * len(own) // 128].mean() / 59
        ratios.append(result["track_dedx"]["dedx"][track] / expected)
    # The circle knows nothing of scattering, and the formula nothing of the grid.
    assert np.quantile(np.abs(np.array(ratios) - 1), 0.95) < 0.01
    assert np.median(ratios) == pytest.approx(1, abs=0.004)


def test_the_command_gives_the_same_tables_and_only_by_name(parity, path):
    assert list(parity.of_files("tpc", [path], tables=",".join(NEW_TABLES)).products) == ["frames", *NEW_TABLES]
    assert not set(parity.of_files("tpc", [path], tables="all").products) & set(NEW_TABLES)


def test_without_a_field_no_track_has_a_momentum(client, path):
    straight = client.submit("tpc", path, tables=TABLES, options={"field_tesla": "0"})
    assert straight["tracks"].rows > 0
    for table in ("track_covariance", "track_outer"):
        assert not any(straight[table][name].any() for name in ("qy", "qz", "qs", "qt", "qq"))
    assert not any(straight["tracks"][name].any() for name in ("q_over_pt", "sigma_q_over_pt"))
    assert not any(straight["track_physics"][name].any() for name in ("pt", "charge", "later_leg"))
    assert "without a field" in plot.dedx_plot(straight).get_supxlabel()


def test_a_map_holds_for_its_interval_only(client, path, result):
    inside, before = (client.submit("tpc", path, conditions="timed", assume_run=run) for run in (10, 9))
    assert_array_equal(inside["tracks"]["x"], result["tracks"]["x"])
    assert [error.kind for error in before.errors] == ["no_conditions"]


def test_tracks_made_without_a_map_say_so(result, path, tmp_path):
    assert not any("tpc_corrections.csv" in text for text in [*result.notices, *result.built_in])
    for tables, says_so in (("tracks", True), ("clusters", False)):
        run_levee("submit", "tpc", path, "--local", "--tables", tables, "--out", tmp_path / tables)
        manifest = json.loads((tmp_path / tables / "manifest.json").read_text())
        assert any("not corrected for distortions" in notice for notice in manifest["notices"]) == says_so
        assert ("tpc_corrections.csv" in manifest["built_in"]) == says_so


def test_every_detector_gets_the_same_particles(generate, path):
    ideal = generate(*FRAME[:-2], "--field", "uneven")
    assert Path(f"{ideal}.particles.csv").read_text() == Path(f"{path}.particles.csv").read_text()
    assert sorted(file.name for file in Path(f"{ideal}.conditions").iterdir()) == ["tpc_field.csv", "tpc_global.csv"]


def test_the_pictures_show_every_track_and_the_gain_of_the_correction(server, path, result, tmp_path):
    (cells,) = plot.dedx_plot([result, result]).findobj(lambda artist: artist.get_gid() == "tracks")
    drawable = (result["track_physics"]["later_leg"] == 0) & (result["track_dedx"]["dedx"] > 0)
    assert 1.9 * drawable.sum() <= cells.get_array().sum() <= 2 * drawable.sum()
    titles = [axes.get_title("left") for axes in plot.residual_plot(result).axes[:2]]
    before, after = (float(title.split()[-2]) for title in titles)
    assert after < 0.15
    assert before > 2 * after
    (arcs,) = plot.tpc_display(result).findobj(lambda artist: artist.get_gid() == "tracks")
    outer = result["track_outer"]
    ends = np.array([complex(*arc[-1]) for arc in arcs.get_segments()])
    assert np.median(np.abs(ends - (outer["x"] + 1j * outer["y"]) * np.exp(1j * outer["alpha"]))) < 5
    for picture, text in (("dedx", "TPC energy loss"), ("residuals", "y after the correction")):
        assert main([picture, str(path), "--server", server.address, "--out", str(tmp_path / "out.svg")]) == 0
        assert text in (tmp_path / "out.svg").read_text()


@pytest.mark.parametrize("name", ["tpc_global.csv", "tpc_corrections.csv"])
def test_generate_keeps_a_users_conditions_unless_forced(tmp_path, name):
    frame, own = tmp_path / "frame.raw", tmp_path / "frame.raw.conditions" / name
    command = ["generate", "tpc", "--collisions", 0, "--orbits", 1, "--out", frame]
    own.parent.mkdir()
    own.write_text("mine\n")
    refused = run_levee(*command, check=False)
    assert refused.returncode == 1
    assert name in refused.stderr
    assert "--force" in refused.stderr
    assert own.read_text() == "mine\n"
    assert not frame.exists()

    run_levee(*command, "--force")
    assert not own.exists() or own.read_text() != "mine\n"
    run_levee(*command)
