// Fits the layouts that the author wrote to the threads that use them.
//
// One that the algebra cannot express is left to inference, which keeps the meaning unless the program can tell who
// holds what. Then it is `unsupported`.
#include "facts/Ownership.h"
#include "ir/LayoutHints.h"
#include "ir/Roles.h"
#include "passes/Pass.h"

using namespace mlir;
using tw::layout::Layout;

namespace tw::passes {
namespace {

/// The layout with its axes of extent 1 where `shape` has them.
std::optional<Layout> fit(const Layout &layout, ArrayRef<int64_t> shape, int64_t threads) {
  if (tile::squeeze(layout.shape()) != tile::squeeze(shape))
    return std::nullopt;
  SmallVector<int> picks;
  int next = 0;
  for (int64_t extent : shape) {
    while (extent != 1 && layout.axes()[next].extent == 1)
      ++next;
    picks.push_back(extent == 1 ? -1 : next++);
  }
  return layout.project(picks).over(threads);
}

/// Returns false if the author gave a layout that is not followed.
template <typename Op>
bool adopt(Op op, ArrayRef<int64_t> shape, int64_t threads) {
  if (!op.getLayoutAttr())
    return !op->hasAttr(tile::unfollowedAttr);
  std::optional<Layout> layout = fit(op.getLayoutAttr().getValue(), shape, threads);
  op.setLayoutAttr(layout ? tile::LayoutAttr::get(op.getContext(), *layout) : tile::LayoutAttr());
  return layout.has_value();
}

bool isAddressed(tile::AllocOp alloc) {
  return llvm::any_of(alloc->getUsers(), [](Operation *user) {
    return isa<tile::RegionOp>(user) && llvm::any_of(user->getUsers(), llvm::IsaPred<tile::AddressOp, tile::CallOp>);
  });
}

bool isObserved(tile::AllocOp alloc) {
  return isAddressed(alloc) ||
         (alloc.getType().getScope() == tile::Scope::Fragment && llvm::any_of(alloc->getUsers(), [](Operation *user) {
            auto loop = user->getParentOfType<tile::ParallelOp>();
            return loop ? facts::observesThreads(loop) : isa<tile::StoreOp>(user);
          }));
}

} // namespace

void adoptLayouts(tile::LaunchOp launch, PassContext &context) {
  // With no automatic barriers, it matters which thread writes each element of shared memory.
  bool ordersItself = launch->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_thread_storage_sync");
  auto giveUp = [&](Operation *op, bool isObserved) {
    if (isObserved)
      context.fail(Code::Unsupported, op->getLoc(),
                   "the layout given for this cannot be followed, and the program may depend on it");
    else
      context.note(Note::Kind::Loop, op->getLoc(), "layout chosen by the compiler",
                   "the given one cannot be followed, and no result depends on it");
  };
  launch.walk([&](Operation *op) {
    if (auto alloc = dyn_cast<tile::AllocOp>(op)) {
      if (alloc.getType().getScope() == tile::Scope::Local)
        return (void)alloc.removeLayoutAttr();
      // A view is row-major over the same bytes.
      if (facts::hasViews(alloc))
        alloc.removePanelBytesAttr();
      if (alloc->hasAttr(tile::supersededAttr) && !alloc->use_empty())
        context.fail(Code::Unsupported, alloc->user_begin()->getLoc(),
                     llvm::formatv("this use of `{0}` is not supported with its `T.Layout`", alloc.getName()));
      if (!adopt(alloc, alloc.getType().getShape(), alloc.getLayoutAttr() ? facts::holderCountOf(alloc) : 1)) {
        giveUp(op, isObserved(alloc));
        // Such a layout of a shared tile is a swizzle of the author's own, and ours serves the same end.
        alloc.setSwizzled(alloc.getType().getScope() == tile::Scope::Shared && !isObserved(alloc));
      }
    } else if (auto loop = dyn_cast<tile::ParallelOp>(op)) {
      if (!adopt(loop, loop.getStaticShape().value_or(SmallVector<int64_t, 4>{0}), ir::threadsOf(op).count))
        giveUp(op, facts::observesThreads(loop));
    } else if (auto copy = dyn_cast<tile::CopyOp>(op)) {
      if (!adopt(copy, tile::regionOf(copy.getDest()).getSqueezedShape(), ir::threadsOf(op).count))
        giveUp(op, ordersItself);
    }
  });
}

} // namespace tw::passes
