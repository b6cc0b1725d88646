#include "ir/Thread.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "ir/ThreadDialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "ir/ThreadTypes.cpp.inc"
#define GET_OP_CLASSES
#include "ir/ThreadOps.cpp.inc"

void tw::thread::ThreadDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "ir/ThreadTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "ir/ThreadOps.cpp.inc"
      >();
}
