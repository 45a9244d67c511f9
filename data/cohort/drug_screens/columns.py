"""Which column of a screen holds what, in GDSC's downloads and in other long tables."""

from collections.abc import Iterable

from cohortlens.data.meaning import names

# For each role, its label and the names that it goes by, best first.
ROLES: dict[str, tuple[str, str]] = {
    "line": (
        "Cell line",
        "cell line name, cell line, line name, ccle name, ccl name, model name, line, cell, cell name, "
        "sample name",
    ),
    "line_id": (
        "Line ID",
        "cosmic id, cosmic identifier, depmap id, sanger model id, model id, cell line id, line id, "
        "cell id, master ccl id",
    ),
    "drug": ("Drug", "drug name, drug, compound name, compound, cpd name, agent, inhibitor"),
    "drug_id": ("Drug ID", "drug id, master cpd id, compound id, broad id, cpd id"),
    "release": ("Release", "dataset version, dataset, release, screen id"),
    "tissue": (
        "Histology",
        "tcga desc, tcga classification, cancer type (matching tcga label), histology, cancer type, "
        "tissue, lineage, tissue factor, ccle primary site",
    ),
    "msi": ("Microsatellite status", "microsatellite instability status (msi), msi, msi factor"),
    "pathway": ("Pathway", "target pathway, pathway name, pathway, moa"),
    "target": ("Target", "putative target, target, targets, drug target, gene symbol of protein target"),
    "top_dose": (
        "Top dose",
        "max conc, max conc micromolar, max concentration, max dose, top dose, top test conc umol",
    ),
    "low_dose": ("Lowest dose", "min conc, min conc micromolar, min concentration, min dose"),
    "ln_ic50": ("LN_IC50", "ln ic50, ln ic50 um, ic50, ic50 um, ic50 µm"),
    "auc": ("AUC", "auc, area under curve"),
    "response": (
        "",
        "log ic50, log10 ic50, pic50, ic50 nm, response, drug response, aac, viability, ec50, gi50, dss, "
        "sensitivity",
    ),
}
RESPONSES = ("ln_ic50", "response", "auc")
Columns = dict[str, str]


def find(columns: Iterable[str]) -> Columns:
    """{role: column}. Where a line or drug has only a name or only an ID, that serves as both."""
    present = list(columns)[:100]
    found = {
        role: name for role, (_, known) in ROLES.items() if (name := names.find(present, *known.split(", ")))
    }
    for named, keyed in (("line", "line_id"), ("drug", "drug_id")):
        if either := found.get(named) or found.get(keyed):
            found = {named: either, keyed: either} | found
    return found


def response(columns: Columns) -> str | None:
    return next((columns[role] for role in RESPONSES if role in columns), None)
