"""Which classes `--label` picks, and what they are then called."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from ...errors import InputError, OptionError
from .locating import fold

Labels: TypeAlias = str | Sequence[str] | None


@dataclass(frozen=True)
class ClassMap:
    """The classes that are kept, and the one that each name in the labels stands for.

    targets: by folded name or number; None for a class that `--label` leaves out.
    """

    names: tuple[str, ...] = ()
    targets: Mapping[str, str | None] = field(default_factory=dict)

    def target(self, name: str) -> str | None:
        return self.targets.get(fold(name))

    def knows(self, name: str) -> bool:
        return fold(name) in self.targets


def as_specifications(label: Labels) -> list[str]:
    """The values of `--label` as a list, which is empty for every class."""
    labels = [] if label is None else list(label) if isinstance(label, list | tuple) else [label]
    if not all(isinstance(each, str) and each.strip() for each in labels):
        raise OptionError(f"label must be the name of a class, or a list of them, not {label!r}")
    return [str(each) for each in labels]


def parse(specification: str, known: Mapping[str, str]) -> tuple[list[str], str | None]:
    """The classes that "a" or "a,b=c" names, and their new name. A name may hold those signs."""
    sources, _, target = specification.rpartition("=")
    if fold(specification) in known or not (sources.strip() and target.strip()):
        return [specification], None
    return [sources] if fold(sources) in known else sources.split(","), target.strip()


def is_known(specification: str, known: Mapping[str, str]) -> bool:
    return all(fold(name) in known for name in parse(specification, known)[0])


def list_names(names: Iterable[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(map(repr, names[:20])) + ", ..." * (len(names) > 20)


def choose_classes(
    source: Path, specifications: Sequence[str], used: Iterable[str], known: Mapping[str, str]
) -> ClassMap:
    """Apply `--label`. Without it, every class is kept that some box has.

    known: the set's classes, by folded name and by number.
    """
    if specifications and not known:
        raise InputError(f"{source}: the labels name no classes; leave out --label")
    if not specifications:
        names = sorted({known[fold(name)] for name in used} or set(known.values()), key=fold)
        return ClassMap(tuple(names), known)
    chosen: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for specification in specifications:
        names, target = parse(specification, known)
        for name in names:
            if fold(name) not in known:
                hint = "; to merge classes, write a,b=c" if "," in name else ""
                listing = list_names(sorted(known.values()))
                raise InputError(
                    f"{source}: no box has the class {name.strip()!r}; there are {listing}{hint}"
                )
            old = known[fold(name)]
            new = spellings.setdefault(fold(target or old), target or old)
            if chosen.setdefault(old, new) != new:
                raise OptionError(f"--label puts {old!r} into both {chosen[old]!r} and {new!r}")
    # Merging into a class that exists, as in "car,van=truck", keeps that class's own boxes.
    for key, new in spellings.items():
        if key in known and fold(known[key]) == key:
            chosen.setdefault(known[key], new)
    targets = {key: chosen.get(name) for key, name in known.items()}
    # A detector that was trained with the same --label gives the new names.
    renamed = {key: name for key, name in spellings.items() if key not in targets}
    return ClassMap(tuple(dict.fromkeys(chosen.values())), targets | renamed)
