import cohortlens
from cohortlens.analytics.inputs import predictors


def test_the_default_takes_the_most_often_altered_genes_and_the_word_genes_takes_all(monkeypatch):
    monkeypatch.setattr(predictors, "MOST_DEFAULT_GENES", 3)
    cohort = cohortlens.load("simulated-nsclc")

    def mutations(names):
        return [v.name for v in predictors.named_features(cohort, names) if v.block == "mutation"]

    every = mutations(["genes"])
    assert len(every) > 10
    assert set(mutations([])) == set(sorted(every, key=lambda gene: -(cohort.codes(gene) == 1).sum())[:3])
