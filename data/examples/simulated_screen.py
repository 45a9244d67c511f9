"""A simulated drug screen: 80 made-up lung lines against 30 made-up drugs, with mutations."""

import numpy as np
import polars as pl

from cohortlens.data.table import Table

SIMULATED = True
RECIPE: dict[str, object] = {}
# Each pathway's target, the gene whose mutation shifts LN_IC50 for its drugs, and by how much.
PATHWAYS = {
    "EGFR signaling": ("EGFR", "EGFR", -2.5),
    "ERK MAPK signaling": ("MEK1, MEK2", "KRAS", -1.6),
    "p53 pathway": ("MDM2", "TP53", 1.5),
    "PI3K/MTOR signaling": ("PI3K", "PIK3CA", -1.3),
    "DNA replication": ("TOP1", "KEAP1", 1.0),
    "Mitosis": ("Microtubules", "RB1", 0.0),
}
_FREQUENCIES = {
    "EGFR": 0.2,
    "KRAS": 0.3,
    "TP53": 0.6,
    "PIK3CA": 0.15,
    "KEAP1": 0.2,
    "RB1": 0.15,
    "STK11": 0.2,
    "NF1": 0.12,
    "BRAF": 0.08,
    "SMARCA4": 0.1,
}


def tables(lines: int = 80, drugs: int = 30, passengers: int = 0, seed: int = 8) -> list[Table]:
    """`passengers` adds genes that have no effect."""
    rng = np.random.default_rng(seed)
    frequencies = _FREQUENCIES | {f"GENE{number + 1}": 0.06 for number in range(passengers)}
    mutated = {gene: (rng.random(lines) < share).astype(int) for gene, share in frequencies.items()}
    names = np.array([f"SIM-{number + 1:03}" for number in range(lines)])
    tissue = np.where(rng.random(lines) < 0.65, "LUAD", "LUSC")
    pathway = np.arange(drugs) % len(PATHWAYS)
    targets, genes, shifts = map(np.array, zip(*PATHWAYS.values(), strict=True))
    potency = rng.normal(0, 1.4, drugs) + np.array([2.0, 1.5, 3.5, 2.0, 0.0, -2.5])[pathway]
    by_genes = np.array([mutated[gene] for gene in genes]).T * shifts
    unmeasured = rng.normal(0, 0.55, by_genes.shape)
    response = potency + (by_genes + unmeasured)[:, pathway] * rng.uniform(0.7, 1.3, drugs)
    response += (rng.normal(0, 0.5, lines) + 0.4 * (tissue == "LUSC"))[:, None] + rng.normal(
        0, 0.55, response.shape
    )
    top_dose = 10.0 ** np.clip(np.ceil((potency + 0.3) / np.log(10)), -2, 2)
    line, drug = np.nonzero(rng.random(response.shape) < 0.9)
    measured = response[line, drug]
    area = 1 / (1 + np.exp(-0.7 * (measured - np.log(top_dose[drug])) - 1.8 + rng.normal(0, 0.2, len(line))))
    pairs = pl.DataFrame(
        {
            "CELL_LINE_NAME": names[line],
            "TCGA_DESC": tissue[line],
            "DRUG_ID": drug + 1,
            "DRUG_NAME": np.array([f"Compound {number + 1:02}" for number in range(drugs)])[drug],
            "TARGET": targets[pathway[drug]],
            "TARGET_PATHWAY": np.array(list(PATHWAYS))[pathway[drug]],
            "MAX_CONC": top_dose[drug],
            "LN_IC50": measured.round(4),
            "AUC": area.round(4),
        }
    )
    score = (pl.col("LN_IC50") - pl.col("LN_IC50").mean()) / pl.col("LN_IC50").std()
    features = pl.DataFrame(
        {"CELL_LINE_NAME": names} | {f"{gene}_mut": flags for gene, flags in mutated.items()}
    )
    return [
        Table("responses", pairs.with_columns(Z_SCORE=score.over("DRUG_ID").round(4))),
        Table("mutations", features),
    ]
