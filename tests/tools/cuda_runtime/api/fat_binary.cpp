#include "fat_binary.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace api {

// NVIDIA does not document these two. They are as CUDA 12.9 and 13.0 write them.

struct FatHeader {
  u32 magic;
  uint16_t version;
  uint16_t header_bytes;
  u64 bytes;
};

struct EntryHeader {
  uint16_t kind;
  uint16_t version;
  u32 header_bytes;
  u64 bytes;
  u32 compressed_bytes;
  u32 unused[2];
  u32 architecture;
  u64 name;
  u64 flags;
  u64 unused_too;
  u64 expanded_bytes;
};

constexpr u32 FAT_MAGIC = 0xBA55ED50;
constexpr uint16_t KIND_PTX = 1;
constexpr u64 WITH_LZ4 = 0x2000;
constexpr u64 WITH_ANOTHER_COMPRESSION = 0x1000 | 0x4000 | 0x8000;

StoredPtx find_ptx(const char *fat_binary) {
  auto *header = (const FatHeader *)fat_binary;
  StoredPtx best;
  if (header->magic != FAT_MAGIC) return best;
  const char *at = fat_binary + header->header_bytes;
  for (const char *end = at + header->bytes; at < end;) {
    auto *entry = (const EntryHeader *)at;
    const char *payload = at + entry->header_bytes;
    at = payload + entry->bytes;
    if (entry->kind != KIND_PTX || entry->flags & WITH_ANOTHER_COMPRESSION) continue;
    int architecture = entry->architecture;
    if (architecture <= best.architecture) continue;
    if (entry->flags & WITH_LZ4)
      best = {architecture, {payload, entry->compressed_bytes}, entry->expanded_bytes};
    else
      best = {architecture, {payload, entry->bytes}};
  }
  return best;
}

// An LZ4 block alternates between literal bytes and copies of what came before.
static std::string expand(Text block, size_t expanded_bytes) {
  std::string out(expanded_bytes, 0);
  size_t done = 0;
  auto require = [](bool condition) {
    if (!condition) ptx::lacks("a way to expand the PTX of a fat binary");
  };
  auto next = [&]() -> size_t {
    require(!block.empty());
    uint8_t byte = block[0];
    block.remove_prefix(1);
    return byte;
  };
  auto length_from = [&](size_t length) {
    for (size_t more = length == 15 ? 255 : 0; more == 255; length += more) more = next();
    return length;
  };
  while (true) {
    size_t token = next();
    size_t literals = length_from(token >> 4);
    require(literals <= block.size() && literals <= out.size() - done);
    memcpy(&out[done], block.data(), literals);
    block.remove_prefix(literals);
    done += literals;
    if (done == out.size()) return out;

    size_t distance = next();
    distance |= next() << 8;
    size_t length = length_from(token & 15) + 4;
    require(distance && distance <= done && length <= out.size() - done);
    if (length <= distance)
      memcpy(&out[done], &out[done - distance], length);
    else
      for (size_t i = done; i < done + length; i++) out[i] = out[i - distance];
    done += length;
  }
}

static std::string indexed_ptx(const StoredPtx &stored) {
  if (!stored.expanded_bytes) return ptx::Module::indexed(stored.bytes);
  return ptx::Module::indexed(expand(stored.bytes, stored.expanded_bytes));
}

Text contents_of(const std::string &path) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  size_t bytes = lseek(file, 0, SEEK_END);
  void *start = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  return start == MAP_FAILED ? Text() : Text((const char *)start, bytes);
}

// Another worker sees all of the file or none.
static void write_whole(const std::string &path, Text contents) {
  std::string own = path + "." + std::to_string(getpid());
  FILE *file = fopen(own.c_str(), "w");
  if (!file) return;
  bool is_written = fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  is_written &= fclose(file) == 0;
  if (!is_written || rename(own.c_str(), path.c_str())) unlink(own.c_str());
}

static Text cached(const StoredPtx &stored, const std::string &folder) {
  std::string path = folder + "/" + std::to_string(std::hash<Text>{}(stored.bytes)) + ".module" +
                     std::to_string(ptx::Module::FORMAT);
  if (access(path.c_str(), F_OK)) write_whole(path, indexed_ptx(stored));
  return contents_of(path);
}

// A module lives as long as the process, and so does its text.

ptx::Module *load(const StoredPtx &stored) {
  if (!stored.architecture) ptx::lacks("the PTX of a kernel that has only machine code");
  const char *folder = getenv("PTX_CACHE");
  Text indexed = folder ? cached(stored, folder) : Text();
  if (indexed.empty()) indexed = *new std::string(indexed_ptx(stored));
  return new ptx::Module(indexed);
}

ptx::Module *module_of_text(Text ptx) {
  return new ptx::Module(*new std::string(ptx::Module::indexed(ptx)));
}

}  // namespace api
