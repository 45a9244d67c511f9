"""A stand-in for cBioPortal's datahub."""

import gzip
import io
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


def tarred(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(packed.getvalue(), mtime=0)


class _Studies(BaseHTTPRequestHandler):
    def do_GET(self):
        archive = tarred({"tiny_study/data_clinical_patient.txt": "PATIENT_ID\tAGE\nA\t50\nB\t60\n"})
        pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
        study = self.path.strip("/").removesuffix(".tar.gz")
        body = {
            "tiny_study": archive,
            "cut_short": archive[:20],
            "half": archive[:-40],
            "sign_in": b"\n<!DOCTYPE html><title>Sign in</title>",
            "pointer": pointer.encode(),
            "pointers": tarred({"s/data_clinical_patient.txt": "PATIENT_ID\nA", "s/data_cna.txt": pointer}),
            "other": tarred({"index.html": "<p>Moved</p>"}),
        }.get(study, b"")
        self.send_response(200 if body else 403)
        self.send_header("Content-Length", str(len(archive if study == "cut_short" else body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def local_datahub(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), _Studies) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("COHORTLENS_DATAHUB", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield
        server.shutdown()
