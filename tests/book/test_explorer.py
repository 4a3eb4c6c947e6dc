"""The explorer shows what gwlib computes."""

import numpy as np
import pytest

import gwlib
from gwlib.companion.published import read_published_table
from gwlib.companion.vitale import FREE_PARAMETERS, LABELS

pytestmark = pytest.mark.browser


def move_slider(page, name, fraction):
    """Move a slider this far along, and read the value beside it."""
    slider = page.locator(f".explorer [type=range][name={name}]")
    slider.fill(str(round(fraction * int(slider.get_attribute("max")))))
    return float(page.locator(f".explorer [type=text][name={name}]").input_value())


def parse_numbers(cells):
    """A table's cells as numbers, with infinity for a word."""
    plain = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹−", "-0123456789-")
    texts = (cell.replace("×10", "e").translate(plain) for cell in cells)
    return [np.inf if text.isalpha() else float(text) for text in texts]


def type_value(tab, name, text):
    """Type in a box, and return the value that it then holds."""
    box = f".explorer [type=text][name={name}]"
    tab.fill(box, text)
    tab.press(box, "Enter")
    return tab.evaluate(f"document.querySelector('{box}').value")


def get_texts(tab, selector):
    return tab.evaluate(f"[...document.querySelectorAll('{selector}')].map(e => e.textContent)")


def test_explorer_shows_gwlibs_numbers(page, site):
    page.goto(site + "explorer.html")
    drawings, diverged = set(), 0
    for detector, fractions in [
        ("aligo", (0, 0, 1)),
        ("aligo", (0.75, 1, 0.1)),
        ("advirgo", (1, 0.4, 0)),
        ("iligo", (0.4, 0.8, 0.5)),
    ]:
        page.select_option("#explorer select", LABELS[detector])
        names = ("total_mass", "eta", "snr")
        chosen = {
            name: move_slider(page, name, x) for name, x in zip(names, fractions, strict=True)
        }
        network = gwlib.Network("H1", detector, earth="still")
        terms = gwlib.second_order(
            gwlib.phenom_a(), network, gwlib.Source(**chosen), FREE_PARAMETERS
        )
        units = {"total_mass": 100 / chosen["total_mass"], "eta": 100 / chosen["eta"]}
        expected = [
            (
                terms.bound[name] * abs(unit),
                terms.sigma[name] * abs(unit),
                np.inf if terms.diverged[name] else terms.bias[name] * unit,
                terms.negligible_snr(0.05)[name],
            )
            for name, unit in (units | {"geocent_time": -1e3, "phi_0": 1}).items()
        ]
        cells = page.locator("#explorer td").all_inner_texts()
        assert cells.count("diverged") == 2 * sum(
            terms.diverged[name] for name in FREE_PARAMETERS[1:]
        )
        diverged += cells.count("diverged")
        assert not [cell for cell in cells if "0.000" in cell]
        np.testing.assert_allclose(
            parse_numbers(cells), np.ravel(expected), rtol=5.1e-3
        )  # three digits
        drawings.add(page.locator("#explorer .panels path.sigma").first.get_attribute("d"))
    assert len(drawings) == 4
    assert diverged


def test_todays_view_shows_gwlibs_numbers(tab, site):
    tab.goto(site + "explorer.html")
    for name, text in {"today_mass": "15", "today_spin": "0.5", "today_snr": "10"}.items():
        assert type_value(tab, name, text) == text
    model, network = gwlib.phenom_d(), gwlib.Network(["H1", "L1", "V1"], "o4")
    angles = {"iota": 1.1, "psi": 0.7, "ra": 4.0, "dec": 0.2, "gmst": 0.0}
    source = gwlib.Source(total_mass=15, mass_ratio=0.7, chi_1=0.5, chi_2=0.5, snr=10, **angles)
    source = network.place(model, source)
    units = {"chirp_mass": 100 / source["chirp_mass"], "mass_ratio": 1, "chi_eff": 1}
    units |= {"luminosity_distance": 100 / source["luminosity_distance"], "iota": 1}
    fisher, corrected = (
        np.array(
            [*(forecast.sigma[name] * unit for name, unit in units.items()), forecast.sky_area_90]
        )
        for forecast in (
            gwlib.fisher_forecast(model, network, source),
            gwlib.corrected_forecast(model, network, source),
        )
    )
    expected = np.column_stack([fisher, corrected, fisher / corrected]).ravel()
    np.testing.assert_allclose(
        parse_numbers(get_texts(tab, "#explorer-today td")), expected, rtol=6e-3
    )


