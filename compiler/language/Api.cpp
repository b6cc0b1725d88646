#include "language/Api.h"

#include "language/Declarations.h"
#include "language/Library.h"
#include "language/UpstreamNames.h"
#include "language/api/Blackwell.h"
#include "language/api/NodeClasses.h"
#include "language/api/Schedules.h"
#include "language/checks/Traps.h"
#include "python/Mistakes.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace tw::language {
namespace {

using python::NativeModule;

ArrayRef<StringRef> passConfigMembers() {
  static const auto members = llvm::to_vector(llvm::make_first_range(upstreamPassConfigs));
  return members;
}

using Family = ArrayRef<python::Builtin> (*)();

// clang-format off
/// The first family that has a name gives it.
constexpr Family languageFamilies[] = {
    copyFunctions,
    asyncFunctions,
    atomicFunctions,
    barrierFunctions,
    blockFunctions,
    debuggingFunctions,
    foreignFunctions,
    viewFunctions,
    memoryFunctions,
    loopFunctions,
    collectiveFunctions,
    gemmFunctions,
    emitterFunctions,
    mathFunctions,
    floatFunctions,
    vectorFunctions,
    randomFunctions,
    launchFunctions,
    declarationFunctions,
    annotationFunctions,
    scheduleFunctions,
    layoutFunctions,
    reducerFunctions,
    warpFunctions,
    tmemFunctions,
    tmemGemmFunctions,
    launchControlFunctions,
    tmaBoxFunctions,
};

constexpr Family packageFamilies[] = {
    compilerFunctions,
    hostFunctions,
    layoutFunctions,
};
// clang-format on

/// Resolves the dotted paths under `tilelang` and `tvm`.
class Resolver {
public:
  explicit Resolver(CallLog &log) : log_(&log) {}

  std::optional<Value> operator()(Interpreter &python, StringRef path) const {
    auto [parent, name] = path.rsplit('.');
    if (path == "tilelang.__version__")
      return python.string("0.1.16");
    if (name.starts_with("__") && name.ends_with("__"))
      return std::nullopt;
    if (parent == "T")
      return inLanguage(python, name);
    if (parent.ends_with("PassConfigKey"))
      return passConfig(python, name);
    if (parent.ends_with("GemmWarpPolicy"))
      return warpPolicy(python, name);
    if (parent.starts_with("tvm"))
      return inTvm(python, parent, name);
    if (name == "quantize" || path == "tilelang.quantize.quantization")
      return module(python, "tilelang.quantize");
    if (parent == "tilelang" && !llvm::binary_search(upstreamPackageNames, name))
      return missing(python, "tilelang.", name, upstreamPackageNames);
    return inPackage(python, parent, name);
  }

  NativeModule *module(Interpreter &python, const llvm::Twine &path) const {
    auto *result = python.make<NativeModule>(path.str(), *this);
    if (result->path == "T")
      result->exports = [](StringRef name) {
        return llvm::binary_search(upstreamLanguageNames, name) || isDTypeName(name);
      };
    else if (result->path == "tilelang")
      result->exports = [](StringRef name) {
        return name == "__version__" || llvm::binary_search(upstreamPackageNames, name);
      };
    else if (result->path.ends_with("PassConfigKey"))
      result->exports = [](StringRef name) { return llvm::is_contained(passConfigMembers(), name); };
    else if (result->path == "tilelang.autotuner")
      result->exports = [](StringRef name) { return name.contains_insensitive("autotune"); };
    return result;
  }

private:
  static Value missing(Interpreter &python, StringRef prefix, StringRef name, ArrayRef<StringRef> known) {
    return python::failMisspelt(python, Code::UnknownApi, "TileLang has no `" + prefix + name + "`", nullptr, name,
                                known, prefix);
  }

  static Value passConfig(Interpreter &python, StringRef name) {
    for (auto [member, key] : upstreamPassConfigs)
      if (member == name)
        return python.string(key);
    return missing(python, "PassConfigKey.", name, passConfigMembers());
  }

  static Value warpPolicy(Interpreter &python, StringRef name) {
    static constexpr std::array<StringRef, 3> policies = {"Square", "FullRow", "FullCol"};
    if (const auto *found = llvm::find(policies, name); found != policies.end())
      return Value::integer(found - policies.begin());
    if (name.contains('_'))
      return python.unknown("`T.GemmWarpPolicy." + name + "` is not supported yet");
    return missing(python, "T.GemmWarpPolicy.", name, policies);
  }

