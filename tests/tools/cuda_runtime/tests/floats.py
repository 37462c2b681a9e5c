"""Float formats for the tests. gfloat knows their bits, and MPFR their arithmetic."""

import math
import random
from functools import cache

import gfloat
import gmpy2
from gfloat import formats

MODES = {
    "rn": (gmpy2.RoundToNearest, gfloat.RoundMode.TiesToEven),
    "rz": (gmpy2.RoundToZero, gfloat.RoundMode.TowardZero),
    "rm": (gmpy2.RoundDown, gfloat.RoundMode.TowardNegative),
    "rp": (gmpy2.RoundUp, gfloat.RoundMode.TowardPositive),
}


class Format:
    def __init__(self, name, info):
        self.name, self.info, self.bits = name, info, info.k
        self.value = cache(lambda raw: float(gfloat.decode_float(info, raw).fval))

    def __repr__(self):
        return self.name

    def raw(self, value):
        return int(gfloat.encode_float(self.info, self.rounded(value)))

    def rounded(self, value, mode="rn", saturate=False):
        return gfloat.round_float(self.info, value, MODES[mode][1], saturate)

    def context(self, mode="rn"):
        precision, bias = self.info.precision, self.info.bias
        return gmpy2.context(
            precision=precision,
            emax=bias + 1,
            emin=3 - bias - precision,
            subnormalize=True,
            round=MODES[mode][0],
        )

    def edges(self):
        info = self.info
        sizes = [0.0, info.smallest_subnormal, info.smallest_normal, 1.0, 1 + info.eps, 3.0]
        sizes += [info.max, math.inf]
        return [self.raw(each) for each in (*sizes, *(-size for size in sizes), math.nan)]

    def samples(self, count, seed=0):
        """Half of any size, and half near one, so that their sums are rounded and cancel."""
        draw = random.Random(seed)
        anywhere = [draw.getrandbits(self.bits) for _ in range(count // 2)]
        return anywhere + [self.raw(draw.uniform(-4, 4)) for _ in range(count // 2)]

    def shown(self, raws):
        return shown(map(self.value, raws))


def shown(values):
    """Tells the zeros apart, and not the NaNs."""
    return [float(each).hex() for each in values]


F64 = Format("f64", formats.format_info_binary64)
F32 = Format("f32", formats.format_info_binary32)
F16 = Format("f16", formats.format_info_binary16)
BF16 = Format("bf16", formats.format_info_bfloat16)
E4M3 = Format("e4m3", formats.format_info_ocp_e4m3)
E5M2 = Format("e5m2", formats.format_info_ocp_e5m2)
