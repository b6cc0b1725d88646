tile_library(TileLayout SOURCES Layout.cpp Matrix.cpp SharedLayout.cpp Spread.cpp USES TileSupport)
