cmake_minimum_required(VERSION 3.16)
project(cuda_memcpy3d LANGUAGES CXX)

option(WERROR "Treat warnings as errors" OFF)
set(SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cpp/kernels/kernels.ptx)
file(READ cpp/kernels/kernels.ptx PTX)
configure_file(cpp/kernels/kernels_ptx.h.in generated/kernels_ptx.h @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
find_path(CUDA_INCLUDE cuda.h PATHS /usr/local/cuda/include)
if(NOT CUDA_INCLUDE)
  list(FILTER sources EXCLUDE REGEX "abi_check")
else()
  set_source_files_properties(cpp/backend/cuda/abi_check.cpp PROPERTIES
    COMPILE_OPTIONS "-idirafter;${CUDA_INCLUDE}")
endif()

add_library(cuda_memcpy3d MODULE ${sources})
set_target_properties(cuda_memcpy3d PROPERTIES PREFIX "" SUFFIX ".node")
target_include_directories(cuda_memcpy3d PRIVATE cpp ${CMAKE_BINARY_DIR}/generated)
target_include_directories(cuda_memcpy3d SYSTEM PRIVATE ${CMAKE_JS_INC})
target_compile_definitions(cuda_memcpy3d PRIVATE
  NAPI_VERSION=8 NAPI_CPP_EXCEPTIONS NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
# The kernel reads the same bytes as words of several widths.
target_compile_options(cuda_memcpy3d PRIVATE
  -Wall -Wextra -Wno-missing-field-initializers -fno-strict-aliasing $<$<BOOL:${WERROR}>:-Werror>)
target_link_libraries(cuda_memcpy3d PRIVATE dl pthread)
# Our threads outlive a worker, whose end would otherwise unload the code under them.
target_link_options(cuda_memcpy3d PRIVATE -Wl,-z,nodelete)

if(SANITIZE)
  target_compile_options(cuda_memcpy3d PRIVATE -fsanitize=${SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  target_link_options(cuda_memcpy3d PRIVATE -fsanitize=${SANITIZE})
else()
  target_link_options(cuda_memcpy3d PRIVATE -static-libstdc++ -Wl,--exclude-libs,ALL)
endif()
