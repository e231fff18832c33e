#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace m3d {

inline constexpr const char* kInvalidArgument = "ERR_INVALID_ARGUMENT";
inline constexpr const char* kOutOfBounds = "ERR_OUT_OF_BOUNDS";
inline constexpr const char* kDisposed = "ERR_DISPOSED";
inline constexpr const char* kDetached = "ERR_DETACHED";
inline constexpr const char* kNoDevice = "ERR_NO_DEVICE";
inline constexpr const char* kQueueFull = "ERR_QUEUE_FULL";
inline constexpr const char* kUnsupported = "ERR_UNSUPPORTED";
inline constexpr const char* kInvalidFile = "ERR_INVALID_FILE";
inline constexpr const char* kAborted = "ABORT_ERR";
inline constexpr const char* kOutOfMemory = "CUDA_ERROR_OUT_OF_MEMORY";

// Becomes a CudaError in JavaScript.
struct Error {
  std::string code;
  std::string field;
  std::string message;
  bool sticky = false;  // The device cannot be used again.
  int64_t index = -1;   // The item at fault in a batch.
  std::string path;     // Of the file at fault.
};

inline void append(std::string& text, std::string_view part) { text += part; }
void append(std::string& text, std::integral auto part) { text += std::to_string(part); }

std::string concat(const auto&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

inline Error outOfHostResources(const std::exception& cause) {
  return {kOutOfMemory, "", concat("the host is out of memory or threads: ", cause.what())};
}

[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view code, std::string_view field,
                                                 const auto&... message) {
  throw Error{std::string(code), std::string(field), concat(message...)};
}

}  // namespace m3d
