tile_library(TileLaunch SOURCES Expr.cpp USES TileSupport)
