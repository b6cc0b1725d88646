# toml++ is used as headers, so that the binaries need no library for it.
tile_library(TileConfiguration SOURCES Configuration.cpp USES TileSupport)
target_compile_definitions(TileConfiguration PRIVATE TOML_EXCEPTIONS=0 TOML_ENABLE_FORMATTERS=0)

tile_embed(Library.inc "${CMAKE_CURRENT_SOURCE_DIR}/library/*.py")
tile_library(TileLanguage MLIR SOURCES *.cpp api/*.cpp checks/*.cpp values/*.cpp EXCEPT Configuration.cpp
             USES TileConfiguration TileIr TilePython)
