"""A shared server as two colleagues meet it. Ana owns everything, and Ben has seen her addresses."""

import json
from contextvars import copy_context
from types import SimpleNamespace

import pytest

from cohortlens.analytics.core import cache, engine, jobs
from cohortlens.analytics.core.result import Request
from cohortlens.analytics.features.prediction import kept_models
from cohortlens.dashboard.app import create_app
from cohortlens.dashboard.settings import ServerSettings
from cohortlens.data.store import datasets, subgroups, workspace
from cohortlens.layouts.data_page.tables import LEFT_OUT
from tests.dashboard.client import PageClient
from tests.dashboard.processes import acting_as

pytestmark = pytest.mark.usefixtures("empty_home")
REFUSED = "has not shared it"
TRIAL = "patient_id,surname,age,os_months,os_status\n" + "".join(
    f"PT-{n},Name{n}x,{40 + n * 7 % 45},{1 + n * 5 % 31},{int(n % 4 > 0)}\n" for n in range(60)
)


class Colleague(PageClient):
    def __init__(self, server, name):
        self.client = server.test_client()
        http = SimpleNamespace(get=self._apart("get"), post=self._apart("post"), put=self._apart("put"))
        super().__init__(http, headers={"X-Forwarded-User": name})

    def _apart(self, method):
        # Otherwise the test itself would go on as this user.
        return lambda *args, **more: copy_context().run(getattr(self.client, method), *args, **more)

    def post(self, path, /, **body):
        return self.http.post(f"/{path}", json=body, headers=self.headers)

    def data(self, action, **body):
        return self.post("data", action=action, **body).json

    def upload(self, **files):
        review = self.data("start")["review"]
        self.data(
            "announce", review=review, files=[(f"{name}.csv", len(text)) for name, text in files.items()]
        )
        for index, text in enumerate(files.values()):
            self.http.put(f"/data/{review}/{index}", data=text, headers=self.headers)
        assert "failed" not in self.data("uploaded", review=review)
        return review

    def press(self, action, item_id):
        """A button whose ID is {action: item_id}."""
        callback = next(c for c in self.callbacks if action in str(c["inputs"]))
        inputs = [
            [one | {"id": {action: item_id}, "value": 1}] if action in one["id"] else []
            for one in callback["inputs"]
        ]
        pressed = next(filter(None, inputs))[0]
        changed = f"{json.dumps(pressed['id'], separators=(',', ':'))}.{pressed['property']}"
        body = {"output": callback["output"], "outputs": [], "inputs": inputs, "changedPropIds": [changed]}
        return self.post("_dash-update-component", **body).text

    def rail(self, dataset):
        return json.dumps(self.call("source.data", {"source.data": {"dataset": dataset}}))


@pytest.fixture(scope="module")
def server():
    return create_app(ServerSettings.for_a_team({"COHORTLENS_TRUSTED_PROXY": "127.0.0.1"})).server


@pytest.fixture(scope="module")
def ana(server):
    return Colleague(server, "ana")


@pytest.fixture(scope="module")
def ben(server):
    return Colleague(server, "ben")


@pytest.fixture
def dataset(ana, empty_home):
    return ana.data("save", review=ana.upload(trial=TRIAL))["dataset"]


def listing(dataset):
    return {"dataset": dataset, "analysis": "patient-list", "filters": ["age > 80"]}


def log(subject):
    return [(user, action) for _, user, action, item, _ in workspace.audit_log() if item == subject]


def refusals(answers):
    return {name: REFUSED in str(getattr(answer, "text", answer)) for name, answer in answers.items()}


def test_each_way_to_a_dataset_is_open_only_while_it_is_shared(ana, ben, dataset):
    request = listing(dataset)
    held = {"request.data": request, "shown.data": "table:patients", "scope.data": request}
    held |= {"result-grid.getRowsRequest": {"startRow": 0, "endRow": 5}, "filter-text.value": "age > 50"}
    order = {"request": request, "shown": "table:patients", "format": "csv"}

    def refused(user):
        callbacks = ("show-code.n_clicks", "result-grid.getRowsRequest", "filter-text.n_submit")
        routes = ("export/figures", "export/preview", "export/proof", "export/file", "decks/add")
        return refusals(
            {"card": user.card(dataset, "flow"), "page": user.page(dataset, "flow")}
            | {name: user.call(name, held) for name in callbacks}
            | {path: user.post(path, **order) for path in routes}
            | {"board": user.post("decks/make", kind="board", dataset=dataset, patients=["PT-1"])}
            | {"copy": user.data("review_again", dataset=dataset)}
            | {"recipe": user.data("replay", review=user.upload(own=TRIAL), value=dataset)}
        )

    assert set(refused(ana).values()) == {False}
    assert set(refused(ben).values()) == {True}
    assert dataset not in ben.rail("lung") + str(ben.page("lung", "data"))
    assert REFUSED in ben.data("share", dataset=dataset, shared=True)["say"]

    ana.data("share", dataset=dataset, shared=True)
    assert set(refused(ben).values()) == {False}
    for action in ("rename", "share", "delete"):
        assert "Only its owner" in ben.data(action, dataset=dataset, name="Mine", shared=False)["say"]
    copying = ben.data("review_again", dataset=dataset)["replace"]["review"]

    ana.data("share", dataset=dataset, shared=False)
    assert set(refused(ben).values()) == {True}
    assert REFUSED in ben.data("save", review=copying)["say"]
    actions = ["open", "export csv of patient-list"]
    assert log(dataset)[:5] == [*(("ana", a) for a in actions), *(("ben", a) for a in [*actions, "copy"])]


