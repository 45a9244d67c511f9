"""The Data page's routes on a shared server, and datasets once they are saved."""

import os
import time

import polars as pl
import pytest

from cohortlens import InputError
from cohortlens.dashboard.app import create_app
from cohortlens.dashboard.settings import ServerSettings
from cohortlens.data import limits, loading
from cohortlens.data.review import reviews
from cohortlens.data.store import datasets, workspace
from cohortlens.data.variables import Variable
from tests.dashboard.client import PageClient, words

TRIAL = b"patient_id,age,os_months,os_status\nA,50,3,Dead\nB,60,5,Alive\nC,70,8,Dead\n"


class User:
    def __init__(self, server, name):
        self.http, self.headers = server.test_client(), {"X-Forwarded-User": name}

    def ask(self, action, **details):
        return self.http.post("/data", json={"action": action, **details}, headers=self.headers).json

    def put(self, review, index, content):
        return self.http.put(f"/data/{review}/{index}", data=content, headers=self.headers).json

    def upload(self, files, review=None):
        review = review or self.ask("start")["review"]
        self.ask("announce", review=review, files=[(name, len(content)) for name, content in files.items()])
        for index, content in enumerate(files.values()):
            self.put(review, index, content)
        return review, self.ask("uploaded", review=review)

    def save(self, files):
        return self.ask("save", review=self.upload(files)[0])["dataset"]

    def sees(self, **options):
        return words(
            PageClient(self.http, headers=self.headers).page("gbsg2", "data", options=options)["panel"]
        )

    def review_again(self, dataset):
        return self.ask("review_again", dataset=dataset)["replace"]["review"]


@pytest.fixture(scope="module")
def server():
    return create_app(ServerSettings.for_a_team({"COHORTLENS_TRUSTED_PROXY": "127.0.0.1"})).server


@pytest.fixture
def users(server, empty_home):
    before = workspace.current_user.set("owner")
    yield User(server, "owner"), User(server, "other")
    workspace.current_user.reset(before)


def leftovers(home):
    return list((home / "uploads").glob("*/*"))


def test_a_review_and_its_uploads_are_private(users):
    owner, other = users
    review, _ = owner.upload({"trial.csv": TRIAL})
    assert "3 patients" in owner.sees(review=review)
    assert "trial" not in other.sees(review=review).replace("trial of", "")
    assert other.put(review, 0, TRIAL)["failed"]
    assert all(other.ask(action, review=review)["failed"] for action in ("save", "discard", "progress"))
    assert "dataset" in owner.ask("save", review=review)


def test_a_dataset_is_private_until_shared_and_only_its_owner_changes_it(users):
    owner, other = users
    dataset = owner.save({"secret.csv": TRIAL})
    assert other.ask("review_again", dataset=dataset)["failed"]
    assert "secret" not in other.sees()
    owner.ask("share", dataset=dataset, shared=True)
    for action, details in {"rename": {"name": "mine"}, "share": {"shared": False}, "delete": {}}.items():
        assert "Only its owner" in other.ask(action, dataset=dataset, **details)["say"]
    assert other.ask("save", review=other.review_again(dataset))["dataset"] != dataset
    review = other.review_again(dataset)
    owner.ask("share", dataset=dataset, shared=False)
    assert other.ask("save", review=review)["failed"]


def test_a_shared_server_opens_no_path(users, write):
    owner, path = users[0], str(write("trial.csv", TRIAL))
    assert (
        "Upload it instead" in owner.ask("open_path", review=owner.ask("start")["review"], path=path)["say"]
    )
    assert owner.ask("review_again", dataset=path)["failed"]
    assert "on this computer" not in owner.sees()


def test_deleting_a_dataset_leaves_none_of_its_files(users, empty_home):
    owner = users[0]
    dataset = owner.save({"trial.csv": TRIAL})
    owner.review_again(dataset)
    assert owner.ask("delete", dataset=dataset, open=dataset)["dataset"] == "simulated-nsclc"
    assert not leftovers(empty_home)
    assert not list(empty_home.rglob("*.parquet"))


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [("big.csv", limits.FILE_BYTES + 1, "limit of 2 GB"), ("../trial.csv", 5, "outside its folder")],
)
def test_a_file_that_cannot_be_taken_is_refused_before_it_is_sent(users, empty_home, name, size, message):
    owner = users[0]
    assert message in owner.ask("announce", review=owner.ask("start")["review"], files=[(name, size)])["say"]
    assert not leftovers(empty_home)