@pytest.mark.parametrize("site", ["disk", "server"], indirect=True)
def test_back_shows_the_chosen_values_with_their_numbers(tab, site):
    state = """[...document.querySelectorAll('.explorer :is(input, select, td)')]
        .map(each => each.value ?? each.textContent)"""
    tab.goto(site + "explorer.html")
    initial_state = tab.evaluate(state)
    tab.press("#explorer select", "End")
    assert type_value(tab, "snr", "37.5") == "37.5"
    assert type_value(tab, "today_spin", "0.5") == "0.5"
    chosen = tab.evaluate(state)
    assert chosen != initial_state
    assert LABELS["iligo"] in chosen
    tab.goto(site + "bibliography.html")
    tab.go_back()
    assert tab.evaluate(state) == chosen


def test_back_after_a_contents_link_shows_the_values_in_the_address(tab, site):
    state = """[...document.querySelectorAll('.explorer :is(input, td)')]
        .map(each => each.value ?? each.textContent)"""
    tab.goto(site + "explorer.html")
    type_value(tab, "snr", "20")
    first_state = tab.evaluate(state)
    tab.click(".bd-sidebar-secondary a[href='#try-this']")
    tab.wait_for_function("location.hash === '#try-this'")
    type_value(tab, "snr", "40")
    type_value(tab, "today_spin", "0.5")
    second_state = tab.evaluate(state)
    assert second_state != first_state
    for step, query, expected_state in [
        (-1, "?snr=20", first_state),
        (1, "?snr=40&today_spin=0.5", second_state),
    ]:
        tab.evaluate(f"history.go({step})")
        tab.wait_for_function(f"location.search === '{query}'")
        assert tab.evaluate(state) == expected_state


def test_the_mass_ratios_of_the_papers_tables_can_be_chosen(page, site):
    page.goto(site + "explorer.html?total_mass=100")
    table = read_published_table("vitale_fig2")
    bounds = table.query(
        "detector == 'aligo' and total_mass == 100 and parameter == 'time_ms'"
        " and quantity == 'sigma1'"
    )
    assert 0.2222 in bounds.eta.to_numpy()
    for row in bounds.itertuples():
        assert type_value(page, "eta", str(row.eta)) == str(row.eta)
        time_bound = parse_numbers(get_texts(page, "#explorer tr:nth-child(3) td"))[0]
        assert time_bound == pytest.approx(row.value, rel=0.015)


def test_a_mass_ratio_outside_the_calibration_is_marked(page, site):
    page.goto(site + "explorer.html")
    warning = page.locator("#explorer [role=alert]")
    for eta, is_calibrated in {"0.1": False, "0.16": True, "0.13": False, "0.25": True}.items():
        assert type_value(page, "eta", eta) == eta
        expected_text = f"IMRPhenomA is not calibrated at η = {eta},"
        assert (expected_text in warning.inner_text()) != is_calibrated
        assert warning.is_visible() != is_calibrated


def test_a_typed_value_is_used_or_explained(tab, site):
    tab.goto(site + "explorer.html?total_mass=nonsense&detector=none")
    bound = parse_numbers(get_texts(tab, "#explorer td"))[0]
    assert type_value(tab, "snr", "12.5") == "12.5"
    assert parse_numbers(get_texts(tab, "#explorer td"))[0] == pytest.approx(
        bound * 10 / 12.5, rel=0.01
    )
    assert get_texts(tab, "#explorer [role=status]") == [""]
    assert type_value(tab, "total_mass", "5000") == "300"
    assert "runs from 4 to 300" in get_texts(tab, "#explorer [role=status]")[0]
    assert type_value(tab, "total_mass", "<b>") == "300"
    assert "“<b>” is not a number" in get_texts(tab, "#explorer [role=status]")[0]


@pytest.mark.parametrize("view, name", [("explorer", "snr"), ("explorer-today", "today_snr")])
def test_the_curves_move_with_the_snr_and_the_axes_do_not(page, site, view, name):
    page.goto(site + "explorer.html")
    curves, axes = set(), set()
    for fraction in (0, 1):
        move_slider(page, name, fraction)
        curves.add(page.locator(f"#{view} .panels path.bound").first.get_attribute("d"))
        axes.add(
            str(page.locator(f"#{view} text").evaluate_all("all => all.map(e => e.outerHTML)"))
        )
    assert (len(curves), len(axes)) == (2, 1)


def test_every_cell_without_a_number_has_a_reason(page, site):
    page.goto(site + "explorer.html?snr=5")
    page.select_option("#explorer select", LABELS["iligo"])
    seen = set()
    for fraction in np.linspace(0, 1, 12):
        move_slider(page, "total_mass", fraction)
        words = {
            cell for cell in get_texts(page, "#explorer td") if not any(map(str.isdigit, cell))
        }
        assert words == set(get_texts(page, "#explorer .reasons b"))
        seen |= words
    assert seen


def test_explorer_data_are_small(book):
    scripts = list((book / "html" / "results").glob("explorer_*.js"))
    assert len(scripts) == 2
    assert sum(script.stat().st_size for script in scripts) < 2e6
