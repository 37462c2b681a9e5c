#include "settings.h"

#include <cstdlib>

static long setting_from(const char *variable) {
  const char *value = getenv(variable);
  return value ? atol(value) : 0;
}

long zerodim_skew = setting_from("PTX_SKEW");
long zerodim_fusion = setting_from("PTX_FUSE");
long zerodim_open_bits;
