tile_library(TileSupport SOURCES Diagnostic.cpp DType.cpp Gpu.cpp Text.cpp USES LLVMSupport)
