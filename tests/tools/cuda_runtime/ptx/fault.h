// How a launch ends early.
#pragma once
#include <string>
#include <string_view>

namespace ptx {

// CUDA's own numbers, so that the interpreter builds without CUDA's headers.
enum Error {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  INVALID_CONFIGURATION = 9,
  NO_DEVICE = 100,
  ILLEGAL_ADDRESS = 700,
  ASSERTION = 710,
  MISALIGNED_ADDRESS = 716,
  LAUNCH_FAILURE = 719,
  NOT_SUPPORTED = 801,
};

struct Fault {
  Error code;
  std::string message;
};

// Blames the interpreter and not the kernel.
[[noreturn]] inline void lacks(std::string_view what, std::string_view which = "") {
  throw Fault{NOT_SUPPORTED, std::string("the PTX interpreter lacks ").append(what).append(which)};
}

}  // namespace ptx