def test_a_table_that_the_owner_left_out_is_not_shared(ana, ben):
    review = ana.upload(trial=TRIAL, key="patient_id,home_town\nPT-1,Elsewhere\n")
    ana.data("table", review=review, table="key", value=LEFT_OUT)
    dataset = ana.data("save", review=review)["dataset"]
    ana.data("share", dataset=dataset, shared=True)

    def regained(user):
        review = user.data("review_again", dataset=dataset)["replace"]["review"]
        user.data("reset", review=review)
        copy = user.data("save", review=review, as_copy=True)["dataset"]
        return (
            "Elsewhere"
            in user.post("export/file", request=listing(copy) | {"filters": []}, format="csv").text
        )

    assert (regained(ana), regained(ben)) == (True, False)


def test_names_on_which_rows_disagree_stay_off_a_slide(ana):
    review = ana.upload(trial=TRIAL + "PT-0,Married,41,1,0\n")
    ana.data("set", review=review, path=["conflicts"], value="first")
    request = {"dataset": ana.data("save", review=review)["dataset"], "analysis": "describe"}
    deck = ana.post("decks/add", request=request, shown="table:problems").json["deck"]
    slide = ana.post("decks/open", deck=deck).json["deck"]["slides"][0]["id"]
    drawn = ana.post("decks/pages", deck=deck, slide=slide).text
    assert "disagree on surname" in drawn
    assert "Married" not in drawn


def test_an_upload_under_review_is_its_owners_alone(ana, ben):
    review = ana.upload(trial=TRIAL)
    assert "surname" in str(ana.page("lung", "data", options={"review": review}))
    assert "surname" not in str(ben.page("lung", "data", options={"review": review}))
    assert all(ben.data(action, review=review)["failed"] for action in ("save", "discard", "uploaded"))
    assert ben.http.put(f"/data/{review}/0", data=TRIAL, headers=ben.headers).json["failed"]
    assert "dataset" in ana.data("save", review=review)


def test_deleting_a_dataset_leaves_no_file_result_or_subgroup_of_it(ana, ben, dataset, empty_home):
    with acting_as("ana"):
        subgroups.save(cohort := datasets.open_dataset(dataset), "Old", ["age > 80"])
    ana.data("share", dataset=dataset, shared=True)
    ben.data("review_again", dataset=dataset)
    ben.card(dataset, "flow")
    cache.remember(cohort, "rows", lambda: "PT-59")
    assert engine.is_cached(cohort, Request(analysis="flow"))
    ana.data("delete", dataset=dataset)
    assert not engine.is_cached(cohort, Request(analysis="flow"))
    left = {path.name: path.read_bytes() for path in empty_home.rglob("*") if path.is_file()}
    assert set(left) <= {"workspace.sqlite", "cache.db", "cache.db-journal"}
    assert not any(words in content for content in left.values() for words in (b"PT-59", b"age > 80"))


def test_a_subgroup_is_private_until_shared_even_on_an_example(ana, ben):
    scope = {"dataset": "lung", "filters": ["age > 80"]}
    ana.call("save-subgroup.n_clicks", {"subgroup-name.value": "Frail", "scope.data": scope})
    with acting_as("ana"):
        (item,) = workspace.items(subgroups.KIND)
    assert "delete-subgroup" in ana.rail("lung")
    assert "Frail" not in ben.rail("lung")
    assert "No subgroup named" in str(ben.card("lung", "table-one", options={"subgroups": ["Frail"]}))
    assert REFUSED in ben.press("share-subgroup", item.id)
    ana.press("share-subgroup", item.id)
    assert "Frail" in ben.rail("lung")
    assert "delete-subgroup" not in ben.rail("lung")
    assert "Only its owner" in ben.press("delete-subgroup", item.id)
    ana.press("share-subgroup", item.id)
    assert "Frail" not in ben.rail("lung")


def test_private_subgroups_of_one_name_do_not_share_a_job(dataset):
    request = Request(analysis="table-one", options={"subgroups": ["Old"], "variables": ["age"]})
    with acting_as("ana"):
        cohort = datasets.open_dataset(dataset)
    for user, rule in (("ana", "age > 70"), ("ben", "age > 60")):
        with acting_as(user):
            subgroups.save(cohort, "Old", [rule])
            result = jobs.watch(user, cohort, request).future.result()
        assert result.provenance.request.options["subgroups"] == [f"Old: {rule}"]
    for user in ("ana", "ben"):
        jobs.release(user)


