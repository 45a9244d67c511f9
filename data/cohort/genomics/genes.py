"""Gene symbols: their older names, and what spreadsheets do to them."""

import polars as pl

# Genes of the common cancer panels that were renamed, by the symbol they have now.
CURRENT = dict(
    pair.split(">")
    for pair in """MLL>KMT2A MLL2>KMT2D MLL3>KMT2C MLL4>KMT2B FAM123B>AMER1 MYCL1>MYCL WHSC1>NSD2 WHSC1L1>NSD3
    PARK2>PRKN MRE11A>MRE11 RFWD2>COP1 PAK7>PAK5 FAM46C>TENT5C FAM175A>ABRAXAS1 FAM58A>CCNQ SETD8>KMT5A
    TCEB1>ELOC GPR124>ADGRA2 C11orf30>EMSY H3F3A>H3-3A H3F3B>H3-3B H3F3C>H3-5 HIST1H1C>H1-2 HIST1H2BD>H2BC5
    HIST1H3A>H3C1 HIST1H3B>H3C2 HIST1H3C>H3C3 HIST1H3D>H3C4 HIST1H3E>H3C6 HIST1H3F>H3C7 HIST1H3G>H3C8
    HIST1H3H>H3C10 HIST1H3I>H3C11 HIST1H3J>H3C12 HIST2H3C>H3C14 HIST2H3D>H3C13 HIST3H3>H3-4""".split()  # noqa: SIM905
)
DRIVERS = frozenset(
    "TP53 KRAS NRAS HRAS EGFR BRAF ALK RET ROS1 MET ERBB2 PIK3CA PTEN RB1 STK11 KEAP1 NF1 APC ATM "  # noqa: SIM905
    "CDKN2A CDKN2B CCND1 CCNE1 CDK4 CDK6 MYC MDM2 SMAD4 ARID1A CTNNB1 IDH1 KIT FGFR1 FGFR2 FGFR3 ESR1 VHL "
    "BRCA1 BRCA2 NOTCH1 JAK2 FLT3 NPM1 DNMT3A TET2".split()
)
# Enough well-known genes to tell a table of genes from one of laboratory values.
FAMILIAR = DRIVERS | {"CD274", "CD8A", "MKI67", "GAPDH", "ACTB"}
SYMBOL = r"^([A-Z][A-Z0-9]+([-.][A-Z0-9]+)*|C[0-9XY]+orf\d+)$"
_DATE = (
    r"(?i)^(\d{1,2}[-/. ](mar|sep|sept|dec|oct|feb|nov|apr)\b.*|(mar|sep|dec|oct)-\d+|"
    r"\d{4}-\d\d-\d\d.*|\d+/\d+/\d+)( \(\d+\))?$"
)


def turned_into_dates(symbols: pl.Series) -> list[str]:
    return symbols.filter(symbols.str.contains(_DATE)).unique(maintain_order=True).to_list()


def damage_note(source: str, damaged: list[str], consequence: str) -> str:
    return (
        f"A spreadsheet has turned gene names in {source} into dates ({', '.join(damaged[:6])}). They "
        f"cannot be told apart, as MARCH1 and MARC1 both become 1-Mar, so {consequence}. Export the file "
        "again to fix it."
    )
