#include "language/api/Schedules.h"

#include "ir/AskedRoles.h"
#include "ir/ScheduleHints.h"
#include "language/Tracer.h"

#include "llvm/ADT/StringMap.h"

#include <mutex>

namespace tw::language {
namespace {

constexpr StringRef nameKey = "tl.ws_op_id";
constexpr int64_t maxDepth = 1024;

/// Names the statements that `body` adds to the open block.
void nameStatements(Tracer &tracer, StringRef name, Tracer::Body body) {
  mlir::Block *block = tracer.builder.getInsertionBlock();
  auto mark = mlir::arith::ConstantIntOp::create(tracer.builder, tracer.here(), 0, 32);
  body();
  if (mark->getBlock() == block && tracer.builder.getInsertionBlock() == block)
    for (mlir::Operation &op : llvm::make_range(mark->getIterator(), tracer.builder.getInsertionPoint()))
      if (!mlir::isMemoryEffectFree(&op) && !mlir::isa<tile::AllocOp>(op))
        op.setAttr(tile::stepNameAttr, tracer.builder.getStringAttr(name));
  mark.erase();
}

struct Twin {
  python::Builtin builtin;
  Value (*original)(Call &);
};

/// By name. Entries stay where they are, and traces may run side by side.
const Twin &twinOf(StringRef name, const Twin *proposal = nullptr) {
  static std::mutex mutex;
  static llvm::StringMap<Twin> twins;
  std::scoped_lock lock(mutex);
  return proposal ? twins.try_emplace(name, *proposal).first->second : twins.at(name);
}

Value callAndName(Call &call) {
  auto original = twinOf(call.name.rsplit('.').second).original;
  auto *annotations = call["annotations"].as<python::Dict>();
  Tracer *tracer = annotations ? activeTracer(call.python) : nullptr;
  std::optional<Value> given = tracer ? annotations->find(call.python, call.python.string(nameKey)) : std::nullopt;
  if (!given || !given->string() || !tracer->launch)
    return original(call);
  Value result;
  nameStatements(*tracer, *given->string(), [&] { result = original(call); });
  if (auto *loop = result.as<LoopRequest>())
    loop->hints.emplace_back(tile::stepNameAttr, tracer->builder.getStringAttr(*given->string()));
  return result;
}

Value namedBlock(Call &call) {
  return call.python.make<BlockRequest>([name = call.string("op_id")](Tracer &tracer, Tracer::Body body) {
    if (tracer.launch)
      nameStatements(tracer, name, body);
    else
      body();
  });
}

class ScheduleWriter {
public:
  ScheduleWriter(Call &call, Tracer &tracer) : call_(call), builder_(tracer.builder) {}

  mlir::Attribute write(Value schedule) {
    int64_t index = 0;
    return record({{"warps", number(schedule, "num_warps")},
                   {"roles", each(field(schedule, "roles"), [&](Value role) { return writeRole(role); })},
                   {"pipelines", each(field(schedule, "pipelines"),
                                      [&](Value pipeline) { return writePipeline(pipeline, index++); })},
                   {"scopes", each(field(schedule, "scopes"), [&](Value scope) { return writeScope(scope); })}});
  }

private:
  mlir::Attribute record(ArrayRef<mlir::NamedAttribute> fields) { return builder_.getDictionaryAttr(fields); }

  Value field(Value object, StringRef name) {
    Value value = call_.failure ? Value() : call_.python.attribute(object, name);
    return call_.check(value) ? value : Value();
  }

  void refuse(StringRef what, StringRef expected, Value given) {
    call_.fail(Code::BadValue, "schedule",
               "in a schedule, " + what + " must be " + expected + ", not " + python::describe(given));
  }

  mlir::IntegerAttr number(Value object, StringRef name) {
    Value value = field(object, name);
    if (!value.index())
      refuse(("`" + name + "`").str(), "an int", value);
    return builder_.getI64IntegerAttr(std::clamp<int64_t>(value.index().value_or(0), INT32_MIN, INT32_MAX));
  }

  mlir::Attribute text(Value value) {
    if (!value.string())
      refuse("a name", "a string", value);
    return builder_.getStringAttr(value.string().value_or(""));
  }

