# toml++ is used as headers, so that the binaries need no library for it.
tile_library(TileConfiguration SOURCES Configuration.cpp USES TileSupport)
target_compile_definitions(TileConfiguration PRIVATE TOML_EXCEPTIONS=0 TOML_ENABLE_FORMATTERS=0)

tile_library(TileLanguage MLIR
  SOURCES Annotations.cpp Api.cpp Buffers.cpp CallSites.cpp Collectives.cpp Copies.cpp Declarations.cpp Discovery.cpp
          DTypes.cpp Emit.cpp Expr.cpp Frontend.cpp Host.cpp Launches.cpp Linear.cpp Loops.cpp Math.cpp Memory.cpp
          Normalize.cpp Specialize.cpp Tracer.cpp ValueSources.cpp Warps.cpp
  USES TileConfiguration TileIr TilePython)
