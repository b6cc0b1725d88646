tile_library(TilePasses MLIR SOURCES *.cpp blackwell/*.cpp lower/*.cpp probes/*.cpp roles/*.cpp schedule/*.cpp EXCEPT OptMain.cpp USES TileFacts MLIRTransforms MLIRTransformUtils)

tile_executable(tl-opt MLIR SOURCES OptMain.cpp USES TilePasses TilePrinter)
set_source_files_properties(OptMain.cpp PROPERTIES COMPILE_DEFINITIONS TILEWRIGHT_VERSION="${PROJECT_VERSION}")
