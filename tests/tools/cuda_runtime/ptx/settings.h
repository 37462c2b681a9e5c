// Where PTX leaves a result open, the client chooses. It may do so between any two launches, so an
// instruction reads these when it executes and never when it is decoded.
#pragma once

#pragma GCC visibility push(default)
extern "C" {

// An approximate instruction gives the float below its true result (-1), the nearest one (0), or
// the one above (1).
extern long zerodim_skew;

// An add takes the unrounded product of no operand (0), or of one that is a product. If both are,
// it takes the first (1) or the second (2).
extern long zerodim_fusion;

// The settings that would have changed some result since the client last cleared this.
extern long zerodim_open_bits;
}
#pragma GCC visibility pop

namespace ptx {

enum OpenBit { DEPENDS_ON_SKEW = 1, DEPENDS_ON_FUSION = 2 };

}  // namespace ptx
