"""Finding and reading TOML files, with one clear message for whatever is wrong in them."""

import math
import os
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from heatscale.errors import InputError, suggestion

T = TypeVar("T")
D = TypeVar("D")
Reader = Callable[[Any], T]  # converts a value, or raises ValueError with words that follow the key's name

CHECKOUT = Path(__file__).resolve().parents[3]
MAX_BYTES = 1 << 20
SLIPS = {
    r"[“”‘’]": "use straight quotes",  # noqa: RUF001
    r"=\s*\d+,\d": "write a decimal point, not a comma, and put a list in [brackets]",
    r"=\s*[-+]?(\.\d|\d+\.(\D|$)|[\d.]+[dD][-+]?\d)": "write numbers as in 0.5 or 1e-15",
    r"=\s*(True|TRUE|False|FALSE|yes|no|on|off)\s*$": "write true or false",
    r"=[\s\[]*([^\W\d]|\d+[^\W\d]|\d+[ :])": 'put text in "quotes"',
    r"[^\x00-\x7f]": "it holds a character that is not plain ASCII, perhaps a no-break space",
    r"^\s*(;|//|!)": "comments begin with #",
}


def build_folder() -> Path:
    return Path(os.environ.get("HEATSCALE_BUILD") or CHECKOUT / "build").absolute()


def configs_folder() -> Path:
    return Path(os.environ.get("HEATSCALE_CONFIGS") or CHECKOUT / "configs").absolute()


def path_from(folder: Path, name: str) -> Path:
    """A path as a user wrote it, which may be relative or begin with ~."""
    return folder / os.path.expanduser(name)  # noqa: PTH111 (Path's raises on ~nobody)


def find(name: str, kind: str, suffix: str, start: Path) -> Path:
    """The file at this path from `start`, or else the shipped sweep, machine or deck of this name."""
    shipped = configs_folder() / f"{kind}s"
    for folder in (start, shipped):
        for candidate in (name, name + suffix):
            if (path := path_from(folder, candidate)).is_file():
                return path.absolute()
    names = [path.stem for path in shipped.glob(f"*{suffix}")]
    if not names:
        raise InputError(f"there is no {kind} '{name}', and {shipped} holds none; set HEATSCALE_CONFIGS")
    raise InputError(f"there is no file '{name}', and no shipped {kind} of that name; {suggestion(name, names)}")


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of 1 MiB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}); save it as UTF-8") from error


def folded(key: str) -> str:
    return key.strip().lower().replace("-", "_")


class Table:
    """A TOML table with known keys. Case, and - against _, do not matter in them."""

    def __init__(self, values: Any, where: str, known: Iterable[str] | None) -> None:
        if not isinstance(values, dict):
            raise InputError(f"{where}: expected a table, not {values!r}")
        self.where = where
        self.values: dict[str, Any] = values if known is None else self._with_known_keys(values, list(known))

    @classmethod
    def parse(cls, source: str, path: Path, known: Iterable[str] | None) -> "Table":
        try:
            return cls(tomllib.loads(source), str(path), known)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{path}: {error}{_explain(source, str(error))}") from error

    def _with_known_keys(self, values: dict[str, Any], known: list[str]) -> dict[str, Any]:
        found = {}
        for key, value in values.items():
            name = folded(key)
            if name not in known:
                raise self.error(f"unknown key {key!r}; {suggestion(name, known)}")
            if name in found:
                raise self.error(f"'{name}' is given twice")
            found[name] = value
        return found

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def error(self, message: str) -> InputError:
        return InputError(f"{self.where}: {message}")

    def get(self, key: str, read: Reader[T], default: D) -> T | D:
        return self.need(key, read) if key in self else default

    def need(self, key: str, read: Reader[T]) -> T:
        if key not in self:
            raise self.error(f"'{key}' is missing")
        try:
            return read(self.values[key])
        except ValueError as error:
            raise self.error(f"'{key}' {error}") from error

    def table(self, key: str, known: Iterable[str] | None) -> "Table":
        return Table(self.values.get(key, {}), f"{self.where}, [{key}]", known)

    def tables(self, key: str, known: Iterable[str] | None) -> list["Table"]:
        """One table, or an array of them."""
        given = _as_list(self.values.get(key, []))
        return [Table(values, f"{self.where}, {key} {number}", known) for number, values in enumerate(given, 1)]

    def over(self, outer: "Table") -> "Table":
        """This table, with the values of `outer` where it has none. Environments add up."""
        values = outer.values | self.values
        if "environment" in self and "environment" in outer:
            values["environment"] = outer.table("environment", None).values | self.table("environment", None).values
        return Table(values, self.where, None)


