tile_library(TileLsp SOURCES
  Assembler.cpp
  Coordinates.cpp
  Diagnostics.cpp
  EventLoop.cpp
  Framing.cpp
  InlayHints.cpp
  JsonRpc.cpp
  Messages.cpp
  Protocol.cpp
  Scheduler.cpp
  Server.cpp
  Worker.cpp
  WorkerMain.cpp
  USES
  TileAnalysis
)
target_compile_definitions(TileLsp PUBLIC TILEWRIGHT_VERSION="${PROJECT_VERSION}")

tile_executable(tl-lsp SOURCES Main.cpp USES TileLsp)
