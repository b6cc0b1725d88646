# The build that ./dev soak tests: ASan, UBSan, and the coverage that guides the fuzzer.
option(TILEWRIGHT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(TILEWRIGHT_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1")
  set(sanitizers -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizers}>" -gline-tables-only -fno-omit-frame-pointer)
  add_link_options(${sanitizers})
endif()
