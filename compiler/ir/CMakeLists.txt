set(generated)
foreach(dialect Tile Thread)
  string(TOLOWER ${dialect} name)
  tile_tablegen(${dialect}.td ${dialect}Dialect.h.inc -gen-dialect-decls -dialect=${name})
  tile_tablegen(${dialect}.td ${dialect}Dialect.cpp.inc -gen-dialect-defs -dialect=${name})
  tile_tablegen(${dialect}.td ${dialect}Types.h.inc -gen-typedef-decls -typedefs-dialect=${name})
  tile_tablegen(${dialect}.td ${dialect}Types.cpp.inc -gen-typedef-defs -typedefs-dialect=${name})
  tile_tablegen(${dialect}.td ${dialect}Ops.h.inc -gen-op-decls)
  tile_tablegen(${dialect}.td ${dialect}Ops.cpp.inc -gen-op-defs)
endforeach()
tile_tablegen(Tile.td TileAttrs.h.inc -gen-attrdef-decls -attrdefs-dialect=tile)
tile_tablegen(Tile.td TileAttrs.cpp.inc -gen-attrdef-defs -attrdefs-dialect=tile)
tile_tablegen(Base.td Enums.h.inc -gen-enum-decls)
tile_tablegen(Base.td Enums.cpp.inc -gen-enum-defs)
add_custom_target(TileIrGenerated DEPENDS ${generated})

tile_library(TileIr MLIR
  SOURCES HostExpr.cpp Int.cpp Location.cpp Program.cpp Scalars.cpp ThreadDialect.cpp TileDialect.cpp TileOps.cpp
  USES TileLaunch TileLayout MLIRIR MLIRParser MLIRArithDialect MLIRMathDialect MLIRSCFDialect)
