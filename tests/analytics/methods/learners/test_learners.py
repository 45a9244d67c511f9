import numpy as np
import pytest
from sklearn import discriminant_analysis, naive_bayes, neighbors, pipeline, preprocessing, svm

from cohortlens.analytics.features.prediction.kept import serialization
from cohortlens.analytics.methods.learners import Model, Settings, all_learners, find_learner
from cohortlens.analytics.methods.learners.feature_selection import Rules, select
from cohortlens.analytics.methods.learners.svm_knn import solve_ls_svm
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.performance import main_score

BOTH = "linear lasso ridge elastic-net xgboost forest"
NAMES = {
    "class": f"{BOTH} cart network ls-svm svm knn naive-bayes pca-lda",
    "number": f"{BOTH} cart network ls-svm svm knn",
    "survival": f"{BOTH} boosted-cox",
}
SETTINGS = Settings(trees=30)


def simulated(task, n=400, columns=3):
    random = np.random.default_rng(1)
    x = random.normal(size=(n, columns))
    risk, x = 2.5 * x[:, 0], x * np.resize([100, 1, 0.01], columns) + 5
    return x, {
        "class": Target.classes(risk + random.logistic(size=n) > 0),
        "number": Target.numbers(50 + risk + random.normal(size=n)),
        "survival": Target.survival(random.exponential(np.exp(-risk)), random.random(n) < 0.8),
    }[task]


def fit(name, x, target):
    return find_learner(name, target.task).fit(x, target, SETTINGS)


@pytest.mark.parametrize(("task", "name"), [(task, name) for task in NAMES for name in NAMES[task].split()])
def test_every_learner_finds_a_signal_the_right_way_round_and_survives_being_kept(task, name, tmp_path):
    x, target = simulated(task)
    model = fit(name, x[:250], target[:250])
    scores = model.score(x[250:])
    assert main_score(scores, target[250:]).value > {"class": 0.82, "number": 0.7, "survival": 0.8}[task]
    serialization.write(model, tmp_path)
    assert serialization.read(tmp_path, lambda _: True).score(x[250:]).tolist() == scores.tolist()


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("naive-bayes", naive_bayes.GaussianNB(var_smoothing=0)),
        ("pca-lda", discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr")),
        ("knn", neighbors.KNeighborsClassifier(15)),
    ],
)
def test_probabilities_are_scikit_learns(name, theirs):
    x, target = simulated("class")
    model = fit(name, x[:300], target[:300])
    ours = model.score(x[300:])
    ours = 1 / (1 + np.exp(-ours)) if model.scale == "log-odds" else ours
    reference = pipeline.make_pipeline(preprocessing.StandardScaler(), theirs).fit(x[:300], target.y[:300])
    assert ours == pytest.approx(reference.predict_proba(x[300:])[:, 1], abs=1e-6)


def test_the_svm_ranks_patients_as_scikit_learns_does():
    x, target = simulated("class")
    theirs = pipeline.make_pipeline(preprocessing.StandardScaler(), svm.SVC()).fit(x, target.y)
    assert np.corrcoef(fit("svm", x, target).score(x), theirs.decision_function(x))[0, 1] > 0.99999


def test_the_ls_svm_of_two_patients_by_hand():
    # By symmetry b = 0 and α = ±1 / (1 + 1/γ − exp(−4/σ²)). Alone, each predicts its own label.
    weights, intercept, left_out = solve_ls_svm(
        np.array([[-1.0], [1.0]]), np.array([-1, 1]), np.ones(2), 5, 2
    )
    assert weights == pytest.approx(np.array([-1, 1]) / (1.2 - np.exp(-2)))
    assert intercept == pytest.approx(0)
    assert left_out == pytest.approx([1, -1])


@pytest.mark.parametrize("name", ["network", "ls-svm", "svm", "xgboost"])
def test_flexible_learners_find_an_interaction_that_no_line_can(name):
    x = np.random.default_rng(0).normal(size=(600, 2))
    target = Target.classes(x[:, 0] * x[:, 1] > 0)
    assert main_score(fit(name, x[:400], target[:400]).score(x[400:]), target[400:]).value > 0.95


def test_cart_is_pruned_to_the_one_true_split():
    random = np.random.default_rng(0)
    x = random.random((600, 4))
    tree = fit("cart", x, Target.classes(random.random(600) < np.where(x[:, 2] > 0.4, 0.9, 0.1)))
    assert (len(tree.left), tree.feature[0]) == (3, 2)
    assert tree.threshold[0] == pytest.approx(0.4, abs=0.02)


@pytest.mark.parametrize("task", NAMES)
@pytest.mark.parametrize("steps", [("univariate", "multivariable", "lasso"), ("shap",)])
def test_selection_keeps_the_signal_and_drops_most_noise(task, steps):
    x, target = simulated(task, columns=30)
    kept = select(x, target, Rules(steps, top_k=3), 0).survivors[-1]
    assert 0 in kept
    assert len(kept) <= 4


@pytest.mark.parametrize("task", ["class", "survival"])
def test_boosting_finds_a_mutation_among_thousands_and_its_inner_scores_stay_honest(task):
    random = np.random.default_rng(0)
    x = (random.random((150, 3000)) < 0.3) * 1.0

    def target(risk):
        if task == "class":
            return Target.classes(risk + random.logistic(size=150) > 1)
        return Target.survival(random.exponential(np.exp(-risk)), np.full(150, True))

    model, noise = fit("xgboost", x, target(4 * x[:, 2500])), target(np.ones(150))
    new = (random.random((500, 3000)) < 0.3) * 1.0
    assert np.corrcoef(model.score(new), new[:, 2500])[0, 1] > 0.8
    assert main_score(fit("xgboost", x, noise).out_of_sample, noise).value < 0.62


def test_every_kind_of_model_has_a_stored_tag_of_its_own():
    all_learners()
    kinds = Model.__subclasses__()
    for kind in kinds:
        kinds += kind.__subclasses__()
    assert set(kinds) <= set(serialization.STORED_TAGS)
    assert len(set(serialization.STORED_TAGS.values())) == len(serialization.STORED_TAGS)
