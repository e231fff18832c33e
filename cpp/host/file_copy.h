// Moves one piece of a copy to or from a file, on one thread. An address in a file is an offset.
//
//   file -read-> dense buffer -copy or convert-> dense buffer -write-> file
//
// Long rows skip the buffers. Nearby rows are read as one span and picked out of that. Rows are
// never joined for writing, since the bytes between them may be another writer's.
#pragma once

#include "host/convert.h"
#include "platform/file.h"

namespace m3d::host {

// The most that a piece may have on either side.
inline constexpr uint64_t kFilePieceBytes = 256 * kKiB;
// What a thread needs beside it.
inline constexpr uint64_t kFileBufferBytes = 3 * kFilePieceBytes;

struct FilePiece {
  Layout layout;
  std::array<const File*, 2> files;  // Null for a side in memory.
  const Conversion* conversion;
  const uint64_t* pattern;  // Null unless it is a fill.
};

void copyWithFiles(const FilePiece& piece, uint64_t buffer, Store store);
// How many of a layout's bytes make a piece that takes about as long as any other.
uint64_t filePieceBytes(const Layout& layout, Side fileSide);

}  // namespace m3d::host
