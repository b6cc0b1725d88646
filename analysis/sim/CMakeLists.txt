# Only the translation sees MLIR.
tile_library(TileSimTranslate MLIR SOURCES TranslateThreads.cpp TranslateTiles.cpp Translator.cpp
  USES TileIr TileSimNumbers)
tile_library(TileSimNumbers SOURCES Arithmetic.cpp Numbers.cpp USES TileSupport)
tile_library(TileSim SOURCES
  Machine.cpp Matrix.cpp Memory.cpp Ordering.cpp RaceDetector.cpp Simulator.cpp Team.cpp
  ThreadMachine.cpp ThreadMatrix.cpp ThreadMemory.cpp ThreadSync.cpp ThreadTma.cpp TileCollectives.cpp TileMachine.cpp
  USES TileLaunch TileSimTranslate)
