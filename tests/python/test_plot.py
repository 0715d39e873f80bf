"""The pictures put things where they are."""

from collections import Counter

import numpy as np
import pytest
from matplotlib.image import imread

import levee
from levee import plot
from levee.plot import ecal, ecal_geometry
from levee.plot.command import main


@pytest.fixture(scope="module")
def path(generate):
    return generate("ecal", "--events", 12, "--damage", "tower_sync,tower_id,crc16", "--damaged-fraction", 1)


@pytest.fixture(scope="module")
def result(client, path):
    return client.submit("ecal", path, tables=ecal.TABLES)


def artist(figure, gid):
    return figure.findobj(lambda each: each.get_gid() == gid)[0]


def texts(figure):
    return " ".join(each.get_text() for each in figure.findobj(lambda each: hasattr(each, "get_text")))


def test_the_barrel_is_wired_as_the_server_has_it(client, generate):
    digis = client.submit("ecal", generate("ecal", "--events", 2, "--readout", "full"), tables="digis")["digis"]
    barrel = digis["detid"] != 0
    towers = ecal_geometry.barrel_towers()[ecal_geometry.cells_of(digis["detid"][barrel])]
    assert barrel.sum() == 2 * 61_200
    assert np.array_equal(towers, digis["electronics_id"][barrel] >> 6)
    assert ecal_geometry.crystals().sum() == 61_200 + 14_648


def test_the_map_has_the_energy_and_a_square_around_each_damaged_tower(result):
    figure = plot.ecal_map([result.of_events(0, 5), result.of_events(5, 12)])
    hits = result["rechits"]
    hottest = hits["detid"][np.argmax(np.where(hits["detid"] != 0, hits["energy"], 0))]
    ieta, iphi = int(hottest >> 9 & 127), int(hottest & 511)
    shown = figure.axes[0].images[0].get_array()[84 + ieta if hottest >> 16 & 1 else 85 - ieta, iphi - 1]
    assert shown == pytest.approx(hits["energy"][hits["detid"] == hottest].sum())

    damaged = {(error.fed, error.tower) for error in result.errors if error.tower and 610 <= error.fed <= 645}
    rims = set()
    for fed, tower in damaged:
        eta, phi = divmod(tower - 1, 4)
        plus = fed >= 628
        left = 20 * ((fed - 610) % 18) + 5 * (3 - phi if plus else phi) + 0.5
        bottom = 5 * eta if plus else -5 * eta - 5
        rims |= {(left + x, bottom + y) for x in range(6) for y in range(6) if {x, y} & {0, 5}}
    drawn = artist(figure, "damaged_towers").get_xydata().tolist()
    assert {(x, y) for x, y in drawn if not np.isnan(x)} == rims != set()
    assert f"for lack of the endcap map: {(hits['detid'] == 0).sum():,}" in texts(figure)


def test_an_endcap_map_places_towers_without_hits(result, tmp_path):
    error = next(error for error in result.errors if error.tower and not 610 <= error.fed <= 645)
    side = 1 if error.fed > 645 else -1
    (tmp_path / "map.csv").write_text(f"dcc,tower,ix,iy,iz\n{error.fed - 600},{error.tower},30,20,{side}\n")
    figure = plot.ecal_map(result, endcap_map=tmp_path / "map.csv")
    (axes,) = (axes for axes in figure.axes if axes.get_label() == ("EE+" if side > 0 else "EE-"))
    outline = artist(axes, "damaged_towers").get_xydata()
    assert (np.nanmin(outline, axis=0).tolist(), np.nanmax(outline, axis=0).tolist()) == ([29.5, 19.5], [30.5, 20.5])


def test_the_endcaps_agree_with_the_reference_wiring(start_server, reference_conditions, shared):
    sums = ecal.EnergyMap()
    with levee.Client(start_server("--conditions", reference_conditions).address) as client:
        sums.add(client.submit("ecal", shared / "ecal/data/full_readout.raw", tables=ecal.TABLES))
    wiring = ecal_geometry.barrel_towers()
    ecal_geometry.add_endcap_towers(wiring, reference_conditions / "ecal_endcap_map.csv")
    assert np.array_equal(wiring != 0, ecal_geometry.crystals())
    seen = sums.towers != 0
    assert seen.sum() > 75_000
    assert np.array_equal(sums.towers[seen], wiring[seen])


def test_the_bars_count_the_errors(result):
    bars = plot.error_counts(result, "fed").axes[0].containers
    drawn = {(each.get_label(), round(bar.get_center()[0])): bar.get_height() for each in bars for bar in each}
    expected = Counter((f"{error.kind} (4)", error.fed) for error in result.errors)
    assert +Counter(drawn) == expected


def test_the_command_draws_what_it_can(server, path, tmp_path, capsys):
    def status(*words):
        return main([*map(str, words), "--server", server.address, "--out", str(tmp_path / "out.png")])

    assert status("ecal", tmp_path / "absent") == 1
    assert status("ecal", path, "--event", 99) == 1
    assert "there is no event 99" in capsys.readouterr().err
    assert not (tmp_path / "out.png").exists()
    assert status("errors", "ecal", path, tmp_path / "absent") == 1
    errors = imread(tmp_path / "out.png")
    assert status("ecal", path, "--event", 2) == 0
    assert imread(tmp_path / "out.png").shape != errors.shape
