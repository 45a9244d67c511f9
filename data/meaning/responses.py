"""Which codes of a best response count as one: RECIST's, and those of lymphoma, myeloma and leukemia."""

import re
from collections.abc import Sequence

from cohortlens.data.findings import Choice, Finding
from cohortlens.data.meaning.vocabulary import words
from cohortlens.data.phrases import listing
from cohortlens.data.values.levels import find
from cohortlens.data.variables import Variable

_SURE = r"(confirmed |best |radiologic(al)? )?"
_RESPONDED = (
    r"(c|s|n|i|ir|m|p)? ?cr( ?[ih])?|(c|i|ir|m|n)? ?pr|vgpr|[cp]mr|responders?|(objective )?response|r[cp]|"
    r"(respuesta|reponse|risposta|remission) (complet[ae]|partielle|parcial|parziale)|"
    r"((stringent |near |very good )?(complete|partial)( metabolic)? (response|remission))"
)
_DID_NOT = (
    r"(c|i|ir)? ?[sp]d|i ?[uc]pd|[sp]md|n ?mr|non ?cr non ?pd|nn|nc|no (change|response)|non ?responders?|"
    r"(stable|progressive)( metabolic)?( disease)?|(clinical |disease )?progression( of disease| disease)?|"
    r"e[ep]|pe|m[sp]|(enfermedad|maladie|malattia) (estable|stable|stabile|progresiva|progressive)|"
    r"progressed|refractory|(early )?death"
)
_UNEVALUABLE = r"ne|nd|(not |in|un|non ?)(evaluable|assessable|evaluated|assessed)|unknown|missing|not done"


def is_response(level: str) -> bool | None:
    """None for a level that is not understood, or that studies class either way, such as uPR and MR."""
    parts = [
        words(part)
        for part in re.split(r"/(?! ?non)|\bor\b|[(+]", re.sub(r"^\d+ ?[:=.-] ?", "", level), flags=re.I)
    ]
    meanings = {
        True
        if re.fullmatch(f"{_SURE}({_RESPONDED})( confirmed)?", part)
        else False
        if re.fullmatch(f"{_SURE}({_DID_NOT}|{_UNEVALUABLE})", part)
        else None
        for part in parts
        if part != "confirmed"
    }
    return meanings.pop() if len(meanings) == 1 else None


def is_unevaluable(level: str) -> bool:
    return bool(re.fullmatch(f"({_UNEVALUABLE})( ne)?", words(level)))


def are_responses(levels: Sequence[str]) -> bool:
    """Whether most are response codes, with some of each kind."""
    meanings = [is_response(level) for level in levels if not is_unevaluable(level)]
    return True in meanings and False in meanings and meanings.count(None) < len(meanings) / 2


def responders(variable: Variable, others: Sequence[str] | None = None) -> tuple[str, ...] | Finding:
    """The levels that are responses, or the question which are. `others` are known to be none."""
    meanings = {level: is_response(level) for level in variable.levels}
    if variable.responders:
        stated = {find(level, variable.levels) for level in others or ()}
        for level, meaning in meanings.items():
            is_new = others is not None and level not in stated and meaning is not False
            meanings[level] = True if level in variable.responders else None if is_new else False
    known, unclassed = ([level for level, m in meanings.items() if m is wanted] for wanted in (True, None))
    if not unclassed:
        return tuple(known)
    readings = [
        [*known, *added] for added in ([], *([x] for x in unclassed), *[unclassed] * (len(unclassed) > 1))
    ]
    choices = tuple(
        Choice(f"{listing(counted, 12)} count", choosing(variable, counted))
        for counted in readings
        if 0 < len(counted) < len(meanings)
    )
    text = (
        f"Which values of {variable.name} count as a response? Not yet classified: {listing(unclassed, 12)}."
    )
    return Finding("response", text, (variable.name,), choices=choices, is_open=True, flag="--responders")


def choosing(variable: Variable, counted: Sequence[str]) -> dict[str, object]:
    """The part of a recipe that makes these levels the responses."""
    others = [level for level in variable.levels if level not in counted]
    return {"columns": {variable.name: {"responders": [*counted], "non_responders": others}}}
