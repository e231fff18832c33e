// A cell as bench/cell.ts writes it. The JSON has no white space and each key is unique within the
// text that is searched, so finding a key is all the parsing there is.
#pragma once

#include <array>
#include <cstdio>
#include <string>

using Triple = std::array<size_t, 3>;  // z, y, x

// The text from the key's value onwards.
inline std::string valueOf(const std::string& json, const std::string& key) {
  return json.substr(json.find('"' + key + "\":") + key.size() + 3);
}

inline std::string textOf(const std::string& json, const std::string& key) {
  const std::string value = valueOf(json, key);
  return value.substr(1, value.find('"', 1) - 1);
}

inline Triple tripleOf(const std::string& json, const std::string& key) {
  Triple values{};
  std::sscanf(valueOf(json, key).c_str(), "[%zu,%zu,%zu]", &values[0], &values[1], &values[2]);
  return values;
}

struct Side {
  std::string kind;
  Triple dims, origin;
  bool packed, isSource;

  Side(const std::string& json, bool source)
      : kind(textOf(json, "kind")),
        dims(tripleOf(json, "dims")),
        origin(tripleOf(json, "origin")),
        packed(valueOf(json, "packed")[0] == 't'),
        isSource(source) {}
};

struct Cell {
  std::string op, dtype;
  Triple shape, grid;
  double budgetMs;
  Side src, dst;

  explicit Cell(const std::string& json)
      : op(textOf(json, "op")),
        dtype(textOf(json, "dtype")),
        shape(tripleOf(json, "shape")),
        grid(tripleOf(json, "grid")),
        budgetMs(std::stod(valueOf(json, "budgetMs"))),
        src(valueOf(json, "src"), true),
        dst(valueOf(json, "dst"), false) {}

  size_t itemBytes() const { return std::stoul(dtype.substr(dtype.find_first_of("1368"))) / 8; }
  size_t boxCount() const { return grid[0] * grid[1] * grid[2]; }
  size_t bytes() const { return boxCount() * shape[0] * shape[1] * shape[2] * itemBytes(); }

  Triple originOf(const Side& side, size_t box) const {
    if (side.packed) return {box * shape[0], 0, 0};
    return {side.origin[0] + box / (grid[1] * grid[2]) * shape[0],
            side.origin[1] + box / grid[2] % grid[1] * shape[1],
            side.origin[2] + box % grid[2] * shape[2]};
  }
};
