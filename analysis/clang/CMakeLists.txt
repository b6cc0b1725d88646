tile_library(TileClangProtocol SOURCES Protocol.cpp USES TileSupport)

find_library(CLANG_TOOLING libclangTooling.a HINTS "${LLVM_LIBRARY_DIR}" NO_DEFAULT_PATH)
if(NOT CLANG_TOOLING)
  message(WARNING "Clang's libraries were not found, so tl-clang is not built and only NVRTC checks foreign CUDA. "
                  "Use ./dev build, or install libclang-22-dev and configure again.")
  return()
endif()

# By path, since Debian's CMake targets would bring in the shared libLLVM.
set(archives Tooling Frontend Driver Options Parse Serialization Sema APINotes Analysis AnalysisLifetimeSafety Edit
             ASTMatchers AST Lex Support Basic)
list(TRANSFORM archives REPLACE ".+" "${LLVM_LIBRARY_DIR}/libclang\\0.a")

tile_embed(Builtins.inc "${CMAKE_CURRENT_SOURCE_DIR}/*.cuh")
tile_executable(tl-clang SOURCES Main.cpp Parse.cpp
  USES TileClangProtocol ${archives} LLVMOption LLVMTargetParser LLVMFrontendOpenMP LLVMFrontendHLSL LLVMFrontendDriver
       LLVMWindowsDriver LLVMProfileData LLVMMC LLVMCore LLVMBitReader LLVMObject LLVMPlugins)
target_include_directories(tl-clang PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
set_source_files_properties(Main.cpp PROPERTIES COMPILE_DEFINITIONS TILEWRIGHT_VERSION="${PROJECT_VERSION}")
