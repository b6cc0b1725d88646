// How the driver names and numbers the element types of tensor maps: `CUtensorMapDataType`.
#pragma once

#include "support/DType.h"

namespace tw::launch {

struct MapType {
  DType dtype;
  int number;
  const char *name; ///< After `CU_TENSOR_MAP_DATA_TYPE_`.
};

/// The first serves every dtype of one byte.
inline constexpr MapType mapTypes[] = {
    {DType::UInt8, 0, "UINT8"},     {DType::UInt16, 1, "UINT16"},     {DType::Int16, 1, "UINT16"},
    {DType::UInt32, 2, "UINT32"},   {DType::Int32, 3, "INT32"},       {DType::UInt64, 4, "UINT64"},
    {DType::Int64, 5, "INT64"},     {DType::Float16, 6, "FLOAT16"},   {DType::Float32, 7, "FLOAT32"},
    {DType::Float64, 8, "FLOAT64"}, {DType::BFloat16, 9, "BFLOAT16"}, {DType::Float4E2M1, 14, "16U4_ALIGN16B"},
};

inline const MapType &mapTypeOf(DType dtype) {
  for (DType wanted : {dtype, holderOf(dtype)})
    for (const MapType &type : mapTypes)
      if (type.dtype == wanted)
        return type;
  return mapTypes[0];
}

} // namespace tw::launch
