"""Loading simulated files: `python -m benchmarks.loading [matrix|MAF|clinical|pages]`.

Ours ends with a Cohort, its genes placed by patient. pandas.read_csv only parses the file.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import cohortlens
from benchmarks.timing import report, seconds
from cohortlens.callbacks import controls, view
from cohortlens.dashboard.app import create_app
from cohortlens.dashboard.settings import ServerSettings
from cohortlens.data import loading
from cohortlens.data.store import datasets, storage, workspace
from cohortlens.layouts.page import all_pages, tab_name

_PEAK = """
import sys, cohortlens
peak = lambda: next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
cohortlens.load("gbsg2")
before = peak()
cohortlens.load(sys.argv[1])
print((peak() - before) * 1024)
"""


def matrix(path: Path, genes_in_rows: bool, patients: int = 1000, genes: int = 20_000) -> None:
    values = np.random.default_rng(0).lognormal(1, 1, (genes, patients)).round(4)
    symbols = [f"{'ABCDEFGH'[gene % 8]}X{gene}" for gene in range(genes)]
    samples = [f"S{patient:04}" for patient in range(patients)]
    if genes_in_rows:
        frame = pl.DataFrame(values, schema=samples).insert_column(0, pl.Series("Hugo_Symbol", symbols))
    else:
        frame = pl.DataFrame(values.T, schema=symbols).insert_column(0, pl.Series("patient_id", samples))
    frame.write_csv(path, separator="\t")


def maf(path: Path, rows: int = 1_000_000, patients: int = 2000, genes: int = 18_000) -> None:
    """With the 34 columns that the MAF specification requires, and the protein change."""
    random = np.random.default_rng(0)

    def drawn(*values: str) -> pl.Series:
        return pl.Series(values).gather(random.integers(len(values), size=rows))

    gene, sample = (
        pl.Series(random.integers(genes, size=rows)),
        pl.Series(random.integers(patients, size=rows)),
    )
    start, base, residue = random.integers(10**8, size=rows), drawn(*"ACGT"), list("ARNDCQEGHILKMFPSTWYV")
    empty = (
        "dbSNP_RS dbSNP_Val_Status Match_Norm_Seq_Allele1 Match_Norm_Seq_Allele2 Tumor_Validation_Allele1 "
    )
    empty += "Tumor_Validation_Allele2 Match_Norm_Validation_Allele1 Match_Norm_Validation_Allele2 "
    empty += "Verification_Status Sequencing_Phase Validation_Method Score BAM_File Tumor_Sample_UUID "
    empty += "Matched_Norm_Sample_UUID"
    pl.select(
        Hugo_Symbol="GX" + gene.cast(pl.String),
        Entrez_Gene_Id=gene,
        Center=pl.lit("simulated"),
        NCBI_Build=pl.lit("GRCh38"),
        Chromosome=gene % 22 + 1,
        Start_Position=start,
        End_Position=start,
        Strand=pl.lit("+"),
        Variant_Classification=drawn("Missense_Mutation", "Silent", "Nonsense_Mutation", "In_Frame_Del"),
        Variant_Type=pl.lit("SNP"),
        Reference_Allele=base,
        Tumor_Seq_Allele1=base,
        Tumor_Seq_Allele2=drawn(*"ACGT"),
        Tumor_Sample_Barcode="T" + sample.cast(pl.String),
        Matched_Norm_Sample_Barcode="N" + sample.cast(pl.String),
        Validation_Status=pl.lit("Untested"),
        Mutation_Status=pl.lit("Somatic"),
        Sequence_Source=pl.lit("WXS"),
        Sequencer=pl.lit("Illumina HiSeq"),
        **dict.fromkeys(empty.split(), pl.lit(None)),
        HGVSp_Short="p." + drawn(*residue) + pl.Series(start % 900).cast(pl.String) + drawn(*residue),
    ).write_csv(path, separator="\t")


def clinical(path: Path, patients: int) -> None:
    trial = cohortlens.load("simulated-nsclc").frame[:, :18].sample(patients, with_replacement=True, seed=0)
    trial.with_columns(patient_id=pl.format("P{}", pl.int_range(patients))).write_csv(path, separator="\t")


FILES = {
    "matrix of 20,000 genes (rows) × 1,000 patients": lambda path: matrix(path, True),
    "matrix of 1,000 patients (rows) × 20,000 genes": lambda path: matrix(path, False),
    "MAF of 1,000,000 rows": maf,
    "clinical table of 100,000 patients": lambda path: clinical(path, 100_000),
}


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Wall and processor time."""
    before = time.process_time()
    return seconds(work, 1, warm_up=False), time.process_time() - before


def measure(task: str, path: Path) -> None:
    # In turns, so that other work on the computer slows both alike.
    loaders = (partial(cohortlens.load, path), partial(pd.read_csv, path, sep="\t"))
    turns = [[timed(work) for work in loaders] for _ in range(3)]
    (ours, our_processor), (theirs, their_processor) = np.median(turns, axis=0)
    report(f"Load a {task}", ours, "pandas.read_csv", theirs, 2)
    saved = datasets.save(cohortlens.load(path))
    folder = workspace.get(datasets.KIND, saved.dataset_id).folder
    reopening = seconds(lambda: storage.read_cohort(folder, task))
    size = path.stat().st_size
    print(f"  processor time {our_processor:.3g} s against {their_processor:.3g} s")
    print(f"  {size / 1e6:.0f} MB; reopens in {reopening:.3g} s", flush=True)
    if sys.platform == "linux":
        peak = int(subprocess.check_output([sys.executable, "-c", _PEAK, path]))
        print(f"  peak memory {peak / 1e6:.0f} MB, {peak / size:.1f}× the file", flush=True)


def measure_pages(folder: Path) -> None:
    """The server's time to draw each tab's controls, and to search a picker, with 20,000 variables."""
    matrix(folder / "rna.tsv", True, patients=200)
    trial = cohortlens.load("simulated-nsclc").frame[:200, :18]
    trial.with_columns(patient_id=pl.Series([f"S{n:04}" for n in range(200)])).write_csv(folder / "trial.csv")
    cohort = loading.load_and_save(folder / "trial.csv", folder / "rna.tsv")
    with create_app(ServerSettings.for_one_user()).server.test_request_context():
        times = {
            name: seconds(partial(view.draw_page, {"dataset": cohort.dataset_id, "tab": name}))
            for name in (tab_name(tab) for page in all_pages() for tab in page.tabs)
        }
        search = seconds(
            lambda: controls.search(
                controls.Search(dataset=cohort.dataset_id, group="filter", name="variable", search="X199")
            )
        )
    slowest = ", ".join(f"{name} {times[name]:.3f} s" for name in sorted(times, key=times.get)[:-6:-1])
    print(
        f"20,000 variables: median tab {np.median([*times.values()]):.3f} s; {slowest}; search {search:.3f} s"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["COHORTLENS_HOME"] = scratch
        wanted = "".join(sys.argv[1:2])
        for task, write in FILES.items():
            if wanted in task:
                write(Path(scratch, "simulated.tsv"))
                measure(task, Path(scratch, "simulated.tsv"))
        if wanted in "pages":
            measure_pages(Path(scratch))
