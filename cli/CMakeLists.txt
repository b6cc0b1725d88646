tile_embed(PythonDrivers.inc "${CMAKE_CURRENT_SOURCE_DIR}/*.py")
tile_embed(RecorderStartup.inc "${CMAKE_CURRENT_SOURCE_DIR}/recorder/*.py")
tile_embed(Recorder.inc "${CMAKE_CURRENT_SOURCE_DIR}/recorder/tilewright_recorder/*.py")
tile_embed(PageFiles.inc "${CMAKE_CURRENT_SOURCE_DIR}/page/*")

tile_library(TileCli SOURCES *.cpp gate/*.cpp mcp/*.cpp EXCEPT Main.cpp
             USES TileAnalysis TileAnatomy TileExport TileProfiler TileSim)
target_include_directories(TileCli PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_definitions(TileCli PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}")

tile_executable(tl-analyze SOURCES Main.cpp USES TileCli)
