"""Named subgroups, saved with their dataset."""

from collections.abc import Sequence

from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.errors import InputError
from cohortlens.data.store import workspace

KIND = "subgroup"


def save(cohort: Cohort, name: str, where: Sequence[str]) -> None:
    name = name.strip()
    if not where:
        raise InputError("Add a filter first: a subgroup is the patients that the filters keep.")
    if not name or ":" in name:
        raise InputError("Give the subgroup a name, without a colon.")
    if any(item.name == name for item in saved(cohort)):
        raise InputError(f"A subgroup named {name} exists. Choose another name, or delete that one first.")
    filters.variables_in(cohort, where)
    workspace.create(KIND, name, {"filters": list(where)}, parent=cohort.dataset_id)


def saved(cohort: Cohort) -> list[workspace.Item]:
    """Oldest first."""
    return workspace.items(KIND, parent=cohort.dataset_id)[::-1] if cohort.dataset_id else []


def deleted(cohort: Cohort) -> list[workspace.Item]:
    """The user's own, which can be restored."""
    found = workspace.items(KIND, parent=cohort.dataset_id, trashed=True) if cohort.dataset_id else []
    return [item for item in found if item.owner == workspace.current_user.get()]


def restore(item_id: str) -> None:
    workspace.trash(KIND, item_id, False)
    item = workspace.get(KIND, item_id)
    if sum(other.name == item.name for other in workspace.items(KIND, parent=item.parent)) > 1:
        workspace.trash(KIND, item_id)
        raise InputError(f"Another subgroup is now named {item.name}. Delete that one first.")


def definition(item: workspace.Item) -> str:
    """`NAME: FILTER`, which means the same on any machine."""
    return f"{item.name}: {filters.all_of(item.body['filters'])}"


def spell_out(cohort: Cohort, subgroup: str) -> str:
    """The definition of a saved subgroup's name. A definition is returned as it is."""
    if ":" in subgroup:
        return subgroup
    for item in saved(cohort):
        if item.name == subgroup:
            return definition(item)
    raise InputError(
        f"No subgroup named '{subgroup}' is saved with this dataset. Define one as 'NAME: FILTER'."
    )
