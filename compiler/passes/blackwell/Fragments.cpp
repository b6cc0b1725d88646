#include "passes/blackwell/Fragments.h"

#include "facts/AccessesTo.h"
#include "passes/blackwell/Promote.h"
#include "passes/blackwell/Tmem.h"

using namespace mlir;

namespace tw::passes {
namespace {

/// A fragment larger than this is not worth holding whole just to pass it on.
constexpr int64_t mostHeldRegisters = 128;

/// Where a fragment only carries tiles from tensor memory to other memory, they go there in slices instead.
bool bypass(tile::AllocOp fragment, ArrayRef<facts::Access> accesses, PassContext &context) {
  SmallVector<std::pair<tile::CopyOp, tile::CopyOp>> pairs;
  for (const facts::Access &access : accesses) {
    auto load = dyn_cast<tile::CopyOp>(access.op());
    auto store = dyn_cast_if_present<tile::CopyOp>(nextStatement(access.op()));
    if (load && store && isInTmem(load.getSource()) && tile::regionOf(load.getDest()).isWhole() &&
        typeOfMemory(load.getSource()).getDType() == fragment.getType().getDType() &&
        facts::allocOf(store.getSource()) == fragment && tile::regionOf(store.getSource()).isWhole() &&
        llvm::is_contained({tile::Scope::Shared, tile::Scope::Global}, typeOfMemory(store.getDest()).getScope()) &&
        !store.getLayoutAttr())
      pairs.emplace_back(load, store);
  }
  if (accesses.size() != 2 * pairs.size())
    return false;
  for (auto [load, store] : pairs) {
    store.getSourceMutable().set(load.getSource());
    load.erase();
  }
  if (!fragment->hasAttr(promotedAttr))
    context.note(Note::Kind::Buffer, fragment.getLoc(), "never held whole",
                 "its tiles go from tensor memory in slices");
  for (Operation *region : llvm::to_vector(fragment->getUsers()))
    region->erase();
  fragment.erase();
  return true;
}

/// Where every reader rounds the fragment to one narrower dtype, it is rounded as it arrives.
void narrow(tile::AllocOp fragment, ArrayRef<facts::Access> accesses, PassContext &context) {
  tile::BufferType type = fragment.getType();
  std::optional<DType> wanted;
  for (const facts::Access &access : accesses) {
    auto copy = dyn_cast<tile::CopyOp>(access.op());
    if (!copy || (access.writes &&
                  (!isInTmem(copy.getSource()) || typeOfMemory(copy.getSource()).getDType() != type.getDType())))
      return;
    DType dtype = typeOfMemory(copy.getDest()).getDType();
    if (access.reads && std::exchange(wanted, dtype).value_or(dtype) != dtype)
      return;
  }
  if (fragment.getLayoutAttr() || !wanted || !isFloat(*wanted) || bitsOf(*wanted) >= bitsOf(type.getDType()) ||
      holderOf(*wanted) != *wanted)
    return;
  fragment.getResult().setType(tile::BufferType::get(type.getContext(), type.getShape(), *wanted, type.getScope()));
  context.note(Note::Kind::Buffer, fragment.getLoc(), ("held as " + nameOf(*wanted)).str(),
               "every copy from it rounds to that, so it is rounded on its way from tensor memory");
}

} // namespace

void relieveFragment(tile::AllocOp fragment, PassContext &context) {
  SmallVector<facts::Access> accesses = facts::accessesTo(fragment, fragment->getParentOp());
  if (accesses.empty())
    return;
  int64_t bytes = llvm::product_of(fragment.getType().getShape(), int64_t{bytesOf(fragment.getType().getDType())});
  bool isLarge = bytes > 4 * mostHeldRegisters * ir::threadsOf(accesses.front().op()).count;
  if ((isLarge || fragment->hasAttr(promotedAttr)) && !bypass(fragment, accesses, context) && isLarge)
    narrow(fragment, accesses, context);
}

} // namespace tw::passes
