import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.prediction.kept_models import keep_signature
from cohortlens.analytics.features.prediction.signatures.chosen import choose
from cohortlens.analytics.features.prediction.signatures.cohorts import prepare
from cohortlens.analytics.features.prediction.signatures.evidence import added_value
from cohortlens.analytics.features.prediction.signatures.options import SignatureOptions
from cohortlens.analytics.features.prediction.signatures.pasted import parse
from cohortlens.analytics.features.prediction.signatures.stored_scores import add_signature_score
from cohortlens.dashboard.cli import main
from cohortlens.data.examples.simulated_expression import PROGNOSTIC
from tests.analytics.features.prediction.signatures.patients import as_cohort, outcomes_shuffled, studies

TRUTH = "Truth: " + " + ".join(f"{weight}*{gene}" for gene, weight in PROGNOSTIC.items())
OPTIONS = {"split_by": "study", "families": ["coxboost"], "candidates": 25}


@pytest.fixture(scope="module")
def example():
    return cohortlens.load("simulated-expression")


@pytest.fixture(scope="module")
def result(example):
    compare = [TRUTH, "Noise: SIM001, SIM002, SIM079, BRCA9", "Backwards: -1*SIM003"]
    return cohortlens.run("signature", example, compare=compare, **OPTIONS)


def test_the_planted_genes_lead_with_their_signs_and_are_stable(result):
    top = result.tables["genes"].head(3)
    assert all(np.sign(PROGNOSTIC[gene]) == np.sign(weight) for gene, weight, _ in top.rows())
    assert top["stability"].min() >= 0.7
    assert result.tables["genes"].filter(~pl.col("gene").is_in(list(PROGNOSTIC)))["stability"].mean() < 0.5
    assert result.figures["genes"].traces[0]["x"][:3] == top["weight"].to_list()


def test_the_score_is_the_weighted_sum_of_z_scores_within_each_cohort_cut_at_the_training_median(
    example, result
):
    terms = (
        w * (pl.col(g) - pl.col(g).mean()) / pl.col(g).std(ddof=0)
        for g, w, _ in result.tables["genes"].rows()
    )
    total = example.frame.select(pl.sum_horizontal(terms).over("study")).to_series()
    scores = result.tables["scores"]
    assert scores["score"].to_numpy() == pytest.approx(
        (total - total.filter(scores["used_to_fit"]).median()).to_numpy()
    )
    high = dict(example.frame.filter(scores["score"] > 0).group_by("study").len().rows())
    assert dict(result.tables["cohorts"].select("cohort", "high_risk").rows()) == high
    assert high["Study A"] == 140


def test_each_cohort_has_curves_and_roc_and_says_what_part_it_played(result):
    roles = dict(result.tables["cohorts"].select("cohort", "role").rows())
    assert roles == {"Study A": "used to fit"} | {f"Study {s}": "used in selection" for s in "BCD"}
    assert [result.figures[f"curves_{n}"].title for n in (1, 2, 3, 4)] == list(roles)
    curves = [t for t in result.figures["roc"].traces if t["name"] != "chance"]
    assert [np.trapezoid(t["y"], t["x"]) for t in curves] == pytest.approx(
        result.tables["roc"]["auc"].to_list(), abs=0.005
    )


def test_the_meta_analysis_leaves_the_training_cohort_out_and_matches_separate_cox_models(example, result):
    table = result.tables["meta_analysis"]
    assert table["cohort"].to_list()[:3] == ["Study B", "Study C", "Study D"]
    own = example.frame.with_columns(result.tables["scores"]["score"]).filter(study="Study B")
    alone = cohortlens.run(
        "cox", cohortlens.from_frame(own.select("os_months", "os_status", "score")), covariates=["score"]
    )
    assert table["hr"][0] == pytest.approx(next(iter(alone.tables.values()))["hr"][0])
    assert result.summary["hr_low"] > 1


def test_it_adds_to_age_and_stage_and_a_signature_of_noise_does_not(result):
    assert result.summary["added_c_index"] > 0.04
    noise = studies((160, 150, 150))
    noise = noise.with_columns(pl.col("^SIM.*$").shuffle(1))
    found = cohortlens.run("signature", as_cohort(noise), split_by="study", combination="SuperPC")
    assert found.summary["added_c_index"] < 0.01
    assert found.summary["clinical_c_index"] > 0.53
    assert "not significant" in found.headline
    assert "not significant" not in result.headline


def test_a_cohorts_own_outcomes_do_not_set_the_weight_that_the_signature_gets_in_it():
    def joint_scores(frame):
        context, options = Context(as_cohort(frame)), SignatureOptions(**OPTIONS)
        study = prepare(context, options)
        scores, _ = added_value(choose(context, study, options), study.problem.baseline_variables)
        return scores["Clinical and signature"][study.training_rows]

    frame = studies()
    shuffled = outcomes_shuffled(frame, 0, frame["study"] == "Study A")
    assert joint_scores(shuffled) == pytest.approx(joint_scores(frame))


