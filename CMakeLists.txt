cmake_minimum_required(VERSION 3.25)

if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(CMAKE_C_COMPILER clang-22 REQUIRED)
  find_program(CMAKE_CXX_COMPILER clang++-22 REQUIRED)
endif()
set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
set(CMAKE_CXX_FLAGS_RELEASE "-O2" CACHE STRING "Release flags; assertions stay on")

project(Tilewright VERSION 0.1.0 LANGUAGES C CXX)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Toolchain)
include(Mlir)
include(Cuda)
include(TileTargets)

add_subdirectory(compiler)
add_subdirectory(analysis)
add_subdirectory(cli)
add_subdirectory(profiler)
add_subdirectory(tests/gpu)
add_subdirectory(lsp)
add_subdirectory(tests/unit)
