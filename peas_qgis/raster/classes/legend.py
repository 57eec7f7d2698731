"""What an input's class codes mean, and the `class_names` with which a user says so."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from unicodedata import normalize

import numpy as np

from ...errors import InputError
from ...geo.codes import FINER, NODATA, OTHER, STANDARD
from ...runtime.progress import log

KNOWN = dict(enumerate([*STANDARD.values(), *FINER]))  # None of these is another word for another.
ENTRY = re.compile(r"(?:(?P<input>\w+)\s*:)?(?P<old>[^=]+)=(?P<new>[^=]+)")


@dataclass(frozen=True)
class Legend:
    """The name of each code of one input. A code that nothing names is called "class N"."""

    title: str  # the input, for messages
    names: dict[int, str]
    is_assumed: bool = False  # whether the names are the standard ones only because the codes are
    is_partial: bool = False  # whether a class may be missing just because nobody drew it
    absent: dict[int, str] = field(default_factory=dict)  # classes that are named, but occur nowhere in it

    @property
    def unnamed(self) -> list[int]:
        return [code for code, name in self.names.items() if name == placeholder(code)]

    def __str__(self) -> str:
        return f"{self.title} ({', '.join(dict.fromkeys(self.names.values())) or 'no classes'})"

    @property
    def is_one_class(self) -> bool:
        """Whether it shows only where something is, as footprints or a mask on nodata do."""
        return len(self.merged()[1]) == 1 and find_code("other", self.names) is None

    def merged(self) -> tuple[np.ndarray, dict[int, str]]:
        """A table that gives all the codes of one name the first of them, and the names that remain."""
        table = np.arange(NODATA + 1, dtype=np.uint8)
        names: dict[int, str] = {}
        for code, name in self.names.items():
            first = find_code(name, names)
            if first is None:
                names[code] = name
            else:
                table[code] = first
        return table, names


def placeholder(code: int) -> str:
    return f"class {code}"


def as_name(word: str) -> str:
    """A number too large to be a code, such as CORINE's 311, is kept as a name."""
    return placeholder(int(word)) if word.isdecimal() and int(word) >= NODATA else word


def legend_of(
    title: object, codes: Iterable[int], stated: dict[int, str], usual: dict[int, str] = STANDARD
) -> Legend:
    """The legend of an input that holds these codes and states these names.

    One that states none has the `usual` names if it holds exactly their codes. Fewer are no proof:
    a mask of 0 and 1 may show anything.
    """
    names = {code: stated.get(code, placeholder(code)) for code in sorted({*codes, *stated})}
    if not stated and set(names) == set(usual):
        return Legend(str(title), dict(usual), is_assumed=True)
    return Legend(str(title), names)


def find_code(name: str, names: dict[int, str]) -> int | None:
    """The code of this name, whatever its letter case, and whether it is singular or plural."""
    return next((code for code, candidate in names.items() if is_same_name(name, candidate)), None)


def is_same_name(first: str, second: str) -> bool:
    """Whether two names differ at most in letter case, and as singular and plural."""
    words, others = _words(first), _words(second)
    return len(words) == len(others) and all(map(_is_same_word, words, others))


def _words(name: str) -> list[str]:
    words = normalize("NFKC", name).casefold().replace("_", " ").split()
    return ["other"] if words == ["background"] else words


def _is_same_word(first: str, second: str) -> bool:
    singular, plural = sorted((first, second), key=len)
    return plural in (singular, f"{singular}s", f"{singular}es", re.sub("y$", "ies", singular))


def apply_class_names(text: str | None, **inputs: Legend | None) -> list[Legend]:
    """The legends of a tool's inputs, each given under its parameter's name, as `class_names` amends them.

    `1=building` names a code wherever it is unnamed, `after:1=building` names it in that input whatever it
    was called, and `canopy=tree` renames a class in every input. An input that is None is left out.
    """
    entries = _parse(text, list(inputs))
    legends = {parameter: legend for parameter, legend in inputs.items() if legend}
    # Names that are given for a mask must not rename the ordinary map with which it is compared.
    is_any_unnamed = any(legend.unnamed for legend in legends.values())
    amended = []
    for parameter, legend in legends.items():
        open_codes = list(legend.names) if legend.is_assumed and not is_any_unnamed else legend.unnamed
        given: dict[int, str] = {}
        absent = dict(legend.absent)
        for target, old, new in entries:
            if target not in (None, parameter):
                continue
            codes = [code for code, name in legend.names.items() if is_same_name(name, as_name(old))]
            if not codes and old.isdecimal() and int(old) < NODATA:
                if target or int(old) in open_codes:
                    codes = [int(old)]
                elif legend.unnamed and int(old) not in legend.names:
                    absent[int(old)] = new
            given |= dict.fromkeys(codes, new)
        amended.append(replace(_with_names(legend, given) if given else legend, absent=absent))
        if entries:
            log.info(f"The classes are those of {amended[-1]}")
    return amended


def _with_names(legend: Legend, given: dict[int, str]) -> Legend:
    named = replace(legend, names=dict(sorted((legend.names | given).items())), is_assumed=False)
    # What is left over is a mask's background, or a standard map into which more classes were painted.
    if named.unnamed in ([OTHER], list(STANDARD)):
        return replace(named, names=named.names | {code: STANDARD[code] for code in named.unnamed})
    return named


def _parse(text: str | None, inputs: list[str]) -> list[tuple[str | None, str, str]]:
    """Each entry's input if it names one, its code or old name, and its new name."""
    entries = []
    for entry in filter(None, map(str.strip, re.split("[,;\n]", text or ""))):
        parts = ENTRY.fullmatch(entry)
        if not parts or parts["input"] not in (None, *inputs):
            raise InputError(
                f"'{entry}' does not name a class. Write `class_names` as 1=tree,2=building or, to name a "
                f"code of just one input, as {inputs[-1]}:1=tree."
            )
        entries.append((parts["input"], parts["old"].strip(), _usual_spelling(parts["new"].strip())))
    return entries


def _usual_spelling(name: str) -> str:
    """A standard class as we spell it, so that its fields and its colour are the usual ones."""
    return next((usual for usual in KNOWN.values() if is_same_name(name, usual)), name)


def with_background(legend: Legend) -> tuple[Legend, int]:
    """The legend of a layer that is complete, and the code of the ground that it leaves blank."""
    code = find_code("other", legend.names)
    if code is None:
        is_mask = OTHER in legend.unnamed and len(legend.names) > 1
        code = OTHER if is_mask else min(set(range(NODATA)) - set(legend.names))
    names = dict(sorted((legend.names | {code: "other"}).items()))
    return replace(legend, names=names, is_partial=False), code
