tile_library(TileCli SOURCES
  Build.cpp
  Check.cpp
  CommandLine.cpp
  Diff.cpp
  FindingsText.cpp
  Ir.cpp
  Kernels.cpp
  Launching.cpp
  Listing.cpp
  Profile.cpp
  ProfileJson.cpp
  ProfileText.cpp
  ReportJson.cpp
  Run.cpp
  Show.cpp
  Sources.cpp
  Terminal.cpp
  USES
  TileAnalysis
  TileProfiler
  TileSim
)
target_compile_definitions(TileCli PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}")

tile_executable(tl-analyze SOURCES Main.cpp USES TileCli)
