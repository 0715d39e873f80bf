"""The event display puts clusters where the server's tracks are."""

import numpy as np
import pytest

from levee import plot
from levee.plot import tpc, tpc_geometry
from levee.plot.command import main


@pytest.fixture(scope="module")
def path(generate):
    return generate("tpc", "--collisions", 3, "--orbits", 1, "--damage", "pad_range")


@pytest.fixture(scope="module")
def result(client, path):
    return client.submit("tpc", [b"", path], tables=tpc.TABLES, options={"sectors": "any"})


def drawn(figure, gid):
    (artist,) = figure.findobj(lambda each: each.get_gid() == gid)
    return artist


def test_fitted_tracks_run_from_their_first_cluster_to_their_last(result):
    figure = plot.tpc_display(result, 1)
    dots, arcs = drawn(figure, "clusters").get_offsets(), drawn(figure, "tracks").get_segments()
    assert (len(dots), len(arcs)) == (result["clusters"].rows, result["tracks"].rows)
    links = result["track_clusters"]
    misses = []
    for track, arc in enumerate(arcs):
        hits = dots[links["cluster"][links["track"] == track]]
        misses.append([np.hypot(*(arc[0] - hits[-1])), np.hypot(*(arc[-1] - hits[0]))])
    stiff = np.abs(result["tracks"]["q_over_pt"]) < 3
    assert stiff.sum() > 20
    inner, outer = np.median(np.array(misses)[stiff], axis=0)
    assert inner < 0.2  # Half a pad, in cm.
    assert outer < 1  # The circle knows nothing of scattering.
    assert f"Damaged sectors:\n{result.errors[0].sector}" in [text.get_text() for text in figure.axes[0].texts]
    assert figure.get_supxlabel() == "Status degraded \u2013 pad_range: 1"


def test_the_rows_are_those_of_the_reference(shared):
    rows = np.genfromtxt(shared / "tpc/data/rows.csv.gz", delimiter=",", names=True)
    first_pads = {"sector": np.full(152, 4), "row": np.arange(152), "pad_packed": np.zeros(152)}
    places = tpc_geometry.cluster_places(first_pads)  # Sector 4 points along y.
    np.testing.assert_allclose(places.imag, rows["x_cm"], atol=1e-3)
    np.testing.assert_allclose(places.real, (rows["n_pads"] - 1) / 2 * rows["pad_width_cm"], atol=1e-3)


def test_too_many_clusters_are_refused_with_a_window_that_fits(result, monkeypatch):
    monkeypatch.setattr(tpc, "_MOST_CLUSTERS", 2000)
    with pytest.raises(ValueError, match="such as 0 to") as caught:
        plot.tpc_display(result, 1)
    figure = plot.tpc_display(result, 1, time_bins=(0, int(str(caught.value).split()[-1])))
    assert 1500 < len(drawn(figure, "clusters").get_offsets()) <= 2000
    assert 0 < len(drawn(figure, "tracks").get_segments()) < result["tracks"].rows


def test_the_command_draws_a_frame_without_clusters_and_errors_by_sector(server, path, tmp_path):
    (tmp_path / "empty").write_bytes(bytes(64))
    for words, text in ((["tpc", tmp_path / "empty"], "0 clusters"), (["errors", "tpc", path], "1 error by sector")):
        assert main([*map(str, words), "--server", server.address, "--out", str(tmp_path / "out.svg")]) == 0
        assert text in (tmp_path / "out.svg").read_text()
