#include "host/file_copy.h"

#include <algorithm>

#include "base/tuning.h"
#include "host/walk.h"

namespace m3d::host {
namespace {

// Whether one read should cover all the rows of a plain layout that is normalized for kSrc.
bool isOneSpan(const Layout& layout) {
  uint64_t extent = layout.run;
  for (int a = 0; a < layout.rank; ++a) {
    const uint64_t stride = layout.axes[a].stride[kSrc];
    if (stride >= extent + tuning::fileGapBytes()) return false;
    extent += stride * (layout.axes[a].size - 1);
  }
  return extent <= kFilePieceBytes;
}

void read(const File& file, Layout layout, uint64_t spanBuffer) {
  layout.normalize(kSrc);
  if (layout.rank == 0) return file.read(layout.address[kSrc], layout.address[kDst], layout.run);
  if (isOneSpan(layout)) {
    const auto [begin, end] = layout.range(kSrc);
    file.read(begin, spanBuffer, end - begin);
    layout.address[kSrc] = spanBuffer;
    layout.normalize(kDst);
    return copy(layout, Store::kCached);
  }
  // Broadcast axes come last, and cutting one would read the same bytes twice.
  int axis = layout.rank - 1;
  while (axis > 0 && layout.axes[axis].stride[kSrc] == 0) --axis;
  const uint64_t size = layout.axes[axis].size;
  Layout rest = layout;
  layout.narrow(axis, 0, size / 2);
  rest.narrow(axis, size / 2, size - size / 2);
  read(file, layout, spanBuffer);
  read(file, rest, spanBuffer);
}

// Whether the rows in memory are so long, or so like the file's, that a buffer would save nothing.
bool movesInPlace(const FilePiece& piece, Side fileSide) {
  const Layout& layout = piece.layout;
  if (piece.conversion != nullptr || piece.pattern != nullptr) return false;
  return piece.files[opposite(fileSide)] == nullptr && layout.run == layout.alone(fileSide).run;
}

}  // namespace

void copyWithFiles(const FilePiece& piece, uint64_t buffer, Store store) {
  const auto [from, to] = piece.files;
  const uint64_t spanBuffer = buffer + 2 * kFilePieceBytes;
  const auto write = [file = to](const Layout& rows) {
    forEach(rows, 0, [&](uint64_t src, uint64_t dst) { file->write(dst, src, rows.run); });
  };
  Layout layout = piece.layout;
  if (from != nullptr) {
    layout.normalize(kSrc);
    if (movesInPlace(piece, kSrc)) return read(*from, layout, spanBuffer);
    read(*from, layout.withDenseBytes(kSrc, buffer), spanBuffer);
    layout = layout.withDense(kDst, buffer);
  }
  layout.normalize(kDst);
  if (to == nullptr) return move(layout, piece.conversion, piece.pattern, store);
  if (movesInPlace(piece, kDst)) return write(layout);
  // A pattern is laid out by address.
  const uint64_t packed = buffer + kFilePieceBytes + layout.address[kDst] % 8;
  move(layout.withDense(kSrc, packed), piece.conversion, piece.pattern, Store::kCached);
  write(layout.withDenseBytes(kDst, packed));
}

// A row costs the bytes up to the next one, or a system call, whichever is less.
uint64_t filePieceBytes(const Layout& layout, Side fileSide) {
  const Layout rows = layout.alone(fileSide);
  const uint64_t stride = rows.rank == 0 ? 0 : rows.axes[0].stride[fileSide];
  const uint64_t call = std::max<uint64_t>(tuning::fileGapBytes(), 1);
  const uint64_t gap = stride <= rows.run ? 0
                       : fileSide == kDst ? call
                                          : std::min(stride - rows.run, call);
  const uint64_t widening = std::max(layout.rowBytes(kSrc), layout.rowBytes(kDst)) / layout.run;
  return std::max<uint64_t>(kFilePieceBytes / widening / (1 + gap / rows.run), 16);
}

}  // namespace m3d::host
