tile_library(TileNvrtc SOURCES Cache.cpp LineTable.cpp Nvrtc.cpp Resources.cpp Toolkit.cpp USES TileSupport ${CMAKE_DL_LIBS})