def test_pasted_signatures_are_judged_on_the_same_patients_and_their_gaps_are_named(result):
    c = dict(result.tables["comparison"].select("score", "c_index").rows())
    assert c["Truth"] > c["Signature, held out"] - 0.005 > c["Noise"] + 0.05
    assert c["Backwards"] < 0.45
    assert "Noise was scored without BRCA9, which the data lack." in result.notes
    assert "In Study D, Noise was scored without SIM079." in result.notes


@pytest.mark.parametrize(
    "text",
    [
        "Mine: 0.3*NKX2-1 - 0.2*HLA-DRA",
        "Mine:0.3*NKX2-1-0.2*HLA-DRA",
        "Mine: Risk score = (0.3 × expression of NKX2-1) + (−0.2 × HLA-DRA expression)",
        "Mine: NKX2-1=0.3, HLA-DRA=-0.2",
        "Mine: Gene\tCoef\nNKX2-1\t0.3\nHLA-DRA\t-2e-1",
        "Mine: NKX2-1 * 0.3 - HLA-DRA * .2",
        "Mine: NKX2-1: 0.3, HLA-DRA: -0.2",
        "Mine: NKX2-1,0.3\nHLA-DRA,-0.2",
        "Mine = 0.3 x NKX2-1 - 0.2 x HLA-DRA",
    ],
)
def test_a_signature_reads_the_same_however_a_paper_or_sheet_writes_it(text):
    found = parse(text, "Unnamed")
    assert (found.name, found.weights) == ("Mine", {"NKX2-1": 0.3, "HLA-DRA": -0.2})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,3*TP53 + 0,2*KRAS", "decimal commas"),
        ("0.3*TP53 + KRAS", "do not pair up"),
        ("TP53 - KRAS", "needs a weight for each gene"),
        ("TP53, tp53", "twice"),
        ("Empty:", "must name 1 to"),
    ],
)
def test_an_ambiguous_signature_is_refused_with_its_cause(text, cause):
    with pytest.raises(cohortlens.InputError, match=cause):
        parse(text, "Unnamed")


def test_a_pasted_signature_cannot_use_the_outcome(example):
    with pytest.raises(cohortlens.InputError, match="cannot be scored"):
        cohortlens.run("signature", example, compare=["Cheat: -1*os_months"], **OPTIONS)


def test_trees_get_signed_weights_too(example):
    genes = cohortlens.run(
        "signature", example, split_by="study", combination="stepcox forward+rsf", candidates=8
    ).tables["genes"]
    assert all(np.sign(PROGNOSTIC[gene]) == np.sign(weight) for gene, weight, _ in genes.head(3).rows())


def test_the_stored_score_marks_those_used_to_fit_and_shows_no_gap_that_fitting_made(empty_home):
    cohort = as_cohort(outcomes_shuffled(studies((150, 60)), 2))
    found = cohortlens.run("signature", cohort, split_by="study", combination="StepCox forward", folds=3)
    saved = add_signature_score(cohort, found, "Score")
    assert (saved.column("Score fitted") == "used to fit").to_list() == [True] * 150 + [False] * 60
    assert saved.numbers("Score")[150:] == pytest.approx(found.tables["scores"]["score"][150:].to_numpy())
    assert found.tables["cohorts"].filter(role="used to fit")["logrank_p"][0] < 0.001
    for side in ("used to fit", "not used to fit"):
        curves = cohortlens.run("survival", saved, where=f"Score fitted = {side}", by="Score", cut="0")
        assert curves.summary["logrank_p"] > 0.05
    with pytest.raises(cohortlens.InputError, match="already has a column age"):
        add_signature_score(cohort, found, "age")


def test_the_command_line_stores_a_score(empty_home, capsys):
    assert (
        main(["score", "Risk", "simulated-expression", "--split-by", "study", "--families", "superpc"]) == 0
    )
    assert "simulated-expression with scores" in capsys.readouterr().out
    assert (
        cohortlens.run("survival", cohortlens.load("simulated-expression with scores"), by="Risk").summary[
            "hr"
        ]
        > 1.3
    )


def test_counts_give_the_signature_of_their_logarithms_and_so_does_the_kept_model(empty_home):
    frame = studies(sizes=(120, 60))
    genes = pl.col("^SIM.*$")
    logs = frame.with_columns((genes - genes.min()) * 2)
    found = []
    for name, cohort in (
        ("logs", as_cohort(logs)),
        ("counts", as_cohort(logs.with_columns((genes * np.log(2)).exp() - 1))),
    ):
        result = cohortlens.run("signature", cohort, compare=["Two: 1*SIM003 - 1*SIM014"], **OPTIONS)
        assert ("log2(1 + x)" in result.methods) == (name == "counts")
        keep_signature(name, cohort, **OPTIONS)
        applied = cohortlens.run("apply", cohort, model=name).tables["predictions"]
        found.append(
            [*result.tables["genes"]["weight"], *applied.select(pl.col(pl.Float64)).to_numpy().ravel()]
        )
    assert found[1] == pytest.approx(found[0], rel=1e-4, nan_ok=True)
