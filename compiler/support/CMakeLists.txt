tile_library(TileSupport SOURCES Diagnostic.cpp DType.cpp Files.cpp Gpu.cpp Text.cpp USES LLVMSupport)
