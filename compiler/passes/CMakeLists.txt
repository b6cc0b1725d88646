tile_library(TilePasses MLIR
  SOURCES
    AllocateShared.cpp Compile.cpp Contiguity.cpp ConvertLayouts.cpp Derive.cpp ExpandRoles.cpp ExpandTileOps.cpp
    InferLayouts.cpp InsertBarriers.cpp LiftBarriers.cpp MapBlocks.cpp Normalize.cpp Pipeline.cpp PlanCopies.cpp
    PlanGemms.cpp PlanSchedule.cpp PrefetchCopies.cpp Reduction.cpp Rewrite.cpp Simplify.cpp Stores.cpp Tma.cpp
    Vectorize.cpp VectorizeSerial.cpp
    lower/Gemm.cpp lower/Kernel.cpp lower/Memory.cpp lower/Parallel.cpp lower/Reduce.cpp lower/Tma.cpp
  USES TileFacts MLIRTransforms MLIRTransformUtils)

tile_executable(tl-opt MLIR SOURCES OptMain.cpp USES TilePasses TilePrinter)
