"""An analysis's options. Its controls, flags, URL, cache key and code all derive from them."""

import types
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cohortlens.analytics.core.choices import Choices, variables
from cohortlens.data.cohort.filters import split_list
from cohortlens.data.errors import InputError


@dataclass(frozen=True)
class Control:
    """How an option is offered: `by: Annotated[str | None, Control("Group by", "…", variables())] = None`.

    The field's type picks the widget: a switch, a list for a Literal or `choices`, a box for a number or
    text, and several of those for a tuple.
    """

    label: str
    help: str
    choices: Choices | None = None
    # What an empty control shows: what happens when nothing is chosen.
    placeholder: str = ""
    # False for an option that only scripts and links set.
    on_page: bool = True
    # For a tuple whose items can hold commas: its flag is repeated, and its text is not split.
    repeated: bool = False
    # For a tuple of the levels to keep: it acts as a filter, so it is never out of sight while it is set.
    narrows: bool = False
    # For a tuple whose items are crossed: each has a list of its own, so that a pick replaces one.
    combines: bool = False
    # The options whose change clears this one. Otherwise it keeps whatever its `choices` still offer.
    follows: tuple[str, ...] = ()
    # Readable names for a Literal's values.
    names: Mapping[str, str] | None = None


@dataclass(frozen=True)
class OptionField:
    name: str
    control: Control
    item_type: type
    many: bool
    literals: tuple[Any, ...]
    default: Any

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    picked: Annotated[
        str | None,
        Control(
            "Picked from",
            "The search that suggested this result, such as '120 tests (q = 0.31)'.",
            on_page=False,
        ),
    ] = None

    @classmethod
    def fields(cls) -> dict[str, OptionField]:
        return {name: _field(name, info) for name, info in cls.model_fields.items()}

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate what a page, command or script gave. None leaves an option at its default."""
        fields = cls.fields()
        if unknown := [name for name in values if name not in fields]:
            raise InputError(f"There is no option named {unknown[0]}. The options are {', '.join(fields)}.")
        try:
            return cls(**{k: _as_items(v, fields[k]) for k, v in values.items() if v is not None})
        except ValidationError as error:
            first = error.errors()[0]
            reason = (
                first["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
            )
            if not first["loc"]:
                raise InputError(f"{reason}.") from None
            field = fields[str(first["loc"][0])]
            raise InputError(
                f"{field.control.label} ({field.flag}) cannot be {first['input']!r}: {reason}."
            ) from None

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def as_filters(self) -> list[str]:
        """In words, the options that narrow the data. The footer gives them after the filters."""
        chosen = ((field.control, getattr(self, name)) for name, field in self.fields().items())
        return [f"{one.label}: {', '.join(kept)}" for one, kept in chosen if one.narrows and kept]


class EndpointOptions(Options):
    """The options of every time-to-event analysis. On the page, the left rail sets the endpoint."""

    endpoint: Annotated[
        str | None, Control("Endpoint", "An endpoint's name; the first by default.", on_page=False)
    ] = None
    time: Annotated[
        str | None, Control("Time", "The follow-up column, in place of an endpoint.", on_page=False)
    ] = None
    event: Annotated[
        str | None, Control("Event", "The status column that goes with the time.", on_page=False)
    ] = None
    event_value: Annotated[
        tuple[str, ...],
        Control("Event value", "The status values that mean the event happened.", on_page=False),
    ] = ()
    landmark: Annotated[
        float | None,
        Control(
            "Landmark", "Start the clock at this time, among patients still at risk then.", placeholder="none"
        ),
        Field(gt=0),
    ] = None


class DelayedEntryOptions(EndpointOptions):
    """For the analyses whose methods allow for patients who came under observation late."""

    entry: Annotated[
        str | None,
        Control(
            "Delayed entry",
            "The time at which each patient came under observation.",
            variables("number"),
            "none",
        ),
    ] = None


def _field(name: str, info: Any) -> OptionField:
    annotation = info.annotation
    if get_origin(annotation) in (Union, types.UnionType):
        annotation = next(member for member in get_args(annotation) if member is not type(None))
    many = get_origin(annotation) is tuple
    item = get_args(annotation)[0] if many else annotation
    if get_origin(item) is Annotated:
        item = get_args(item)[0]
    literals = get_args(item) if get_origin(item) is Literal else ()
    control = next(note for note in info.metadata if isinstance(note, Control))
    return OptionField(name, control, type(literals[0]) if literals else item, many, literals, info.default)


def _as_items(value: Any, field: OptionField) -> Any:
    if not field.many:
        return value
    if isinstance(value, str):
        return [value] if field.control.repeated else split_list(value)
    return [value] if isinstance(value, int | float) else list(value)
