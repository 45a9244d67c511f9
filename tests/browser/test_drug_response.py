"""From a screen's files to an explained prediction on a slide, and from a dot to its patient."""

import pytest
from playwright.sync_api import expect

from tests.analytics.export.reading import squeezed, texts
from tests.analytics.features.drug_response.screens import QUICK, completion, frames, mock_chat, write
from tests.browser.uploading import open_files

pytestmark = pytest.mark.usefixtures("empty_home")


def test_an_uploaded_screen_becomes_an_explained_prediction_on_a_slide(dashboard, tmp_path, monkeypatch):
    page = dashboard.page
    open_files(dashboard, *write(tmp_path, *frames(lines=80)))
    dashboard.click("Drug response")
    assert dashboard.headline.startswith("80 lines and 6 drugs")

    dashboard.go(options=QUICK).click("Predict")
    assert "drug means" in dashboard.headline
    expect(page.locator("#result-notes")).to_contain_text("Z_SCORE")

    with mock_chat((401, b""), (200, completion("<b>Bold</b> [words](x)"))) as (url, received):
        monkeypatch.setenv("COHORTLENS_CHAT_URL", url)
        monkeypatch.setenv("COHORTLENS_CHAT_MODEL", "mock")
        dashboard.click("Explain").choose("Drug", "Compound 01").choose("With features", "EGFR: mutated")
        finding = dashboard.headline
        assert finding.startswith("A new line (EGFR mutated) with Compound 01: predicted LN_IC50")
        dashboard.click("Summary in words")
        shown = page.inner_text("#chat-request")
        assert not received
        dashboard.click("Send")
        expect(page.locator("#chat-reply")).to_contain_text("status 401")
        expect(page.locator("#drug-summary")).to_contain_text("has the listed target EGFR")
        dashboard.click("Send")
        expect(page.locator(".model-written")).to_have_text("<b>Bold</b> [words](x)")
        expect(page.locator("#chat-reply")).to_contain_text("Written by the language model mock")
    assert [body.decode() in shown for _, _, body in received] == [True, True]
    page.keyboard.press("Escape")

    dashboard.click("Add to slides").click("Slides")
    with page.expect_download() as arriving:
        dashboard.click("Download").click("PowerPoint")
    slide = squeezed(*texts("pptx", arriving.value.path().read_bytes()))
    for words in (finding, "EGFR = mutated", "Predicted LN_IC50"):
        assert squeezed(words) in slide


def test_a_click_on_a_beeswarm_dot_draws_that_patients_waterfall_beside_it(dashboard):
    dashboard.open("gbsg2", "explain", models=["cox"], folds=3)
    dashboard.click_mark(".tile .point")
    swarm, waterfall = dashboard.page.evaluate(
        "[...document.querySelectorAll('.tile .js-plotly-plot')].map(plot => plot.data)"
    )
    view = dashboard.page.evaluate("cohortLens.view()")
    patient = view["options"]["model"]["patient"]
    drawn = waterfall[1]["x"]
    dots = [t["x"][t["customdata"].index(patient)] for t in swarm if patient in t["customdata"]]
    assert dots
    assert all(pytest.approx(dot, abs=1e-3) in drawn for dot in dots)


def test_a_pathway_chosen_in_explore_stays_in_sight_wherever_it_narrows(dashboard):
    page = dashboard.page
    dashboard.open("simulated-screen", "drug-screen", folds=2, searches=1).choose("Pathway", "EGFR signaling")
    for tab in ("Predict", "Explain"):
        dashboard.click(tab)
        expect(page.locator("#main-controls")).to_contain_text("EGFR signaling")
        expect(page.locator("#result-notes")).to_contain_text("Pathway: EGFR signaling")
