"""Every "Try this" command runs, and a chapter's prose stays true when its parameters change.

The chapters run in this process and share one store of studies, which spares each of them a
kernel, the imports and the compilation.
"""

import functools
import re
import shlex

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure

import gwlib
from gwlib.companion import markup
from gwlib.companion.record import Record
from gwlib.companion.settings import QUICK_VARIABLE
from gwlib.companion.sources import find_chapter_sources, get_declarations, read_notebook
from gwlib.companion.text import has_undefined_number
from gwlib.studies.store import STORE_VARIABLE

pytestmark = pytest.mark.xdist_group("try this")

# Below the sizes of `--quick`, and overriding any that an exercise asks for. Heavy binaries have
# short signals; `population` and `few_parameters` keep the light ones.
MIN_SIZES = {
    "better_forecasts": {"injections": 4, "mass_range": "5,15"},
    "cutoff": {"injections": 4, "realisations": 2, "snrs": 40}
    | {"mass_range": "5,15", "low_mass": "5,0.22,2"},
    "derivatives": {"random_sources": 1},
    "error_maps": {"mass_points": 30, "eta_points": 4},
    "estimator": {"check_pairs": 50, "check_snrs": 150, "snrs": "10,100"},
    "few_parameters": {"realisations": 4, "more_realisations": 8},
    "heavy_binaries": {"mass_points": 30},
    "inspiral_and_merger": {"mass_points": 30},
    "next_detectors": {"mergers": 300, "fisher_per_design": 4, "checked_holes": 0},
    "papers_today": {"total_mass_range": "30,80", "louder_snrs": 200, "mass_points": 4},
    "population": {"injections": 4, "effective_samples": 100},
    "real_events": {"least_snr": 26.5, "checked_events": 0, "f_low": 40},
    "sampler_checks": {"dimensions": 2, "test_samples": 200, "posterior_samples": 200},
    "suspects": {"injections": 4, "repeats": 2, "surface_points": 50},
    "your_catalogue": {"example_sources": 5},
    "your_source": {"effective_samples": 100},
    "your_waveform": {"effective_samples": 100},
}


def list_exercises(name):
    """The options of each command under a chapter's "Try this"."""
    cells = read_notebook(find_chapter_sources()[name]).cells
    section = "\n".join(cell.source for cell in cells).partition("## Try this")[2]
    spans = (" ".join(span.split()) for span in re.findall("`([^`]+)`", section))
    commands = (span for span in spans if span.startswith(("gwlib ", "-p ")))
    return [command.removeprefix(f"gwlib run {name} ") for command in commands]


EXERCISES = [(name, options) for name in find_chapter_sources() for options in list_exercises(name)]
QUICK_CHAPTERS = [
    name
    for name, source in find_chapter_sources().items()
    if b"quick" in source.read_bytes().lower()
]


def parse_options(options):
    words = shlex.split(options)
    assert set(words[::3]) == {"-p"}, f"{options} is not a list of this chapter's parameters"
    return dict(zip(words[1::3], words[2::3], strict=True))


def execute_in_process(name, overrides, edits=()):
    """Run a chapter's cells, with `overrides` injected as papermill does.

    Each of `edits` is a pair of old and new text, which is replaced in the shown cells.
    """
    notebook = read_notebook(find_chapter_sources()[name])
    shown_cells = [cell for cell in notebook.cells if "show-input" in cell.metadata.get("tags", [])]
    for old, new in edits:
        assert any(old in cell.source for cell in shown_cells), f"no shown cell contains {old}"
        for cell in shown_cells:
            cell.source = cell.source.replace(old, new)
    if "workers" in get_declarations(notebook):
        overrides = overrides | {"workers": 1}
    injected = "# Parameters\n" + "\n".join(
        f"{key} = {value!r}" for key, value in overrides.items()
    )
    namespace = {"__name__": "__main__", "In": []}
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        is_parameters = "parameters" in cell.metadata.get("tags", [])
        for code in [cell.source, injected] if is_parameters else [cell.source]:
            namespace["In"].append(code)
            exec(compile(code, name, "exec"), namespace)


@pytest.fixture(scope="module")
def run_quick(tmp_path_factory):
    """A function that runs a chapter with `--quick`, and returns its record and its prose.

    The prose is its paragraphs, captions and alt texts, as one line of text.
    """
    store_directory = tmp_path_factory.mktemp("store")

    def run_quick(name, overrides, edits=()):
        outputs, directory = [], tmp_path_factory.mktemp(name)
        with pytest.MonkeyPatch.context() as patch, plt.rc_context():
            patch.chdir(directory)
            patch.setenv(QUICK_VARIABLE, "1")
            patch.setenv(STORE_VARIABLE, str(store_directory))
            patch.setattr(markup, "display", lambda _, raw, metadata: outputs.append(metadata))
            patch.setattr(Figure, "savefig", save_thumbnail)
            write_noise_file("FILE")
            execute_in_process(name, overrides, edits)
        lines = "\n".join(metadata[markup.PAGE_KEY] for metadata in outputs).splitlines()
        # A table may mark an empty cell with a dash.
        prose = " ".join(line for line in lines if not line.startswith(("|", "<p ")))
        return Record.read_json(directory / "output", name), " ".join(prose.split())

    return run_quick


