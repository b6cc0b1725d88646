tile_embed(RuntimeFiles.inc "${CMAKE_CURRENT_SOURCE_DIR}/runtime/*.*")

tile_library(TileExport SOURCES *.cpp USES TileLaunch)
target_include_directories(TileExport PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
