# tl-analyze build examples/rms_norm.py -o out
# cmake -S examples/export -B out/demo -DEXPORT=$PWD/out && cmake --build out/demo && out/demo/normalize
cmake_minimum_required(VERSION 3.20)
project(Normalize LANGUAGES CXX)

include("${EXPORT}/rms_norm.cmake")

add_executable(normalize normalize.cpp)
target_compile_features(normalize PRIVATE cxx_std_17)
target_link_libraries(normalize PRIVATE tilewright::rms_norm CUDA::cudart)