@pytest.fixture(scope="module")
def get_prose(run_quick):
    """A function that returns the prose of a run with these options, at the MIN_SIZES sizes."""

    @functools.cache
    def get_prose(name, options):
        overrides = parse_options(options)
        if "realisations" in overrides:
            overrides["realisations"] = 2
        return run_quick(name, overrides | MIN_SIZES.get(name, {}))[1]

    return get_prose


def save_thumbnail(figure, path, save=Figure.savefig, **_):
    """Draw each figure once and coarsely: that finds its errors in a fraction of the time."""
    if path.suffix == ".png":
        figure.set_layout_engine("none")
        save(figure, path, dpi=10)
    else:
        path.touch()


def write_noise_file(path):
    frequency = np.geomspace(10, 2000, 200)
    np.savetxt(path, np.c_[frequency, np.sqrt(gwlib.NOISE_CURVES["aligo"].psd(frequency))])


def test_every_chapter_with_something_to_try_has_a_command():
    assert set(find_chapter_sources()) - {name for name, _ in EXERCISES} == {
        "explorer",
        "misprints",
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", QUICK_CHAPTERS)
def test_quick_run_publishes_what_the_full_run_does(name, run_quick, request):
    """This replaces a quick build: the pages need the same items, values and claims from both."""
    if not request.config.getoption("--book"):
        pytest.skip("without --book, the `book` fixture is itself a quick build")
    expected = Record.read_json(request.getfixturevalue("book") / "results", name)
    record, _ = run_quick(name, {})
    assert record.changed == []
    for field in ("items", "values", "claims"):
        assert getattr(record, field).keys() == getattr(expected, field).keys(), field


@pytest.mark.parametrize(("name", "options"), EXERCISES)
@pytest.mark.slow
def test_exercise_runs_and_quotes_no_undefined_number(name, options, get_prose):
    prose = get_prose(name, options)
    print(prose)  # to read with `pytest -rP`
    assert not has_undefined_number(prose)


@pytest.mark.parametrize(
    ("name", "options", "false_statements"),
    [
        ("population", "-p distance_range 300,1000", ["explanation", "puzzle", "face-on"]),
        ("population", "-p sites H1", ["Three detectors", "face-on"]),
        ("better_forecasts", "-p sites H1,L1", ["Corrected ones lie"]),
        ("next_detectors", "-p waveform phenom_d", ["comes from the higher modes"]),
        ("few_parameters", "-p cutoff fixed", ["stands clear", "which is lower"]),
        ("papers_today", "-p chi_1 0 -p chi_2 0", ["other three cases", "does not always lower"]),
        ("real_events", "-p spin_prior flat", ["absence of precession"]),
        ("error_maps", "-p waveform taylorf2 -p max_total_mass 20", ["island", "ringdown"]),
        ("heavy_binaries", "-p snr 30", ["caution", "except at the highest"]),
        ("inspiral_and_merger", "-p snr 100", ["gets its minimum", "goes the other way"]),
    ],
)
@pytest.mark.slow
def test_chapter_leaves_out_what_its_run_does_not_show(name, options, false_statements, get_prose):
    prose = get_prose(name, options)
    print(prose)
    assert not has_undefined_number(prose)
    source = " ".join(find_chapter_sources()[name].read_text(encoding="utf-8").split())
    for words in false_statements:
        assert words in source, "the chapter was reworded, so this checks nothing"
        assert words not in prose


@pytest.mark.parametrize(
    ("name", "overrides"),
    [("few_parameters", {}), ("population", MIN_SIZES["population"] | {"mass_range": "5,15"})],
)
@pytest.mark.slow
def test_rodriguez_chapter_runs_with_another_model_and_is_not_scored(name, overrides, run_quick):
    edit = "gwlib.taylorf2(pn_order, amplitude, cutoff)", "gwlib.phenom_d()"
    record, prose = run_quick(name, overrides, [edit])
    assert "code changes `model`" in prose
    assert "The paper's values are left out" in prose
    assert not has_undefined_number(prose)
    assert {claim.verdict for claim in record.claims.values()} == {"not applicable"}
    assert record.undescribed == []


@pytest.mark.parametrize(
    ("edit", "expected_phrases"),
    [
        (
            ("gwlib.named_waveform(waveform)", "gwlib.phenom_d()"),
            ["code changes `model`", "IMRPhenomD signal", "has no answer in"],
        ),
        (
            ('"geocent_time", "phi_0", "total_mass"', '"phi_0", "chirp_mass"'),
            ["code changes `free_parameters`", "Error of the phase against SNR"],
        ),
    ],
)
@pytest.mark.slow
def test_error_tables_runs_with_other_physics_and_is_not_scored(edit, expected_phrases, run_quick):
    record, prose = run_quick("error_tables", {}, [edit])
    assert [words for words in expected_phrases if words not in prose] == []
    assert not has_undefined_number(prose)
    assert {claim.verdict for claim in record.claims.values()} == {"not applicable"}
    assert record.undescribed == []


@pytest.mark.slow
def test_plain_fisher_check_fails_for_one_wrong_digit(run_quick):
    record, prose = run_quick("derivatives", {}, [("0.66389", "0.66489")])
    assert record.claims["plain_fisher/errors_agree"].verdict == "differs"
    assert "The two do not agree" in prose


@pytest.mark.slow
def test_papers_today_names_an_edited_model_and_withholds_the_conclusion(run_quick):
    edit = "threshold_model = gwlib.phenom_a()", "threshold_model = gwlib.taylorf2(3.5)"
    _, prose = run_quick("papers_today", MIN_SIZES["papers_today"], [edit])
    assert "code changes `threshold_models`" in prose
    assert "The top row is for TaylorF2" in prose
    assert "does not show that their threshold carries over" in prose
    assert not has_undefined_number(prose)


@pytest.mark.slow
def test_cutoff_runs_with_another_model_and_reports_no_cusp(run_quick):
    edit = "gwlib.taylorf2(pn_order, amplitude)", "gwlib.phenom_a()"
    record, prose = run_quick("cutoff", MIN_SIZES["cutoff"], [edit])
    assert "code changes `model`" in prose
    assert not has_undefined_number(prose)
    assert any("gives a cusp" in text for text in record.withheld)
    assert record.undescribed == []


@pytest.mark.parametrize(
    ("options", "expected_phrases"),
    [
        ("-p sites ET -p snr 9", ["Earth turns", "There is no posterior", "errors can be trusted"]),
        ("-p mass_1 30 -p mass_2 30", ["masses are equal", "lies within", "Euclidean volume"]),
        ("-p chi_1 0.95 -p f_low '{V1: 50}'", ["outside", "0 of the 11", "V1 from 50 Hz"]),
        ("-p mass_1 36 -p mass_2 29 -p a_1 0.9 -p tilt_1 1.5", ["was dropped", "0 of the 11"]),
        (
            "-p snr 10 -p waveform IMRPhenomXHM -p reference_frequency 30"
            " -p mass_1 36 -p mass_2 29",
            ["There is no posterior", "need a SymPy model", "phase is defined at 30 Hz"],
        ),
        (
            "-p mass_1 36 -p mass_2 29 -p waveform none -p cutoff fixed",
            ["The model is the fallback, IMRPhenomD", "IMRPhenomXHM was not used"],
        ),
        ("-p mass_1 36 -p mass_2 29 -p snr 6", ["This result is the prior's"]),
        ("-p mass_1 36 -p mass_2 29 -p waveform taylorf2", ["gain from the cut-off belongs"]),
        (
            "-p mass_1 36 -p mass_2 29 -p distance_prior log -p spin_prior flat -p max_spin 0.3",
            ["logarithm of distance", "flat in each aligned spin up to 0.3"],
        ),
    ],
)
@pytest.mark.slow
def test_your_source_says_what_it_assumed(options, expected_phrases, get_prose):
    model_option = "" if "-p waveform" in options else " -p waveform phenom_d"
    prose = get_prose("your_source", options + model_option)
    assert not has_undefined_number(prose)
    prose = prose.replace("\\", "")  # a caution's punctuation is escaped for Markdown
    assert [words for words in expected_phrases if words not in prose] == []


@pytest.mark.slow
def test_your_source_defaults_to_a_precessing_model_for_tilted_spins(get_prose):
    """The run is that of the exercise, so `get_prose` has cached it."""
    (options,) = (options for options in list_exercises("your_source") if "tilt_1" in options)
    prose = get_prose("your_source", options)
    expected_phrases = ["IMRPhenomXPHM waveform", "of the 15 Fisher errors", "isotropic spins"]
    expected_phrases += ["effective spins and azimuths", "under bilby's names", "a SymPy model"]
    assert [words for words in expected_phrases if words not in prose] == []


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("-p a_1 0.5 -p chi_2 0.3", "a_1 cannot be mixed with chi_2"),
        ("-p a_1 0.5 -p tilt_1 1 -p iota 1", "tilt_1 cannot be mixed with iota"),
        ("-p theta_jn 1 -p iota 1", "theta_jn cannot be mixed with iota"),
        ("-p waveform IMRPhenomXYZ", "not an approximant of LALSuite"),
    ],
)
@pytest.mark.slow
def test_your_source_refuses_invalid_parameters(options, expected_message, get_prose):
    with pytest.raises(ValueError, match=expected_message):
        get_prose("your_source", options)


@pytest.mark.slow
def test_your_source_refuses_a_spin_that_the_model_lacks(get_prose):
    with pytest.raises(ValueError, match="chi_1 must be zero"):
        get_prose("your_source", "-p waveform taylorf2 -p chi_1 0.3")
