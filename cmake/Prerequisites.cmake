# What a build from source needs, and one message for a machine that lacks any of it.

function(tile_lacks what)
  file(STRINGS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/apt-packages.txt" packages REGEX "^[a-z]")
  find_program(NPM npm)
  if(NOT NPM)
    list(APPEND packages npm)
  endif()
  list(JOIN packages " " packages)
  message(FATAL_ERROR "Tilewright is compiled with Clang, LLVM and MLIR 22, and this machine lacks ${what}. "
                      "On Debian 12, this installs all that it needs:\n"
                      " sudo apt-get install --no-install-recommends ${packages}\n"
                      "A built wheel needs none of them. See docs/installing.md.")
endfunction()

# Unless the user has chosen one.
function(tile_find_compiler)
  if(DEFINED CMAKE_CXX_COMPILER OR DEFINED ENV{CXX})
    return()
  endif()
  find_program(clang clang++-22 NO_CACHE)
  if(NOT clang)
    tile_lacks(clang++-22)
  endif()
  find_program(CMAKE_C_COMPILER clang-22 REQUIRED)
  find_program(CMAKE_CXX_COMPILER clang++-22 REQUIRED)
endfunction()

# They would otherwise be missed only minutes into the build.
function(tile_check_headers)
  foreach(header boost/asio.hpp CLI/CLI.hpp toml++/toml.h tree_sitter/api.h)
    unset(folder)
    find_path(folder ${header} NO_CACHE)
    if(NOT folder)
      tile_lacks("the header ${header}")
    endif()
  endforeach()
endfunction()
