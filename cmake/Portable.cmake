# Links what is shipped so that it runs with glibc 2.34 and GCC 11's libstdc++. See compiler/support/Portable*.cpp.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" OR TILEWRIGHT_SANITIZE)
  return()
endif()

foreach(target tl-analyze tl-clang tl-lsp tilewright-launcher tilewright-python)
  if(TARGET ${target})
    target_link_options(${target} PRIVATE
      "LINKER:--wrap=hypot,--wrap=_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE")
  endif()
endforeach()

# It is copied to other machines, so it asks even less of them.
if(TARGET tl-runner)
  target_link_options(tl-runner PRIVATE -static-libstdc++ "LINKER:--exclude-libs,ALL,--wrap=hypot")
endif()
