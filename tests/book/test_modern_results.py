"""What a reader's chapters write and print, with their default noise."""

from pathlib import Path

import pandas as pd
import pytest

import gwlib
from gwlib.companion.record import Record
from gwlib.companion.settings import QUICK_VARIABLE
from gwlib.companion.sources import find_notebook, read_notebook
from gwlib.publish.command import main
from gwlib.publish.shown_code import list_shown_code

pytestmark = pytest.mark.slow

SOURCE = {"mass_1_source": 20, "mass_2_source": 30, "redshift": 0.2, "chi_1": 0.4, "iota": 1.1}
SOURCE |= {"psi": 0.7, "ra": 4.0, "dec": 0.2, "phi_0": 2.6}


@pytest.fixture
def run_chapter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(QUICK_VARIABLE, "")  # `gwlib run` sets it, and this restores it

    def run_chapter(name, parameters):
        options = [word for item in parameters.items() for word in ("-p", *item)]
        main(["run", name, *map(str, options)])
        assert Record.read_json(tmp_path / "output", name).undescribed == []
        return pd.read_csv(f"output/{name}.csv")

    return run_chapter


def compute_verdict(source, model):
    return gwlib.fisher_verdict(model, gwlib.Network(noise_curve="o4"), gwlib.Source(**source))


def test_your_source_has_three_errors_for_everything_and_prints_its_verdicts(run_chapter, capsys):
    sizes = {"effective_samples": 1000, "realisations": 3, "workers": 1}
    table = run_chapter("your_source", SOURCE | sizes | {"waveform": "phenom_d"}).set_index(
        "parameter"
    )
    fisher = compute_verdict(SOURCE, gwlib.phenom_d()).fisher
    sigma = {name: fisher.sigma[name] for name in (*fisher.parameters, *fisher.derived)}
    sigma["sky_area_90"] = fisher.sky_area_90
    assert table.fisher_sigma.to_dict() == pytest.approx(sigma, rel=1e-4)
    assert table.truth[["mass_1_source", "chi_2"]].tolist() == pytest.approx([30, 0.4])
    assert (table.corrected_sigma / table.posterior_sigma).between(0.7, 1.3).all()
    assert (table.noisy_sigma_low < table.noisy_sigma_high).all()
    assert table.verdict[["phi_0", "chi_1"]].tolist() == ["unmeasured", "prior edge"]
    assert table.snr.tolist() == pytest.approx([fisher.snr] * len(table))
    assert table.mass_2_source.tolist() == pytest.approx([20] * len(table))
    exported = pd.read_csv("output/your_source_bilby_samples.csv")
    assert exported.theta_jn.std() == pytest.approx(table.posterior_sigma["iota"], rel=0.1)
    printed = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line}
    assert all(printed[name].endswith(verdict) for name, verdict in table.verdict.items())


def test_your_catalogue_picks_each_model_and_keeps_a_source_that_is_too_loud(run_chapter, capsys):
    stars = SOURCE | {"mass_1_source": 1.5, "mass_2_source": 1.3, "redshift": 0.02, "chi_1": 0}
    stars |= {"lambda_1": 300, "lambda_2": 600}
    sources = pd.DataFrame([SOURCE, stars, SOURCE | {"redshift": 1e-4}])
    sources.assign(**{"snr_[note]": "text"}).to_csv("sources.csv", index=False)
    overrides = {"catalogue_file": "sources.csv", "snr_threshold": 1000, "workers": 1}
    table = run_chapter("your_catalogue", overrides)
    aligned_model = gwlib.named_waveform("IMRPhenomXHM")
    for row, source, model in [(0, SOURCE, aligned_model), (1, stars, gwlib.phenom_d_tidal())]:
        verdict, result_row = compute_verdict(source, model), table.iloc[row]
        assert result_row.waveform == model.name
        for name, sigma in verdict.fisher.sigma.items():
            assert result_row[f"sigma_{name}"] == pytest.approx(sigma, rel=1e-3)
        # Rounding makes the two runs independent. These widths scatter by 4%, and that of eta more.
        for name in ("chirp_mass", "mass_ratio", "luminosity_distance"):
            expected = verdict.corrected.sigma[name]
            assert result_row[f"corrected_sigma_{name}"] == pytest.approx(expected, rel=0.2)
    assert table.verdict_eta.isna().tolist() == [False, False, True]
    assert table.sigma_eta[2] > 0
    assert (
        "snr_[note]\n    A column of the input"
        in Path("output/your_catalogue.columns.txt").read_text()
    )
    printed, progress = capsys.readouterr()
    assert "IMRPhenomXHM was not used" in table.fallback_reason[2]
    assert "Read 3 of the 3 rows" in progress
    assert progress.index("quick choice") < progress.index("verdicts, in batches")
    assert "1 of them have an SNR of 1000 or more" in printed
    assert "at most 3000" in printed


def test_your_source_takes_other_codes_names_and_asks_for_an_unclear_frame(run_chapter):
    overrides = {"q": 0.8, "z": 0.2, "cos_theta_jn": 0.5, "effective_samples": 100}
    overrides["waveform"] = "phenom_d"
    truth = run_chapter("your_source", overrides | {"m1_source": 30}).set_index("parameter").truth
    assert truth[["mass_1", "mass_2", "iota"]].tolist() == pytest.approx([36, 28.8, 1.0472], 1e-4)
    with pytest.raises(SystemExit, match="mass_frame"):
        run_chapter("your_source", overrides | {"m1": 30})


def test_your_sources_computation_runs_as_copied_and_its_results_can_be_read():
    values = {"source_values": {"mass_1": 36, "mass_2": 29, "snr": 24}, "waveform": "phenom_d"}
    notebook, namespace = read_notebook(find_notebook("your_source")), {}
    exec("\n".join(list_shown_code(notebook, values | {"effective_samples": 1000})), namespace)
    verdict, posterior = namespace["verdict"], namespace["posterior"]
    ratios = verdict.to_dataframe().corrected_sigma / posterior.to_dataframe().sigma
    assert ratios.between(0.7, 1.3).all()
    assert "*" not in repr(posterior) + repr(verdict.corrected)
    assert "has not converged" in repr(gwlib.ConvergenceError("", posterior).posterior)
    pair_axes = gwlib.plot_corner(verdict, posterior, parameters=["mass_1", "chi_eff"]).axes[1]
    (contour,) = pair_axes.collections[0].get_paths()
    is_inside = contour.contains_points(pair_axes.lines[0].get_xydata())
    assert is_inside.mean() == pytest.approx(0.9, abs=0.05)
