// TileLang's helpers for host code: integer arithmetic, dtypes and device queries, which the target's card answers.
#include "language/Api.h"
#include "python/Interpreter.h"
#include "python/Torch.h"

namespace tw::language {
namespace {

/// Triton has the same helpers.
Value asInTriton(Call &call) {
  return call.python.call(*python::resolveThirdParty(call.python, "triton." + call.name.rsplit('.').second.str()),
                          call.named);
}

Value asInTorch(Call &call, StringRef name) {
  return call.python.call(*python::resolveTorch(call.python, "torch.cuda." + name.str()), {});
}

Value toDType(Call &call) {
  std::optional<StringRef> name = dtypeNameOf(call["value"]);
  return name ? dtypeObject(call.python, *name) : call.mismatch("value", "a dtype");
}

Value constant(Call &call) {
  if (!call.has("dtype"))
    return call.python.call(*findBuiltin(call.python, mathFunctions(), "convert", {}, "T."), {{call["value"]}});
  return call.python.call(*findBuiltin(call.python, mathFunctions(), "cast", {}, "T."),
                          {{call["value"]}, {call["dtype"]}});
}

StringRef fp8Name(Call &call) { return call.string("fp8_format") == "e5m2" ? "float8_e5m2" : "float8_e4m3fn"; }

Value computeVersion(Call &call) {
  int capability = call.python.gpu.capability;
  return call.python.string(llvm::Twine(capability / 10) + "." + llvm::Twine(capability % 10));
}

Value parseVersion(Call &call) {
  auto [first, second] = call.string("version").split('.');
  int major = 0;
  int minor = 0;
  if (first.getAsInteger(10, major) || second.consumeInteger(10, minor))
    return call.mismatch("version", "a version such as '9.0'");
  return call.python.tuple({Value::integer(major), Value::integer(minor)});
}

Value currentTarget(Call &call) {
  Value cuda = call.python.string("cuda");
  Value kind = makeRecord(call.python, "target kind", {{"name", cuda}});
  return call.flag("return_object") ? makeRecord(call.python, "target", {{"kind", kind}}) : cuda;
}

Value sharedLimit(Call &call) { return Value::integer(call.python.gpu.maxSharedBytesPerBlock()); }

constexpr int ignoresArguments = python::Builtin::SeesUnknown;
constexpr StringRef anything = "*arguments, **options";

const python::Builtin functions[] = {
    {"cdiv", "a, b", asInTriton},
    {"next_power_of_2", "x", asInTriton},
    {"DataType", "value", toDType},
    {"_TORCH_DTYPE_TO_STR", "value", toDType, python::Builtin::CalledBySubscript},
    {"map_torch_type", "value",
     [](Call &call) { return call.python.call(call.python.attribute(toDType(call), "as_torch"), {}); }},
    {"const", "value, dtype=", constant, demands},
    {"determine_fp8_type", "fp8_format=, **options",
     [](Call &call) { return dtypeObject(call.python, fp8Name(call)); }},
    {"determine_torch_fp8_type", "fp8_format=, **options",
     [](Call &call) { return python::torchDType(call.python, fp8Name(call)); }},
    {"get_num_sms", anything, [](Call &call) { return Value::integer(call.python.gpu.smCount); }, ignoresArguments},
    {"get_device_name", anything, [](Call &call) { return call.python.string(call.python.gpu.productName); },
     ignoresArguments},
    {"get_max_dynamic_shared_memory", anything, sharedLimit, ignoresArguments},
    {"get_max_dynamic_shared_size_bytes",
     "device_id=", [](Call &call) { return Value::integer(call.python.gpu.sharedBytesPerSm); },
     ignoresArguments | python::Builtin::Partial},
    {"get_shared_memory_per_block", "device_id=", [](Call &) { return Value::integer(48 << 10); },
     ignoresArguments | python::Builtin::Partial},
    {"get_registers_per_block", anything, [](Call &) { return Value::integer(64 << 10); }, ignoresArguments},
    {"get_cuda_device_properties", anything, [](Call &call) { return asInTorch(call, "get_device_properties"); },
     ignoresArguments},
    {"get_target_compute_version", anything, computeVersion, ignoresArguments},
    {"determine_target", "target=, return_object=", currentTarget, python::Builtin::Partial},
    {"parse_compute_version", "version", parseVersion},
    {"simplify_prim_func", anything, python::passThrough},
    // A benchmark calls its function, which is often the only call of a kernel.
    {"do_bench", "fn, *arguments, **options",
     [](Call &call) -> Value {
       call.python.call(call["fn"], call.rest);
       return call.python.unknown("a timing is not known");
     },
     ignoresArguments},
};

} // namespace

ArrayRef<python::Builtin> hostFunctions() { return functions; }

} // namespace tw::language
