tile_embed(UpstreamDriver.inc "${CMAKE_CURRENT_SOURCE_DIR}/upstream/upstream_driver/*.py")
tile_library(TileProfiler SOURCES *.cpp reading/*.cpp tuning/*.cpp upstream/*.cpp USES TileAnalysis TileLaunch TileNvrtc TileWork TileSimNumbers)
set_source_files_properties(upstream/Upstream.cpp PROPERTIES INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")
set_source_files_properties(Protocol.cpp PROPERTIES COMPILE_DEFINITIONS TILEWRIGHT_VERSION="${PROJECT_VERSION}")

if(TARGET TileCudaHeaders)
  tile_executable(tl-runner SOURCES runner/*.cpp USES TileCudaHeaders TileProfiler TileSim)
  # It is loaded into other people's programs, so it brings no LLVM, and lies beside the binaries that name it.
  add_library(tl-timer MODULE timer/Timer.cpp)
  target_link_libraries(tl-timer PRIVATE TileCudaHeaders ${CMAKE_DL_LIBS})
  target_compile_options(tl-timer PRIVATE -fno-sanitize=all)
  target_link_options(tl-timer PRIVATE -fno-sanitize=all)
  set_target_properties(tl-timer PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  add_dependencies(tl-runner tl-timer)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND NOT TILEWRIGHT_SANITIZE)
    # See runner/OlderLibc.cpp.
    target_link_options(tl-runner PRIVATE -static-libstdc++ "LINKER:--exclude-libs,ALL,--wrap=hypot")
  endif()
endif()
