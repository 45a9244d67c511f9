"""Groups of patients, with the label and color that each has in every figure."""

from dataclasses import dataclass

from cohortlens.analytics.methods.arrays import Ints


@dataclass(frozen=True)
class Groups:
    """Groups that have patients, reference first. `codes` gives each patient's index into the rest."""

    title: str
    codes: Ints
    labels: tuple[str, ...]
    colours: tuple[str, ...]
    # The filter that picks each group; empty for all patients.
    filters: tuple[str, ...]
    ordered: bool = False
    # Whether the first group is the control arm, which stays the reference whatever its events.
    has_control: bool = False

    def __len__(self) -> int:
        return len(self.labels)
