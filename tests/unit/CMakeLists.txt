# Every *Test.cpp here is part of tl-unit-tests.
file(GLOB tests CONFIGURE_DEPENDS *Test.cpp)
tile_executable(tl-unit-tests SOURCES Main.cpp ${tests} USES
  TileLaunch
  TileLayout
)
