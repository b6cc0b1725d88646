# Finds MLIR 22 and makes it link statically, so that the binaries need no LLVM where they run.
find_package(MLIR QUIET CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT MLIR_FOUND OR NOT LLVM_VERSION_MAJOR EQUAL 22)
  unset(MLIR_DIR CACHE)
  unset(LLVM_DIR CACHE)
  tile_lacks("MLIR 22")
endif()
find_program(MLIR_TABLEGEN mlir-tblgen HINTS "${LLVM_TOOLS_BINARY_DIR}" NO_DEFAULT_PATH)
if(NOT MLIR_TABLEGEN)
  tile_lacks(mlir-tblgen)
endif()

# Debian's MLIR archives depend on the shared libLLVM; all they need from it is LLVMSupport.
# That in turn names a shared zstd, which a wheel may not count on.
get_directory_property(importedTargets IMPORTED_TARGETS)
foreach(target IN LISTS importedTargets)
  get_target_property(libraries ${target} INTERFACE_LINK_LIBRARIES)
  if(libraries)
    list(TRANSFORM libraries REPLACE "^LLVM$" "LLVMSupport")
    list(TRANSFORM libraries REPLACE ":LLVM>$" ":LLVMSupport>")
    if(TARGET zstd::libzstd_static)
      list(TRANSFORM libraries REPLACE "^zstd::libzstd_shared$" "zstd::libzstd_static")
    endif()
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${libraries}")
  endif()
endforeach()

include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})

# tile_tablegen(<input.td> <output> <generator flags...>) appends the output's path to `generated`.
function(tile_tablegen input output)
  file(GLOB definitions "${CMAKE_CURRENT_SOURCE_DIR}/*.td")
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND "-I" OUTPUT_VARIABLE includes)
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${MLIR_TABLEGEN}" ${ARGN} ${includes} -I. "${input}" --write-if-changed
            -o "${CMAKE_CURRENT_BINARY_DIR}/${output}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    DEPENDS ${definitions})
  set(generated ${generated} "${CMAKE_CURRENT_BINARY_DIR}/${output}" PARENT_SCOPE)
endfunction()
