tile_library(TileLayout SOURCES Layout.cpp SharedLayout.cpp USES TileSupport)