  mlir::Attribute each(Value list, llvm::function_ref<mlir::Attribute(Value)> writeItem) {
    llvm::SmallVector<mlir::Attribute> items;
    for (Value item : call_.failure ? Values() : call_.itemsOf(list))
      items.push_back(writeItem(item));
    return builder_.getArrayAttr(items);
  }

  mlir::Attribute writeRole(Value role) {
    return record({{"name", text(field(role, "name"))},
                   {"first", number(role, "warps_lo")},
                   {"end", number(role, "warps_hi")},
                   {"registers", number(role, "max_nreg")}});
  }

  /// The depth also holds if the roles cannot be followed.
  mlir::Attribute writePipeline(Value pipeline, int64_t index) {
    mlir::IntegerAttr depth = number(pipeline, "depth");
    if (depth.getInt() < 1 || depth.getInt() > maxDepth)
      refuse("`depth`", "from 1 to 1024", field(pipeline, "depth"));
    each(field(pipeline, "buffers"), [&](Value item) {
      auto *buffer = item.as<Buffer>();
      mlir::Value memory = buffer && buffer->lifetime->isOpen ? buffer->value : mlir::Value();
      while (memory && memory.getDefiningOp<tile::ViewOp>())
        memory = memory.getDefiningOp()->getOperand(0);
      if (auto alloc = memory ? memory.getDefiningOp<tile::AllocOp>() : tile::AllocOp()) {
        llvm::SmallVector<int64_t> indices = {index};
        if (auto earlier = alloc->getAttrOfType<mlir::DenseI64ArrayAttr>(tile::pipelinesAttr))
          llvm::append_range(indices, earlier.asArrayRef());
        alloc->setAttr(tile::pipelinesAttr, builder_.getDenseI64ArrayAttr(indices));
        alloc->setAttr(tile::depthAttr, depth);
      }
      return depth;
    });
    return record({{"name", text(field(pipeline, "name"))}, {"depth", depth}});
  }

  mlir::Attribute writeStep(Value step) {
    if (step.string())
      return record({{"name", text(step)}});
    if (field(step, "kind").isNone())
      return record({{"name", text(field(step, "id"))}});
    return record({{"name", text(field(step, "pipeline"))},
                   {"kind", text(field(step, "kind"))},
                   {"stage", number(step, "stage")}});
  }

  mlir::Attribute writeScope(Value scope) {
    Value bodies = field(scope, "bodies");
    llvm::SmallVector<mlir::Attribute> written;
    if (auto *byRole = bodies.as<python::Dict>())
      for (auto [role, steps] : byRole->entries)
        written.push_back(
            record({{"role", text(role)}, {"steps", each(steps, [&](Value step) { return writeStep(step); })}}));
    else
      refuse("a scope's `bodies`", "a dict from roles to their steps", bodies);
    return record({{"name", text(field(scope, "id"))}, {"bodies", builder_.getArrayAttr(written)}});
  }

  Call &call_;
  mlir::OpBuilder &builder_;
};

Value annotateSchedule(Call &call) {
  Tracer *tracer = activeTracer(call.python);
  if (!tracer || !tracer->launch)
    return {};
  // Only the last schedule counts.
  for (auto alloc : tracer->launch->op.getOps<tile::AllocOp>())
    alloc->removeAttr(tile::pipelinesAttr);
  mlir::Attribute schedule = ScheduleWriter(call, *tracer).write(call["schedule"]);
  if (!call.failure)
    tracer->launch->op->setAttr(tile::askedRolesAttr, schedule);
  return {};
}

const python::Builtin functions[] = {
    {"annotate_ws_schedule", "schedule", annotateSchedule, demands},
    {"ws_op", "op_id", namedBlock, demands},
};

} // namespace

ArrayRef<python::Builtin> scheduleFunctions() { return functions; }

const python::Builtin &withStepName(const python::Builtin &function) {
  if (!function.signature.contains("annotations="))
    return function; // NOLINT(bugprone-return-const-ref-from-parameter): builtins live in static tables.
  Twin twin{{function.name, function.signature, callAndName, function.flags}, function.function};
  return twinOf(function.name, &twin).builtin;
}

} // namespace tw::language
