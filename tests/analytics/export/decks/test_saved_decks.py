"""Decks in the workspace, changed through the routes that the Slides page uses."""

import io
import ipaddress
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numpy as np
import pytest
from PIL import Image

import cohortlens
from cohortlens.analytics.export.decks import pictures, store
from cohortlens.analytics.export.decks.capture import Captured
from cohortlens.analytics.export.decks.deck import Deck, Slide, Step
from cohortlens.analytics.export.exhibit import Exhibit
from cohortlens.dashboard.app import create_app
from cohortlens.dashboard.settings import ServerSettings
from cohortlens.data.store import datasets, workspace
from tests.analytics.export.reading import everything_in, texts

pytestmark = pytest.mark.usefixtures("empty_home")
SETTINGS = ServerSettings(shared=True, trusted_proxies=(ipaddress.ip_network("127.0.0.1"),))
CURVES = {"dataset": "simulated-nsclc", "analysis": "survival", "options": {"by": ["arm"]}}
OLDEST = {"dataset": "simulated-nsclc", "analysis": "patient-list", "filters": ["age > 85"]}


@pytest.fixture(scope="module")
def server():
    return create_app(SETTINGS).server


class Tab:
    def __init__(self, server, user):
        self.http, self.headers, self.deck = server.test_client(), {SETTINGS.user_header: user}, ""

    def post(self, path, **body):
        return self._send(f"/{path}", json={"deck": self.deck} | body)

    def _send(self, path, **content):
        # Otherwise the test itself would go on as this user.
        return copy_context().run(self.http.post, path, headers=self.headers, **content)

    def do(self, action, **body):
        answer = self.post(f"decks/{action}", **body)
        assert answer.status_code == 200, answer.text
        return answer.json

    def add(self, request, **more):
        self.deck = self.do("add", request=request, **more)["deck"]
        return self.slides[-1]["id"]

    def upload(self, path, content):
        return self._send(f"/decks/{path}?deck={self.deck}", data=content)

    @property
    def slides(self):
        return [slide for slide in self.do("open")["deck"]["slides"] if not slide["deleted"]]


@pytest.fixture
def ana(server):
    return Tab(server, "ana")


def picture_file(image, kind="PNG", **extras):
    image.save(file := io.BytesIO(), kind, **extras)
    return file.getvalue()


def test_a_slide_keeps_its_result_after_its_dataset_is_deleted(ana):
    workspace.current_user.set("ana")
    try:
        saved = datasets.save(cohortlens.load("gbsg2"), "Trial").dataset_id
        slide = ana.add({"dataset": saved, "analysis": "survival", "filters": ["age > 50"]})
        before = ana.do("pages", slide=slide)
        workspace.delete(datasets.KIND, saved)
    finally:
        workspace.current_user.set(workspace.LOCAL_USER)
    assert ana.do("pages", slide=slide) == before
    assert "Trial · Age &gt; 50 · " in before[0]["svg"]
    assert "Kaplan–Meier" in before[0]["svg"]


def test_slides_move_join_split_and_come_back_in_place(ana):
    first, second, third = (ana.add(CURVES) for _ in range(3))
    ana.do("move", slide=third, other=None)
    ana.do("delete", slide=first)
    assert [slide["id"] for slide in ana.slides] == [third, second]
    ana.do("delete", slide=first, on=False)
    assert [slide["id"] for slide in ana.slides] == [third, first, second]

    ana.do("write", slide=second, field="notes", value="Mine")
    ana.do("join", slide=first, other=second)
    assert [(slide["panels"], slide["notes"]) for slide in ana.slides] == [(1, ""), (2, "Mine")]
    assert len(ana.do("pages", slide=first)[0]["figures"]) == 2
    assert "two things at most" in ana.post("decks/join", slide=first, other=third).text
    ana.do("split", slide=first)
    assert [slide["panels"] for slide in ana.slides] == [1, 1, 1]

    assert ana.do("trash")["deck"] is None
    assert len(ana.do("trash", on=False)["deck"]["slides"]) == 3


def test_two_tabs_lose_no_slide_and_no_text(server, ana):
    slide = ana.add(CURVES)
    with ThreadPoolExecutor(4) as tabs:
        list(tabs.map(lambda _: Tab(server, "ana").do("text", deck=ana.deck), range(8)))
    ana.do("write", slide=slide, field="notes", before="", value="From one tab")
    ana.do("write", slide=slide, field="notes", before="", value="From the other")
    assert len(ana.slides) == 9
    assert ana.slides[0]["notes"] == "From one tab\nFrom the other"

    ana.do("join", slide=slide, other=(joined := ana.slides[1]["id"]))
    ana.do("write", slide=joined, field="notes", value="Typed on a slide that has gone")
    assert ana.slides[-1]["notes"] == "Typed on a slide that has gone"


