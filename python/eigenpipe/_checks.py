"""Checks of parameters."""

import math
from numbers import Integral, Real

#: Types that need no look at the abstract classes, which is slow.
_PLAIN = (int, float, bool)


def bad_parameter(stage: object, name: str, expected: str) -> ValueError:
    value = getattr(stage, name)
    return ValueError(f"{type(stage).__name__}: {name} must be {expected}, not {value!r}.")


def is_count(value: object, least: int) -> bool:
    if type(value) in _PLAIN:
        return type(value) is int and value >= least
    return isinstance(value, Integral) and int(value) >= least


def is_number(value: object) -> bool:
    is_real = type(value) is not bool and (type(value) is float or isinstance(value, Real))
    return is_real and math.isfinite(value)  # type: ignore[arg-type]


def check_count(stage: object, name: str, least: int) -> None:
    if not is_count(getattr(stage, name), least):
        raise bad_parameter(stage, name, f"a whole number of at least {least}")


def check_not_negative(stage: object, name: str) -> None:
    value = getattr(stage, name)
    if not (is_number(value) and value >= 0):
        raise bad_parameter(stage, name, "a finite number of at least 0")


def check_flags(stage: object, *names: str) -> None:
    for name in names:
        if getattr(stage, name) not in (True, False):
            raise bad_parameter(stage, name, "True or False")


def check_limit(name: str, value: object, least: int = 1) -> None:
    if not is_count(value, least):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
