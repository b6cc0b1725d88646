# What `cmake --install` installs, and so what the wheel holds. The target `installed` builds just that.
# The parts find each other by these folders, so only the prefix may be chosen.
if(TILEWRIGHT_SANITIZE)
  return()
endif()

add_custom_target(installed ALL)

function(_tile_install folder component)
  foreach(target IN LISTS ARGN)
    if(TARGET ${target})
      install(TARGETS ${target} DESTINATION ${folder} COMPONENT ${component})
      add_dependencies(installed ${target})
    endif()
  endforeach()
endfunction()

_tile_install(bin programs tl-analyze tl-clang tl-lsp tl-runner)
_tile_install(libexec/tilewright programs tl-timer)

set(shells bash zsh fish)
set(scripts bash-completion/completions/tl-analyze zsh/site-functions/_tl-analyze fish/vendor_completions.d/tl-analyze.fish)
foreach(shell script IN ZIP_LISTS shells scripts)
  set(path "${PROJECT_BINARY_DIR}/share/${script}")
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT "${path}" COMMAND tl-analyze completion ${shell} > "${path}" DEPENDS tl-analyze VERBATIM)
  target_sources(installed PRIVATE "${path}")
endforeach()
install(DIRECTORY "${PROJECT_BINARY_DIR}/share" DESTINATION . COMPONENT programs)

if(TARGET tilewright-python)
  get_directory_property(minor DIRECTORY python DEFINITION Python3_VERSION_MINOR)
  set(packages lib/python3.${minor}/site-packages)
  install(DIRECTORY python/tilewright DESTINATION ${packages} COMPONENT python
          PATTERN __pycache__ EXCLUDE PATTERN *.so EXCLUDE)
  _tile_install(${packages}/tilewright python tilewright-launcher tilewright-python)
endif()
