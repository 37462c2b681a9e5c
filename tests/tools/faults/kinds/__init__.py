"""The faults, by family. Importing this registers them all and plants none."""

from faults.kinds import (  # noqa: F401
    blind_eighth,
    blind_fifth,
    blind_first,
    blind_fourth,
    blind_ninth,
    blind_second,
    blind_seventh,
    blind_sixth,
    blind_tenth,
    blind_third,
    disagreements,
    failures,
    formulas,
    layouts,
    meaning,
    numbers,
    ranges,
    signs,
    sizes,
)
