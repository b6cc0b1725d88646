tile_library(TilePython
  SOURCES Argparse.cpp Builtins.cpp Calls.cpp Classes.cpp Containers.cpp Expressions.cpp Interpreter.cpp Modules.cpp
          Native.cpp Operators.cpp Statements.cpp StandardLibrary.cpp Strings.cpp Torch.cpp Value.cpp
  USES TileSyntax)
