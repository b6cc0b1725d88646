tile_library(TileFacts MLIR SOURCES Accesses.cpp Fills.cpp Indices.cpp Liveness.cpp Ownership.cpp Uniformity.cpp USES TileIr)
