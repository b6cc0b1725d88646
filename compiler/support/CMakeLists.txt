tile_library(TileSupport SOURCES Diagnostic.cpp DType.cpp Files.cpp Gpu.cpp Process.cpp Text.cpp USES LLVMSupport)
