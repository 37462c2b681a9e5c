// Preloaded, this puts fresh noise in and after each tensor's memory. A kernel that reads what
// nobody wrote then disagrees with its witness in every run, and not in one of a hundred.

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <unistd.h>

#define SLACK 512
#define MOST_FILLED (1 << 16)

int posix_memalign(void **place, size_t alignment, size_t size) {
  static uint64_t state;
  if (size > SIZE_MAX - SLACK) return ENOMEM;
  unsigned char *bytes = memalign(alignment, size + SLACK);
  if (!bytes) return ENOMEM;
  state += getpid();
  for (size_t at = size > MOST_FILLED ? size : 0; at < size + SLACK; at++) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    // As floats, such bytes are of a size that shows in a result.
    bytes[at] = 0x3e + (state >> 61);
  }
  *place = bytes;
  return 0;
}
