"""Damaged, wrong and oversized files get a plain message."""

import gzip
import io
import random
import zipfile

import polars as pl
import pyreadstat
import pytest

import cohortlens
from cohortlens import InputError
from cohortlens.data import limits, loading
from cohortlens.data.store import datasets
from tests.data.datahub import tarred

TEXT = "patient_id,age,arm,seen,os_months,os_status\n" + "".join(
    f"P{n},{50 + n},{'AB'[n % 2]},2020-01-{n + 10},{n * 1.5},{n % 2}\n" for n in range(12)
)
CALLS = (
    "Hugo_Symbol\tTumor_Sample_Barcode\tVariant_Classification\n"
    + "KRAS\tP1\tMissense_Mutation\nTP53\tP2\tSilent\n" * 3
)
DAMAGES_PER_KIND = 20


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def sound_file(kind, path):
    frame, study = (
        pl.read_csv(TEXT.encode()),
        {"s/data_clinical_patient.txt": TEXT, "s/data_mutations.txt": CALLS},
    )
    plain = {
        "csv": TEXT.encode(),
        "maf": CALLS.encode(),
        "tsv": b"gene\tA\tB\tC\nTP53\t1.5\t2\t3\nKRAS\t4\t5.5\t6\nEGFR\t7\t8\t9.5\n",
        "wide.csv": frame.with_columns(pl.col("age").alias(f"f{n}") for n in range(100)).write_csv().encode(),
        "csv.gz": gzip.compress(TEXT.encode(), mtime=0),
        "zip": zipped(study),
        "tar.gz": tarred(study),
    }
    if kind in plain:
        return plain[kind]
    if kind in ("xlsx", "parquet"):
        (frame.write_excel if kind == "xlsx" else frame.write_parquet)(path)
    else:
        getattr(pyreadstat, f"write_{'xport' if kind == 'xpt' else kind}")(frame.to_pandas(), str(path))
    return path.read_bytes()


def damaged(content, draw):
    at, span = draw.randrange(len(content)), draw.randint(1, 30)
    return draw.choice(
        [
            content[:at],
            content[:at] + content[at + span :],
            content[:at] + draw.randbytes(span) + content[at + span :],
            content[:at] + bytes(draw.choices(b'",;\t\n\r-.e', k=draw.randint(1, 3))) + content[at:],
        ]
    )


@pytest.mark.parametrize(
    "kind",
    ["csv", "maf", "tsv", "wide.csv", "csv.gz", "zip", "tar.gz", "xlsx", "parquet", "sav", "dta", "xpt"],
)
def test_a_damaged_file_gives_a_cohort_or_a_message_and_never_a_traceback(kind, tmp_path):
    path, draw, refused = tmp_path / f"trial.{kind}", random.Random(kind), 0
    content = sound_file(kind, path)
    path.write_bytes(content)
    assert len(cohortlens.load(path)) > 1
    for _ in range(DAMAGES_PER_KIND):
        path.write_bytes(damaged(content, draw))
        try:
            assert cohortlens.run("describe", cohortlens.load(path), cache=False).n > 0
        except InputError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT[:-12], "trial.csv, line 13: 4 cells under a header of 6. The file seems to be cut short"),
        (TEXT.replace("P3,", "P3,x,"), "trial.csv, line 5: 7 cells under a header of 6"),
        (TEXT.replace("P3,", 'P3,"'), "trial.csv, line 5: a quote opens here and never closes"),
        ("<!DOCTYPE html>\n<p>Sign in</p>", "trial.csv, line 1: .* does not begin a table"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81", "trial.csv is not text"),
        (TEXT.partition("\n")[2], "line 1 holds values, not column names"),
        ("", "trial.csv is empty"),
        ("patient_id,age\n", "has a header and no patients"),
    ],
)
def test_a_bad_file_is_named_with_line_and_cause_and_saves_nothing(write, empty_home, content, message):
    with pytest.raises(InputError, match=message):
        loading.load_and_save(write("trial.csv", content))
    assert datasets.saved() == []


@pytest.mark.parametrize(("pack", "name"), [(tarred, "study.tar.gz"), (zipped, "study.zip")])
def test_an_archive_cannot_write_outside_its_folder(write, empty_home, tmp_path, pack, name):
    for member in ("../../outside.csv", str(tmp_path / "outside.csv")):
        with pytest.raises(InputError, match="points outside"):
            cohortlens.load(write(name, pack({member: TEXT})))
    assert not list(tmp_path.rglob("outside.csv"))


@pytest.mark.parametrize(
    ("limit", "name", "content"),
    [
        ("FILE_BYTES", "trial.csv", TEXT),
        ("FILE_BYTES", "trial.csv.gz", gzip.compress(TEXT.encode() * 9)),
        ("ARCHIVE_BYTES", "study.zip", zipped({"a.csv": TEXT})),
        ("ARCHIVE_BYTES", "study.tar.gz", tarred({"a.csv": TEXT})),
        ("COLUMNS", "trial.csv", "a," * 400),
    ],
    ids=range(5),
)
def test_input_past_a_limit_is_refused(write, monkeypatch, limit, name, content):
    monkeypatch.setattr(limits, limit, 300)
    with pytest.raises(InputError, match="limit"):
        cohortlens.load(write(name, content))


def test_a_sas_transport_file_cut_between_its_records_is_not_taken_for_the_whole(tmp_path, write):
    with pytest.raises(InputError, match="cut short after"):
        cohortlens.load(write("cut.xpt", sound_file("xpt", tmp_path / "whole.xpt")[:-160]))
