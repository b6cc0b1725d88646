# A stand-in for NVIDIA's driver, CUPTI and NVML, laid out as a toolkit in <build>/fake-cuda.
if(TARGET TileCudaHeaders)
  set(folder "${PROJECT_BINARY_DIR}/fake-cuda/lib")
  file(GLOB sources CONFIGURE_DEPENDS Fake*.cpp)
  add_library(TileFakeCuda MODULE ${sources})
  target_link_libraries(TileFakeCuda PRIVATE TileCudaHeaders)
  set_target_properties(TileFakeCuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY "${folder}"
                                                CXX_VISIBILITY_PRESET default)
  file(MAKE_DIRECTORY "${folder}")
  file(CREATE_LINK libcuda.so.1 "${folder}/libcupti.so.13" SYMBOLIC)
  file(CREATE_LINK libcuda.so.1 "${folder}/libnvidia-ml.so.1" SYMBOLIC)

  add_library(TileFakeActivity MODULE activity/FakeActivity.cpp)
  target_link_libraries(TileFakeActivity PRIVATE TileCudaHeaders ${CMAKE_DL_LIBS})
  set_target_properties(TileFakeActivity PROPERTIES OUTPUT_NAME cupti SUFFIX .so.13 CXX_VISIBILITY_PRESET default
                                                    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/fake-activity/lib")
endif()
