tile_library(TileProfiler SOURCES Attribution.cpp Client.cpp Protocol.cpp USES TileLaunch TileNvrtc)

if(TARGET TileCudaHeaders)
  tile_executable(tl-runner
    SOURCES runner/Cupti.cpp runner/Driver.cpp runner/Main.cpp runner/Reply.cpp runner/Sampling.cpp runner/Timing.cpp
            runner/Workload.cpp
    USES TileCudaHeaders TileProfiler)
endif()
