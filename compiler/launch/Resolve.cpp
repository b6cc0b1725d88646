#include "launch/Resolve.h"

#include "support/Text.h"

#include "llvm/ADT/STLExtras.h"

namespace tw::launch {
namespace {

constexpr std::array<int64_t, 3> maxGrid = {(int64_t{1} << 31) - 1, 65535, 65535};

// From the description of cuTensorMapEncodeTiled in cuda.h.
constexpr size_t maxMapAxes = 5;
constexpr int64_t maxMapSize = int64_t{1} << 32;
constexpr int64_t mapStrideLimit = int64_t{1} << 40;
constexpr int maxBoxSize = 256;
constexpr int mapAlignment = 16;

bool isEncodable(const ResolvedTensorMap &map) {
  size_t axes = map.sizes.size();
  if (axes == 0 || axes > maxMapAxes || map.box.size() != axes || map.strideBytes.size() != axes - 1)
    return false;
  int64_t rowBytes = int64_t{map.box.front()} * bytesOf(map.dtype);
  // A map of fp4 is `16U4_ALIGN16B`, under which each element has a byte of shared memory.
  int alignment = isSubByte(map.dtype) ? 2 * mapAlignment : mapAlignment;
  if (isSubByte(map.dtype) && (map.box.front() != 128 || map.sizes.front() % 128 != 0 || map.swizzleBytes % 128 != 0))
    return false;
  auto isStride = [&](int64_t bytes) { return bytes >= 0 && bytes < mapStrideLimit && bytes % alignment == 0; };
  return llvm::all_of(map.sizes, [](int64_t size) { return size > 0 && size <= maxMapSize; }) &&
         llvm::all_of(map.box, [](int size) { return size > 0 && size <= maxBoxSize; }) &&
         llvm::all_of(map.strideBytes, isStride) && rowBytes % mapAlignment == 0 &&
         llvm::is_contained({0, 32, 64, 128}, map.swizzleBytes) &&
         (map.swizzleBytes == 0 || rowBytes <= map.swizzleBytes);
}

struct Resolver {
  const Signature &signature;
  llvm::ArrayRef<int64_t> values;
  int smCount;

  bool holds(const Variant &variant) const {
    return llvm::all_of(variant.preconditions, [&](const Precondition &precondition) {
      int64_t value = precondition.value.evaluate(values, smCount).value_or(0);
      return value > 0 && value % precondition.multiple == 0;
    });
  }

  llvm::Error evaluate(llvm::ArrayRef<Expr> exprs, llvm::MutableArrayRef<int64_t> results) const {
    for (auto [expr, result] : llvm::zip_equal(exprs, results)) {
      std::optional<int64_t> value = expr.evaluate(values, smCount);
      if (!value)
        return llvm::createStringError("with these values a size in the launch of '" + signature.name +
                                       "' overflows or divides by zero");
      result = *value;
    }
    return llvm::Error::success();
  }

  llvm::Expected<ResolvedTensorMap> resolve(const TensorMap &map) const {
    ResolvedTensorMap result{map.parameter,
                             map.dtype,
                             std::vector<int64_t>(map.sizes.size()),
                             std::vector<int64_t>(map.strideBytes.size()),
                             map.box,
                             map.swizzleBytes};
    if (llvm::Error error = evaluate(map.sizes, result.sizes))
      return error;
    if (llvm::Error error = evaluate(map.strideBytes, result.strideBytes))
      return error;
    if (!isEncodable(result))
      return llvm::createStringError("TMA cannot address '" + signature.parameters[map.parameter].name +
                                     "' with sizes " + formatShape(result.sizes) + ", byte strides " +
                                     formatShape(result.strideBytes) + ", box " +
                                     formatShape(std::vector<int64_t>(map.box.begin(), map.box.end())) +
                                     " and swizzle " + llvm::Twine(map.swizzleBytes));
    return result;
  }

  llvm::Error append(const Launch &launch, std::vector<ResolvedLaunch> &launches) const {
    ResolvedLaunch result{launch.kernel,     {}, launch.threads, launch.sharedBytes,
                          launch.parameters, {}, launch.cluster, launch.cooperative};
    if (llvm::Error error = evaluate(launch.grid, result.grid))
      return error;
    if (llvm::any_of(result.grid, [](int64_t blocks) { return blocks <= 0; }))
      return llvm::Error::success();
    if (!std::ranges::equal(result.grid, maxGrid, std::less_equal()))
      return llvm::createStringError("with these values the grid of '" + signature.name + "' is " +
                                     formatShape(result.grid) + ", but a GPU allows " + formatShape(maxGrid));
    if (!std::ranges::equal(result.grid, launch.cluster, [](int64_t blocks, int size) { return blocks % size == 0; }))
      return llvm::createStringError("with these values the grid of '" + signature.name + "' is " +
                                     formatShape(result.grid) + ", which is not made of whole clusters of " +
                                     formatShape(std::vector<int64_t>(launch.cluster.begin(), launch.cluster.end())));
    for (const TensorMap &map : launch.tensorMaps) {
      llvm::Expected<ResolvedTensorMap> resolved = resolve(map);
      if (!resolved)
        return resolved.takeError();
      result.tensorMaps.push_back(std::move(*resolved));
    }
    launches.push_back(std::move(result));
    return llvm::Error::success();
  }
};

} // namespace

llvm::Expected<std::vector<ResolvedLaunch>> resolveLaunches(const LaunchPlan &plan, llvm::ArrayRef<int64_t> values,
                                                            int smCount) {
  Resolver resolver{plan.signature, values, smCount};
  auto variant = llvm::find_if(plan.variants, [&](const Variant &candidate) { return resolver.holds(candidate); });
  if (variant == plan.variants.end())
    return llvm::createStringError("the TMA copies of '" + plan.signature.name +
                                   "' need tensors that are not empty, with rows that are multiples of 16 B");
  std::vector<ResolvedLaunch> launches;
  for (const Launch &launch : variant->launches)
    if (llvm::Error error = resolver.append(launch, launches))
      return error;
  return launches;
}

} // namespace tw::launch