def test_a_shared_model_can_be_applied_and_gives_none_of_its_training_rows(ana, ben, dataset):
    with acting_as("ana"):
        kept_models.keep("Risk", datasets.open_dataset(dataset), models="cox", features="age", folds=2)
        model = kept_models.find("Risk").id
    request = {"dataset": "gbsg2", "analysis": "apply", "options": {"model": "ana/Risk"}}

    def answers():
        card = ben.card("gbsg2", "apply", options=request["options"])
        return [str(card), ben.post("export/file", request=request, format="json").text]

    assert all("No model is kept" in answer for answer in answers())
    assert REFUSED in ben.press("share-model", model)
    ana.press("share-model", model)
    assert all(
        "ana/Risk" in answer and "trained on" in answer and "PT-" not in answer for answer in answers()
    )
    assert "Only its owner" in ben.press("delete-model", model)
    ana.press("share-model", model)
    assert all("No model is kept" in answer for answer in answers())
    assert log(model) == [("ben", "open")]


def test_a_decks_readers_get_no_identifier_and_no_deleted_slide(ana, ben, dataset):
    named = listing(dataset) | {"options": {"variables": ["surname", "age"]}}
    deck = ana.post("decks/add", request=named).json["deck"]
    ana.post("decks/add", request=named)
    kept, deleted = (slide["id"] for slide in ana.post("decks/identifiers", deck=deck).json["deck"]["slides"])
    ana.post("decks/delete", deck=deck, slide=deleted)

    def answers(user, slide=kept):
        paths = ("decks/pages", "export/preview", "export/proof", "export/figures", "export/file")
        return {path: user.post(path, deck=deck, slide=slide, slides=[slide], format="svg") for path in paths}

    assert "PT-" in answers(ana)["export/file"].text
    assert set(refusals(answers(ben)).values()) == {True}
    assert ben.post("decks/open", deck=deck).json["decks"] == []

    ana.post("decks/share", deck=deck)
    read = answers(ben) | {path: ben.post(f"decks/{path}", deck=deck) for path in ("open", "copy")}
    assert "Case 1" in read["export/file"].text
    assert not any(
        "PT-" in one.text or "Name6x" in one.text or one.status_code != 200 for one in read.values()
    )
    assert all("no longer in the deck" in one.text for one in answers(ben, deleted).values())
    for action in (
        "rename",
        "share",
        "trash",
        "destroy",
        "purge",
        "identifiers",
        "write",
        "move",
        "delete",
        "join",
        "split",
    ):
        assert "Only its owner" in ben.post(f"decks/{action}", deck=deck, slide=kept, value="Mine").text

    ana.post("decks/share", deck=deck, on=False)
    assert set(refusals(answers(ben)).values()) == {True}
    assert [action for user, action in log(deck) if user == "ben"] == ["open", "export svg", "copy"]


def test_patients_reach_a_shared_deck_only_through_the_question_that_sharing_asks(ana, dataset):
    deck = ana.post("decks/add", request=listing(dataset)).json["deck"]
    ana.post("decks/share", deck=deck)
    assert "individual patients" in ana.post("decks/add", request=listing(dataset)).text
    assert (
        "Everyone on this server"
        in ana.post("decks/add", request=listing(dataset) | {"analysis": "flow"}).text
    )
    slides = ana.post("decks/open", deck=deck).json["deck"]["slides"]
    assert [slide["showsPatients"] for slide in slides] == [True, False]


def test_no_request_opens_a_path_on_the_server(ana, tmp_path):
    (path := tmp_path / "trial.csv").write_text(TRIAL)
    assert REFUSED in str(ana.card(str(path), "flow"))
    assert REFUSED in ana.data("review_again", dataset=str(path))["say"]
    assert "by its path" in ana.data("open_path", review=ana.data("start")["review"], path=str(path))["say"]
    assert (
        "outside" in ana.data("announce", review=ana.data("start")["review"], files=[(str(path), 1)])["say"]
    )
    slides = ana.post("export/file", request=listing("lung"), format="pptx", settings={"template": str(path)})
    assert slides.data.startswith(b"PK")


def test_the_log_gives_a_faults_place_and_not_its_message(ana, dataset, monkeypatch, caplog):
    def fail(cohort, *_, **__):
        raise ValueError(cohort.ids[0])

    monkeypatch.setattr(engine, "run", fail)
    ana.card(dataset, "flow")
    ana.post("export/file", request=listing(dataset), format="csv")
    ana.call("show-code.n_clicks", {"request.data": listing(dataset)})
    assert caplog.text.count("in fail") == 3
    assert "PT-" not in caplog.text


def test_an_export_that_cannot_be_recorded_is_refused_only_on_a_shared_server(ana, server, monkeypatch):
    def full(*_):
        raise workspace.WorkspaceError("The disk is full.")

    monkeypatch.setattr(workspace, "audit", full)
    assert ana.post("export/file", request=listing("lung"), format="csv").text == "The disk is full."
    monkeypatch.setitem(server.config, "SHARED", False)
    assert ana.post("export/file", request=listing("lung"), format="csv").text.startswith("patient,")