  std::optional<Value> implemented(Interpreter &python, StringRef name) const {
    for (Family family : languageFamilies)
      for (const python::Builtin &function : family())
        if (function.name == name)
          return findBuiltin(python, withStepName(function), name, log_, "T.");
    return isDTypeName(name) ? std::optional(dtypeObject(python, name)) : std::nullopt;
  }

  Value inLanguage(Interpreter &python, StringRef name) const {
    if (name == "PrimExpr" || name == "Var")
      return *findNodeClass(python, name, implemented(python, name));
    if (std::optional<Value> found = implemented(python, name))
      return *found;
    if (llvm::is_contained({"GemmWarpPolicy", "cluster", "dtypes", "fp8", "intrinsics", "pdl", "prefetch", "random",
                            "tile_schedule", "v2", "warpgroup"},
                           name))
      return module(python, "tilelang.language." + name);
    if (std::optional<Value> found = findInLibrary(python, name))
      return *found;
    if (llvm::binary_search(upstreamLanguageNames, name))
      return python.unknown("`T." + name + "` is not supported yet");
    return missing(python, "T.", name, upstreamLanguageNames);
  }

  /// Below its top level the package is large and changes often, so there a name is known by its last part.
  std::optional<Value> inPackage(Interpreter &python, StringRef parent, StringRef name) const {
    if (name == "language" && (parent == "tilelang" || parent == "tilelang.cuda"))
      return module(python, "T");
    if (name == "tvm")
      return module(python, name);
    for (Family family : packageFamilies)
      if (std::optional<Value> function = findBuiltin(python, family(), name, log_, "tilelang."))
        return function;
    if (parent.ends_with("dtypes") && (isDTypeName(name) || name == "dtype"))
      return implemented(python, name);
    if (llvm::is_contained({"AutoTuner",     "GemmWarpPolicy", "PassConfigKey", "arch",       "autotuner",
                            "backend",       "base",           "carver",        "contrib",    "debug",
                            "cuda",          "cuda_driver",    "device",        "driver",     "dtypes",
                            "intrinsics",    "layout",         "math",          "mma_layout", "mma_macro_generator",
                            "sparse_layout", "nvcc",           "pass_config",   "profiler",   "swizzle",
                            "target",        "testing",        "tileop",        "transform",  "tuner",
                            "utils"},
                           name))
      return module(python, parent + "." + name);
    if (name == "macro" && parent.ends_with("intrinsics"))
      return module(python, parent + "." + name);
    if (std::optional<Value> found = findInLibrary(python, parent.ends_with(".iket") ? "iket_" + name.str() : name))
      return found;
    if (parent.starts_with("tilelang.language") || name == "device_assert")
      if (std::optional<Value> found = implemented(python, name))
        return found;
    if (name == "tools" || name == "iket")
      return module(python, parent + "." + name);
    if (parent == "tilelang.testing" && name.starts_with("requires_"))
      return findBuiltin(python, hostFunctions(), "simplify_prim_func", log_);
    return python.unknown("`" + parent + "." + name + "` is not supported yet");
  }

  std::optional<Value> inTvm(Interpreter &python, StringRef parent, StringRef name) const {
    if (name == "tir" || name == "tirx")
      return module(python, "tvm.tir");
    if (name == "DataType" || (name == "const" && parent == "tvm.tir"))
      return findBuiltin(python, hostFunctions(), name, log_, "tvm.");
    if (name == "PrimExpr" && parent.starts_with("tvm.ir"))
      return findNodeClass(python, name, std::nullopt);
    if (parent == "tvm.tir" && (name == "op" || name == "expr"))
      return module(python, parent);
    return parent == "tvm.tir" ? findNodeClass(python, name, implemented(python, name)) : std::nullopt;
  }

  CallLog *log_;
};

} // namespace

ArrayRef<StringRef> passConfigKeys() {
  static const auto keys = llvm::to_vector(llvm::make_second_range(upstreamPassConfigs));
  return keys;
}

void installTileLang(Interpreter &python, CallLog &log) {
  python.findPackage = [&python, resolver = Resolver(log)](StringRef name) -> std::optional<Value> {
    if (name == "tilelang" || name == "tilewright" || name == "tvm")
      return resolver.module(python, name == "tvm" ? name : "tilelang");
    return std::nullopt;
  };
  traps::watch(python);
  python.onDefine = [&log](python::Function &function) { log.noteDefinition(function); };
  python.onCall = [&python, &log](python::Function &function, python::Arguments arguments) {
    log.noteCall(python, function, arguments);
  };
}

} // namespace tw::language