def test_an_upload_that_breaks_off_is_never_read(users, empty_home):
    owner = users[0]
    review = owner.ask("start")["review"]
    owner.ask("announce", review=review, files=[("trial.csv", len(TRIAL))])
    assert "did not arrive whole" in owner.put(review, 0, TRIAL[:-12])["say"]
    assert owner.ask("uploaded", review=review)["failed"]
    assert not leftovers(empty_home)


def test_uploads_left_for_a_day_are_removed(users, empty_home):
    owner, other = users
    owner.ask("start")
    (abandoned,) = leftovers(empty_home)
    os.utime(abandoned, (time.time() - reviews.STALE_SECONDS - 1,) * 2)
    fresh = other.ask("start")["review"]
    assert [folder.name for folder in leftovers(empty_home)] == [fresh]


def test_a_bad_further_file_or_choice_leaves_the_review_as_it_was(users):
    owner = users[0]
    review, _ = owner.upload({"trial.csv": TRIAL})
    assert "lab.csv is empty" in owner.upload({"lab.csv": b""}, review)[1]["say"]
    assert owner.ask("set", review=review, path=["columns", "os_status", "kind"], value="number")["failed"]
    owner.upload({"lab.csv": b"patient_id,ldh\nB,200\n"}, review)
    saved = datasets.open_dataset(owner.ask("save", review=review)["dataset"])
    assert saved.table(["os_status", "ldh"]).rows() == [("Dead", None), ("Alive", 200), ("Dead", None)]


def test_choices_replay_on_a_later_export_from_a_dataset_or_a_recipe_file(users):
    owner, later = users[0], {"april.csv": TRIAL + b"D,80,2,Dead\n"}
    recipe = b'{"derived": [{"make": "bins", "name": "old", "of": "age", "cuts": [65]}]}'
    march = owner.save({"march.csv": TRIAL, "recipe.json": recipe})
    review, _ = owner.upload(later)
    owner.ask("replay", review=review, value=march)
    assert datasets.open_dataset(owner.ask("save", review=review)["dataset"]).codes("old").tolist() == [
        0,
        0,
        1,
        1,
    ]


def test_of_two_reviews_of_one_dataset_the_second_cannot_overwrite_the_first(users):
    owner = users[0]
    dataset = owner.save({"trial.csv": TRIAL})
    first = owner.review_again(dataset)
    second = owner.ask("update", dataset=dataset)["replace"]["review"]
    assert owner.review_again(dataset) == first
    owner.ask("set", review=first, path=["columns", "age", "unit"], value="years")
    assert owner.ask("save", review=first)["dataset"] == dataset
    assert "changed since" in owner.ask("save", review=second)["say"]
    assert owner.ask("save", review=second, as_copy=True)["say"] == "Saved trial (2)."
    assert datasets.open_dataset(dataset).variable("age").unit == "years"


def test_a_stored_score_marks_who_it_was_fitted_on_and_outlives_a_review(empty_home, write):
    dataset = loading.load_and_save(write("trial.csv", TRIAL)).dataset_id
    ids, values = pl.Series(["C", "A"]), pl.Series([0.5, 1.5])
    datasets.add_score(dataset, Variable("risk", "Risk", "number"), ids, values, fitted=ids[:1])
    revised = reviews.save(reviews.start_from(dataset))
    assert revised.table(["risk", "risk fitted"]).rows() == [
        (1.5, "not used to fit"),
        (None, None),
        (0.5, "used to fit"),
    ]
    for name in ("age", "risk", "RISK"):
        with pytest.raises(InputError, match=f"already has a column {name.lower()}"):
            datasets.add_score(dataset, Variable(name, name, "number"), ids, values, fitted=ids)


def test_a_saved_dataset_is_the_cohort_that_was_read(empty_home, write):
    genes = "".join(f"G{'ABC'[n % 3]}{n},{n}.5,,1\n" for n in range(250))
    sources = write("trial.csv", TRIAL), write("rna.csv", "gene,A,B,C\n" + genes)
    read, saved = loading.load(*sources), loading.load_and_save(*sources)
    assert saved.frame.equals(read.frame)
    assert (saved.variables, saved.endpoints, saved.notes) == (read.variables, read.endpoints, read.notes)
    assert reviews.save(reviews.start_from(saved.dataset_id)).fingerprint == read.fingerprint
