"""Which class of one map is which class of another.

Named classes pair by name. An unnamed code pairs with the same code, if the maps bear that out. A class that
only one map has pairs with the other's "other". Whatever is then in doubt is refused.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...errors import InputError
from ...geo.codes import NODATA, STANDARD
from ...runtime.progress import log
from .legend import KNOWN, Legend, find_code, is_same_name, placeholder

# Correlations between where two maps show a class. Even poor maps of one class reach the first, and only
# much the same ground reaches the last.
RELATED, ALIKE, SAME = 0.1, 0.25, 0.5


@dataclass(frozen=True)
class Pairing:
    """The classes in which two maps are compared, and for each map a table from its codes to theirs."""

    names: dict[int, str]
    first: np.ndarray
    second: np.ndarray
    as_other: list[str]  # the classes that count as other, because only one of the maps has them


def pair_classes(first: Legend, second: Legend, overlap: Callable[[], np.ndarray]) -> Pairing:
    """`overlap` counts the cells of each pair of codes, and is called only if the names leave doubt.

    The result has the codes of `first`, as far as that has the classes.
    """
    if first.unnamed or second.unnamed or first.is_assumed or second.is_assumed:
        check_codes(first, second, overlap())
    first, second = _borrow_names(first, second), _borrow_names(second, first)
    first, second = _with_absent(first, second), _with_absent(second, first)
    first_extras, second_extras = _extras(first, second), _extras(second, first)
    _check_names(first, first_extras, second, second_extras)
    first_as_other = _as_other(first_extras, second)
    second_as_other = _as_other(second_extras, first)
    as_other = [*first_as_other.values(), *second_as_other.values()]
    if as_other:
        log.info(f"Only one of the maps has these classes, so they count as other: {', '.join(as_other)}")

    names = {code: name for code, name in first.merged()[1].items() if code not in first_as_other}
    tables = []
    for legend, folded in ((first, first_as_other), (second, second_as_other)):
        table = np.full(NODATA + 1, NODATA, np.uint8)
        for code, own_name in legend.names.items():
            name = "other" if code in folded else own_name
            shared_code = find_code(name, names)
            if shared_code is None:
                shared_code = code if code not in names else min(set(range(NODATA)) - set(names))
                names[shared_code] = name
            table[code] = shared_code
        tables.append(table)
    return Pairing(dict(sorted(names.items())), tables[0], tables[1], as_other)


def _correlations(overlap: np.ndarray) -> np.ndarray:
    """Pearson's phi for each pair of codes. It is 0 for a class that is everywhere or nowhere."""
    counts = overlap[:NODATA, :NODATA]
    shares = counts / max(counts.sum(), 1)
    rows, columns = shares.sum(axis=1, keepdims=True), shares.sum(axis=0, keepdims=True)
    spread = np.sqrt((rows * (1 - rows) * columns * (1 - columns)).clip(0))
    return (shares - rows * columns) / np.where(spread > 1e-9, spread, np.inf)


def check_codes(first: Legend, second: Legend, overlap: np.ndarray) -> None:
    """Refuse to take codes at their word where the maps show that they mean different things."""
    phi = _correlations(overlap)
    partners = {code: int(phi[code].argmax()) for code in first.names}
    mutual = {code: partner for code, partner in partners.items() if phi[:, partner].argmax() == code}
    matches = {code: partner for code, partner in mutual.items() if phi[code, partner] >= ALIKE}
    for code, partner in matches.items():
        is_by_code = code in first.unnamed or partner in second.unnamed
        expected = code if is_by_code else find_code(first.names[code], second.names)
        if expected is None or phi[code, partner] <= 2 * phi[code, expected]:
            continue
        # A poor map may call most roofs trees. If it also calls the trees roofs, its codes are swapped.
        is_swap = expected in matches.values() and phi[code, partner] >= SAME
        if is_by_code or is_swap:
            cause = f"'{first.names[code]}' in the first lies where the second has '{second.names[partner]}'"
            raise _refusal(first, second, cause)
    for legend, other in ((first, second), (second, first)):
        if legend.unnamed and len(other.unnamed) < len(other.names):
            doubtful = [code for code in legend.unnamed if code not in other.names]
            if not doubtful and not other.unnamed and phi.diagonal()[legend.unnamed].max() < RELATED:
                doubtful = legend.unnamed
            if doubtful:
                raise _refusal(first, second, f"nothing shows what code {doubtful[-1]} of {legend.title} is")


def _borrow_names(legend: Legend, other: Legend) -> Legend:
    borrowed = {code: other.names[code] for code in legend.unnamed if code in other.names}
    return replace(legend, names=legend.names | borrowed)


def _with_absent(legend: Legend, other: Legend) -> Legend:
    """A class that the legend names and the other map shows is missing here, and not merely unmapped."""
    shown = {code: name for code, name in legend.absent.items() if find_code(name, other.names) is not None}
    return replace(legend, names=dict(sorted((shown | legend.names).items())))


def _extras(legend: Legend, other: Legend) -> dict[int, str]:
    """The classes that the other map lacks."""
    return {code: name for code, name in legend.names.items() if find_code(name, other.names) is None}


def _check_names(
    first: Legend, first_extras: dict[int, str], second: Legend, second_extras: dict[int, str]
) -> None:
    shared = [name for code, name in first.names.items() if code not in first_extras]
    shares_only_other = all(is_same_name(name, "other") for name in shared)
    if not shared or (first_extras and second_extras and shares_only_other):
        raise _refusal(first, second, "they have no class in common")
    for extras, others in ((first_extras, second_extras), (second_extras, first_extras)):
        for code, name in extras.items():
            if others and name != placeholder(code) and find_code(name, KNOWN) is None:
                candidate = next(iter(others.values()))
                raise InputError(
                    f"The classes of {first} and {second} do not pair: '{name}' may or may not be "
                    f"'{candidate}'. Say which with `class_names`, as in {name}={candidate}."
                )


def _as_other(extras: dict[int, str], coarser: Legend) -> dict[int, str]:
    """Those of a map's extra classes that the coarser map would have called other."""
    if find_code("other", coarser.names) is None:
        return {}
    if coarser.is_partial:
        return {code: name for code, name in extras.items() if find_code(name, STANDARD) is None}
    return extras


def _refusal(first: Legend, second: Legend, cause: str) -> InputError:
    is_mask = placeholder(NODATA) in (*first.names.values(), *second.names.values())
    return InputError(
        f"The classes of {first} and {second} do not pair: {cause}. Name their codes with `class_names`, "
        f"as in {'255=building' if is_mask else '1=other,2=tree,3=building'}."
    )
