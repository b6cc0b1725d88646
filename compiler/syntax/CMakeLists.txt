# The grammar comes from npm once and stays in .deps. It is the newest that Debian 12's tree-sitter accepts.
set(grammarVersion 0.23.6)
set(grammarHash aab5b860d93dbf84b37fed532f7dacc0468ede5387d0c74911d68f964287662a)
set(grammarRoot "${PROJECT_SOURCE_DIR}/.deps/tree-sitter-python-${grammarVersion}")
set(grammar "${grammarRoot}/package/src")
if(NOT EXISTS "${grammar}/scanner.c")
  find_program(NPM npm REQUIRED)
  message(STATUS "Fetching tree-sitter-python ${grammarVersion} with npm")
  file(MAKE_DIRECTORY "${grammarRoot}")
  execute_process(COMMAND "${NPM}" pack --silent tree-sitter-python@${grammarVersion}
                  WORKING_DIRECTORY "${grammarRoot}" OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  set(archive "${grammarRoot}/tree-sitter-python-${grammarVersion}.tgz")
  file(SHA256 "${archive}" hash)
  if(NOT hash STREQUAL grammarHash)
    message(FATAL_ERROR "${archive} does not have the expected checksum")
  endif()
  file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${grammarRoot}" PATTERNS package/src package/LICENSE)
endif()

find_library(TREE_SITTER_LIBRARY libtree-sitter.a REQUIRED)
add_library(TreeSitterPython STATIC "${grammar}/parser.c" "${grammar}/scanner.c")
target_include_directories(TreeSitterPython PRIVATE "${grammar}")
target_compile_options(TreeSitterPython PRIVATE -w)
target_link_libraries(TreeSitterPython PUBLIC "${TREE_SITTER_LIBRARY}")
set_target_properties(TreeSitterPython PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

tile_library(TileSyntax
  SOURCES Blocks.cpp Directive.cpp Expressions.cpp Lines.cpp Literals.cpp Statements.cpp Tree.cpp
  USES TileSupport TreeSitterPython)
