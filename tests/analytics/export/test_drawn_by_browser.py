"""What a browser sends as a figure cannot make the server read a file or fetch an address."""

import base64
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from PIL import Image

import cohortlens
from cohortlens.analytics.export import documents, images
from cohortlens.analytics.export.settings import ExportSettings
from tests.analytics.export.reading import everything_in, texts

SPACES = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
WHOLE = 'x="0" y="0" width="200" height="200"'


@pytest.fixture
def red_file(tmp_path):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "red.png")
    return tmp_path / "red.png"


@pytest.fixture
def mock_server():
    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def export(kind, inside, before=""):
    result = cohortlens.run("flow", cohortlens.load("gbsg2"))
    document = documents.of_result(result, kind, ExportSettings(dpi=72))
    width, height = document.drawings[0].sizes[0]
    return document.write([f'{before}<svg {SPACES} width="{width}" height="{height}">{inside}</svg>'])


def has_red(png):
    return bool((np.asarray(Image.open(io.BytesIO(png)).convert("RGB")) == (255, 0, 0)).all(axis=2).any())


def naming(place):
    nested = f'<svg {SPACES} width="200" height="200"><image {WHOLE} href="{place}"/></svg>'
    encoded = base64.b64encode(nested.encode()).decode()
    return f"""
        <image {WHOLE} href="{place}"/><image {WHOLE} xlink:href="{place}"/><use href="{place}#a"/>
        <image {WHOLE} href="data:image/svg+xml;base64,{encoded}"/>
        <image {WHOLE} href="data:image/png;base64,{encoded}"/>
        <filter id="f"><feImage href="{place}"/></filter><rect {WHOLE} fill="none" filter="url(#f)"/>
        <style>@import url({place});</style><rect width="1" height="1" style="fill: url({place})"/>
        <pattern id="p"><image {WHOLE} href="{place}"/></pattern>
        <script>fetch("{place}")</script><text x="20" y="20" onclick="open('{place}')">kept</text>"""


def test_the_converter_alone_would_read_a_file_that_an_svg_names(red_file):
    assert has_red(images.rasterised(f'<svg {SPACES} width="200" height="200">{naming(red_file)}</svg>', 1))


def test_a_named_file_or_address_is_neither_opened_nor_passed_on(red_file, mock_server):
    inside = naming(red_file) + naming(f"http://127.0.0.1:{mock_server.server_port}/red.png")
    assert not has_red(export("png", inside))
    assert b"/Subtype /Image" not in export("pdf", inside)
    assert "red.png" not in export("svg", inside).decode() + everything_in(export("pptx", inside))
    assert "kept" in texts("svg", export("svg", inside))
    assert mock_server.asked == []


def test_marks_that_share_a_clip_are_clipped_once():
    clip = '<clipPath id="c"><rect x="500" width="9" height="9"/></clipPath>'
    inside = clip + "<g>" + f'<rect {WHOLE} fill="red" clip-path="url(#c)"/>' * 3 + "<text>x</text></g>"
    assert export("svg", inside).count(b"clip-path") == 1
    assert not has_red(export("png", inside))
    assert has_red(export("png", inside.replace('x="500"', 'x="5"')))


def test_entities_and_broken_markup_are_refused(red_file):
    with pytest.raises(cohortlens.InputError, match="cannot be read"):
        export("svg", "<text>&e;</text>", f'<!DOCTYPE svg [<!ENTITY e SYSTEM "{red_file.as_uri()}">]>')
    with pytest.raises(cohortlens.InputError, match="cannot be read"):
        export("svg", "<text>")
