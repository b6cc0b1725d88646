cmake_minimum_required(VERSION 3.25)

include(cmake/Prerequisites.cmake)
tile_find_compiler()
set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
set(CMAKE_CXX_FLAGS_RELEASE "-O2" CACHE STRING "Release flags; assertions stay on")

project(Tilewright VERSION 0.1.0 LANGUAGES C CXX)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Toolchain)
include(Sanitizers)
include(Mlir)
tile_check_headers()
include(Cuda)
include(TileTargets)

add_subdirectory(compiler)
add_subdirectory(analysis)
add_subdirectory(cli)
add_subdirectory(profiler)
add_subdirectory(lsp)
add_subdirectory(python)
add_subdirectory(tests/fuzz)
add_subdirectory(tests/gpu)
add_subdirectory(tests/unit)

include(Portable)
include(Install)
