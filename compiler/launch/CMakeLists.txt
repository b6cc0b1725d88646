tile_library(TileLaunch SOURCES Arguments.cpp Expr.cpp Npy.cpp PlanJson.cpp Resolve.cpp Tensor.cpp USES TileSupport)
