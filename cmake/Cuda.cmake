# Finds CUDA 13: NVIDIA's wheels in .deps/venv, else an installed toolkit, else the same wheels installed by pip into
# the build folder. Links it as <build>/cuda, where the binaries look at run time, and defines TileCudaHeaders.
# With none of them the target is left out, and so is tl-runner. Nothing of NVIDIA's is ever linked.
option(TILEWRIGHT_INSTALL_CUDA "Install NVIDIA's wheels into the build folder when CUDA 13 is not found" ON)

set(cudaWheels "${PROJECT_BINARY_DIR}/cuda-wheels")

function(_tile_find_cuda)
  file(GLOB roots "${PROJECT_SOURCE_DIR}/.deps/venv/lib/python*/site-packages/nvidia/cu13")
  foreach(root ${roots} $ENV{CUDA_HOME} /usr/local/cuda /opt/cuda "${cudaWheels}/nvidia/cu13")
    file(GLOB nvrtc "${root}/lib*/libnvrtc.so.13")
    file(GLOB cupti "${root}/include/cupti.h" "${root}/extras/CUPTI/include/cupti.h")
    if(nvrtc AND cupti AND EXISTS "${root}/include/cuda.h")
      set(cudaRoot "${root}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

_tile_find_cuda()
if(NOT cudaRoot AND TILEWRIGHT_INSTALL_CUDA)
  message(STATUS "Installing NVIDIA's CUDA 13.0 wheels into ${cudaWheels}")
  execute_process(COMMAND python3 -m pip install --disable-pip-version-check --no-deps --upgrade
                          --target "${cudaWheels}" --requirement "${CMAKE_CURRENT_LIST_DIR}/cuda-requirements.txt")
  _tile_find_cuda()
endif()

if(cudaRoot)
  message(STATUS "CUDA 13: ${cudaRoot}")
  file(CREATE_LINK "${cudaRoot}" "${PROJECT_BINARY_DIR}/cuda" SYMBOLIC)
  add_library(TileCudaHeaders INTERFACE)
  target_include_directories(TileCudaHeaders SYSTEM INTERFACE "${cudaRoot}/include" "${cudaRoot}/extras/CUPTI/include")
else()
  message(WARNING "CUDA 13 was not found, so tl-runner is not built and nothing can run on a GPU. "
                  "Use ./dev build, or set CUDA_HOME to a toolkit and configure again.")
endif()