KILLED_WHILE_SAVING = """
import os, signal, sys
from cohortlens.data.store import workspace
with workspace.transaction() as database:
    database.execute("PRAGMA cache_size = 1")
    database.execute("UPDATE items SET body = ?", ["half written " * 100_000])
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_process_killed_during_a_save_leaves_the_deck_as_it_was(ana):
    slide = ana.add(CURVES)
    before = ana.do("pages", slide=slide)
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING]).returncode == -9
    assert ana.do("pages", slide=slide) == before


def test_a_deck_is_private_until_shared_and_then_read_only_without_identifiers(server, ana):
    slide = ana.add(OLDEST)
    ben = Tab(server, "ben")
    ben.deck = ana.deck
    routes = ["decks/pages", "decks/copy", "decks/download_recipe", "export/figures", "export/file"]

    def refused():
        return [path for path in routes if ben.post(path, slide=slide, format="pptx").status_code == 400]

    assert ben.do("open")["decks"] == []
    assert refused() == routes
    ana.do("delete", slide=ana.add(OLDEST))
    ana.do("share")
    later = ana.add(CURVES)
    assert ben.do("pages", slide=later)
    assert "SIM-" in str(ana.slides)
    assert "SIM-" not in str([ben.do("open"), ben.do("pages", slide=slide)])
    assert "Only its owner" in ben.post("decks/delete", slide=slide).text
    assert "only the deck's owner" in ben.post("decks/download_recipe").text

    copy = ben.do("copy")["deck"]
    assert [one["title"] for one in copy["slides"]] == [one["title"] for one in ana.slides]
    assert ben.do("pages", deck=copy["id"], slide=slide) == ana.do("pages", slide=slide)
    ben.do("identifiers", deck=copy["id"])
    assert "SIM-" not in str(ben.do("pages", deck=copy["id"], slide=slide))
    ana.do("share", on=False)
    assert refused() == routes


def test_a_private_dataset_cannot_be_exported_or_added_by_someone_else(ana):
    request = {"dataset": datasets.save(cohortlens.load("gbsg2")).dataset_id, "analysis": "flow"}
    for path in ("export/file", "export/figures", "export/preview", "decks/add"):
        assert "has not shared it" in ana.post(path, request=request, format="csv").text


def test_case_labels_stand_for_identifiers_in_the_whole_file_until_those_are_asked_for(ana):
    ana.add(OLDEST)
    ana.add(OLDEST | {"filters": ["age > 84"]})
    first, second = (slide["cases"] for slide in ana.slides)
    assert first.items() < second.items()
    file = ana.post("export/file", format="pptx").data
    assert set(second) <= set(texts("pptx", file))
    assert "SIM-" not in everything_in(file)
    ana.do("identifiers")
    assert set(second.values()) <= set(texts("pptx", ana.post("export/file", format="pptx").data))


def test_a_table_that_lists_the_chosen_patient_among_others_names_none_of_them():
    listing = Exhibit(kind="table", headings=("Patient", "Score"), rows=(("P7", "1"), ("P9", "2")))
    shown = Captured(listing, Step(analysis="explain", options={"patient": "P9"}), listing.patients)
    (deck := Deck()).add(slide := Slide(title="Scores", panels=[shown.panel("")]))
    content = deck.content(slide, lambda _: listing)
    assert (content.title, content.exhibits[0].rows) == ("Scores", (("Case 1", "1"), ("Case 2", "2")))


def test_figures_drawn_before_another_tab_changed_the_deck_are_refused(ana):
    ana.add(CURVES)
    digest = ana.post("export/figures", format="pptx").json["digest"]
    ana.do("move", slide=ana.add(CURVES | {"filters": ["age > 60"]}))
    assert "Export again" in ana.post("export/file", format="pptx", digest=digest, svgs=["", ""]).text


def test_the_server_opens_no_path_that_a_browser_names(ana, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "ct.png")
    settings = {"template": str(tmp_path / "ct.png")}
    assert (
        ana.post(
            "export/file", request=OLDEST, shown="table:patients", format="pptx", settings=settings
        ).status_code
        == 200
    )
    (tmp_path / "trial.csv").write_text("id,age\n1,50\n2,60\n")
    assert ana.post("decks/make", kind="summary", dataset=str(tmp_path / "trial.csv")).status_code == 400


def test_a_picture_loses_its_metadata_and_travels_with_the_recipe(ana):
    exif = Image.Exif()
    exif.update({270: "Jane Roe", 274: 6})
    ana.add(CURVES)
    ana.upload("picture", picture_file(Image.new("RGB", (40, 20), "red"), "JPEG", exif=exif))
    with zipfile.ZipFile(io.BytesIO(ana.post("decks/download_recipe").data)) as bundle:
        assert b'picture = "picture-1.png"' in bundle.read("deck.toml")
        kept = bundle.read("picture-1.png")
    assert b"Jane Roe" not in kept
    assert Image.open(io.BytesIO(kept)).size == (20, 40)


def test_a_sixteen_bit_scan_keeps_its_contrast():
    scan = Image.fromarray(np.array([[1000, 2000, 3000]], np.uint16))
    kept = Image.open(io.BytesIO(pictures.exhibit(picture_file(scan)).png))
    assert np.asarray(kept)[0, :, 0].tolist() == [0, 127, 255]


def test_a_bad_upload_says_why_and_changes_nothing(ana):
    ana.add(CURVES)
    before = ana.do("open")
    whole = picture_file(Image.effect_noise((64, 64), 50))
    assert "DICOM" in ana.upload("picture", b"DICM").text
    assert "damaged" in ana.upload("picture", whole[:-900]).text
    assert "not a PowerPoint file" in ana.upload("template", whole).text
    assert ana.do("open") == before


def test_removing_deleted_slides_for_good_leaves_nothing_of_them(ana):
    ana.do("delete", slide=ana.add(OLDEST))
    assert b"SIM-" in workspace.database_path().read_bytes()
    ana.do("purge")
    assert b"SIM-" not in workspace.database_path().read_bytes()


def test_the_stored_form_of_a_deck_is_plain_json():
    deck = store.create("Board")
    slide = store.add_slide(deck.id, [], title="Agenda", text="- One")
    stored = {"id": slide.id, "title": "Agenda", "text": "- One", "notes": "", "panels": [], "deleted": False}
    assert workspace.get("deck", deck.id).body == {"slides": [stored], "identifiers": False}