def _explain(source: str, message: str) -> str:
    """The line that the parser stopped at, and the likely slip."""
    place = re.search(r"at line (\d+)", message)
    line = source.split("\n")[int(place[1]) - 1 if place else -1].strip()
    hint = next((f"; {hint}" for pattern, hint in SLIPS.items() if re.search(pattern, line)), "")
    return f": {line[:100]!r}{hint}" if line else ""


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def several(read: Reader[T], may_be_empty: bool = False) -> Reader[list[T]]:
    """A list, for which one bare value may stand."""

    def read_all(value: Any) -> list[T]:
        if value == [] and not may_be_empty:
            raise ValueError("is empty")
        return [read(item) for item in _as_list(value)]

    return read_all


def prose(value: Any) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError(f'must be text in "quotes", not {value!r}')
    return value


def text(value: Any) -> str:
    if not prose(value).strip() or re.search(r"[\x00-\x1f\x7f-\x9f]", value):
        raise ValueError(f"must be one line of text, not {value!r}")
    return prose(value).strip()


def word(value: Any) -> str:
    """The value of a driver's option."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if not re.fullmatch(r"\w[\w.+-]*", result := str(value).strip().lower()):
        raise ValueError(f"must be one word or number, not {value!r}")
    return result


def choice(*choices: str) -> Reader[str]:
    def read(value: Any) -> str:
        if (name := text(value).lower()) not in choices:
            raise ValueError(f"cannot be '{value}'; {suggestion(name, choices)}")
        return name

    return read


def flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"must be true or false, not {value!r}")
    return value


def whole(value: Any) -> int:
    if isinstance(value, str) and value.strip().isdecimal():
        value = int(value)
    if type(value) not in (int, float) or not 0 <= value < 2**31 or value != int(value):
        raise ValueError(f"must be a whole number, not {value!r}")
    return int(value)


def count(value: Any) -> int:
    if whole(value) == 0:
        raise ValueError("must be at least 1")
    return whole(value)


def positive(value: Any) -> float:
    if isinstance(value, str):
        raise ValueError(f"must be a number without quotes, not {value!r}")
    if type(value) not in (int, float) or not 0 < value < math.inf:
        raise ValueError(f"must be a number above 0, not {value!r}")
    return float(value)


def quantity(units: dict[str, float], example: str) -> Reader[float]:
    """A sum of numbers with units. A bare number is refused: Slurm would read minutes where others read seconds."""
    term = r"(\d+\.?\d*|\.\d+)\s*([^\d\s.]+)\s*"

    def read(value: Any) -> float:
        given = str(value).strip()
        terms = re.findall(term, given) if len(given) < 40 and re.fullmatch(f"(?:{term})+", given) else []
        sizes = [float(number) * units.get(unit, units.get(unit.lower(), math.nan)) for number, unit in terms]
        if not sum(sizes) > 0:
            raise ValueError(f"must be above 0 and have a unit, as in {example}, not {value!r}")
        return sum(sizes)

    return read


_seconds = quantity(
    {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400},
    '"90s", "10m", "1h30m" or "01:30:00"',
)
size = quantity(
    {"mb": 1e6, "gb": 1e9, "tb": 1e12, "mib": 2**20, "gib": 2**30, "tib": 2**40, "m": 2**20, "g": 2**30, "t": 2**40},
    '"256 GiB"',
)
rate = quantity({"MB/s": 1e6, "GB/s": 1e9, "Gb/s": 1e9 / 8, "gbit/s": 1e9 / 8}, '"12.5 GB/s" or "100 Gb/s"')


def duration(value: Any) -> float:
    clock = re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", str(value).strip())
    return _seconds("{}d{}h{}m{}s".format(*clock.groups("0")) if clock else value)
