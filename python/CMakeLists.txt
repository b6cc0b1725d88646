# The extension module. It keeps to CPython's stable ABI, so one build serves 3.11 and every later version.
find_package(Python3 3.11 COMPONENTS Interpreter Development.Module)
# A sanitizer's runtime must be in the program itself, and CPython has none.
if(NOT Python3_Development.Module_FOUND OR TILEWRIGHT_SANITIZE)
  message(STATUS "The Python package is not built")
  return()
endif()

add_library(tilewright-python MODULE)
_tile_configure(tilewright-python SOURCES native/*.cpp launcher/Binding.cpp USES TileAnalysis TileCli TileSim)
target_include_directories(tilewright-python SYSTEM PRIVATE ${Python3_INCLUDE_DIRS})
target_compile_definitions(tilewright-python PRIVATE Py_LIMITED_API=0x030B0000)
# PyTorch, Triton and upstream TileLang each bring an LLVM of their own into the process.
target_link_options(tilewright-python PRIVATE -Wl,--exclude-libs,ALL -Wl,-Bsymbolic)
# Beside its sources, so that `PYTHONPATH=python` finds the whole package.
set_target_properties(tilewright-python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/tilewright")

# The launcher is a module of its own, so that a program that only calls kernels loads no compiler.
add_library(tilewright-launcher MODULE)
_tile_configure(tilewright-launcher SOURCES launcher/*.cpp USES TileLaunch ${CMAKE_DL_LIBS})
target_include_directories(tilewright-launcher SYSTEM PRIVATE ${Python3_INCLUDE_DIRS})
target_compile_definitions(tilewright-launcher PRIVATE Py_LIMITED_API=0x030B0000)
set_source_files_properties(launcher/Module.cpp PROPERTIES COMPILE_DEFINITIONS TILEWRIGHT_VERSION="${PROJECT_VERSION}")
target_link_options(tilewright-launcher PRIVATE -Wl,--exclude-libs,ALL -Wl,-Bsymbolic)
set_target_properties(tilewright-launcher PROPERTIES PREFIX "" OUTPUT_NAME _launcher SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/tilewright")
add_dependencies(tilewright-python tilewright-launcher)
