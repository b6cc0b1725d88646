// Each index into the tensor is read as its value in the first iteration, plus digits of the loop's variables. The loop
// copies a box if each axis has one digit at most, and these are in the order in which the tile counts its elements.
// The tile's rows may so run over several axes, as the pixels of a convolution's window do.
#include "passes/Boxes.h"

#include "ir/LayoutHints.h"
#include "ir/Scalars.h"
#include "passes/Rewrite.h"

#include <numeric>

using namespace mlir;

namespace tw::passes {
namespace {

/// `variable / stride % extent * factor`.
struct Digit {
  unsigned variable;
  int64_t stride;
  int64_t extent;
  int64_t factor;
};

struct Form {
  int64_t multiple = 0; ///< Of this is the value in the first iteration.
  SmallVector<Digit, 2> digits;
};

/// Gives the digits below the divisor, and those above it. Fails if the lower ones could carry.
std::optional<std::pair<Form, Form>> divide(const Form &form, int64_t divisor) {
  Form low{std::gcd(form.multiple, divisor)};
  Form high{form.multiple % divisor == 0 ? form.multiple / divisor : 1};
  int64_t reach = 0;
  for (Digit digit : form.digits) {
    if (digit.factor % divisor == 0) {
      high.digits.push_back({digit.variable, digit.stride, digit.extent, digit.factor / divisor});
      continue;
    }
    if (int64_t part = divisor / digit.factor; divisor % digit.factor == 0 && digit.extent % part == 0) {
      if (digit.extent > part)
        high.digits.push_back({digit.variable, digit.stride * part, digit.extent / part, 1});
      digit.extent = part;
    }
    low.digits.push_back(digit);
    reach += (digit.extent - 1) * digit.factor;
  }
  return reach < low.multiple ? std::optional(std::pair(low, high)) : std::nullopt;
}

class BoxReader {
public:
  explicit BoxReader(tile::ParallelOp loop) : loop_(loop) {}

  /// Null if the loop copies no box.
  tile::AllocOp read() {
    SmallVector<Operation *> work;
    for (Operation &op : *loop_.getBody())
      if (!isMemoryEffectFree(&op) || op.getNumRegions() != 0)
        work.push_back(&op);
    load_ = work.size() == 2 ? dyn_cast<tile::LoadOp>(work[0]) : nullptr;
    auto store = load_ ? dyn_cast<tile::StoreOp>(work[1]) : nullptr;
    auto tile = store ? store.getBuffer().getDefiningOp<tile::AllocOp>() : nullptr;
    if (!tile || !loop_.getStaticShape() || loop_.getLayoutAttr() || loop_->hasAttr(tile::coalescedWidthAttr) ||
        store.getValue() != load_.getResult() || tile.getType().getScope() != tile::Scope::Shared ||
        load_.getBuffer().getType().getScope() != tile::Scope::Global ||
        load_.getBuffer().getType().getDType() != tile.getType().getDType() ||
        !llvm::equal(store.getIndices(), loop_.getBody()->getArguments()))
      return {};
    shape_ = *loop_.getStaticShape();
    bool isWhole = tile.getType().getShape() == ArrayRef<int64_t>(shape_) && !llvm::is_contained(shape_, 1);
    return isWhole && readExtents() ? tile : nullptr;
  }

  void replaceByCopy(tile::AllocOp tile) {
    ir::Builder builder(loop_.getLoc(), loop_);
    IRMapping first;
    for (Value variable : loop_.getBody()->getArguments())
      first.map(variable, ir::createInt(builder, loop_.getLoc(), 0));
    for (Operation &op : llvm::make_range(loop_.getBody()->begin(), load_->getIterator()))
      builder.clone(op, first);
    auto offsets = llvm::map_to_vector(load_.getIndices(), [&](Value index) { return first.lookupOrDefault(index); });
    Value source = tile::RegionOp::create(builder, load_.getBuffer(), offsets, extents_);
    tile::CopyOp::create(builder, source, wholeOf(builder, tile), false)
        ->setAttr(attrs::why, builder.getStringAttr(""));
    loop_.erase();
  }

private:
  bool readExtents() {
    SmallVector<int64_t> covered(shape_.size(), 1);
    size_t variable = shape_.size();
    for (Value index : llvm::reverse(load_.getIndices())) {
      std::optional<Form> form = formOf(index);
      if (!form || form->digits.size() > 1)
        return false;
      extents_.insert(extents_.begin(), form->digits.empty() ? 1 : form->digits[0].extent);
      for (Digit digit : form->digits) {
        bool mayBeCut = shape_.size() == 2 && digit.variable == 0;
        if (digit.factor != 1 || digit.variable > variable || digit.stride != covered[digit.variable] ||
            (digit.stride != 1 && !mayBeCut))
          return false;
        variable = digit.variable;
        covered[variable] *= digit.extent;
      }
    }
    return covered == shape_;
  }

  std::optional<Form> formOf(Value value) {
    constexpr int mostSteps = 256;
    auto isVariable = [&](Value part) { return isa<BlockArgument>(part) && part.getParentBlock() == loop_.getBody(); };
    if (isVariable(value)) {
      unsigned variable = cast<BlockArgument>(value).getArgNumber();
      return Form{0, {{variable, 1, shape_[variable], 1}}};
    }
    if (!facts::dependsOn(value, isVariable)) {
      facts::LinearForm linear = facts::linearFormOf(value);
      int64_t multiple = linear.constant;
      for (auto [term, factor] : linear.terms)
        multiple = std::gcd(multiple, llvm::isInt<32>(factor) ? factor * facts_.alignmentOf(term) : 1);
      return Form{std::abs(multiple)};
    }
    Operation *op = value.getDefiningOp();
    if (++steps_ > mostSteps || op->getNumOperands() != 2 || !value.getType().isInteger(32))
      return std::nullopt;
    std::optional<Form> left = formOf(op->getOperand(0));
    std::optional<Form> right = left ? formOf(op->getOperand(1)) : std::nullopt;
    if (!right)
      return std::nullopt;
    if (isa<arith::AddIOp>(op) || (isa<arith::SubIOp>(op) && right->digits.empty())) {
      left->multiple = std::gcd(left->multiple, right->multiple);
      llvm::append_range(left->digits, right->digits);
      return left;
    }
    int64_t divisor = ir::constantOf(op->getOperand(1)).value_or(0);
    auto parts = isa<arith::DivUIOp, arith::RemUIOp>(op) && divisor > 0 ? divide(*left, divisor) : std::nullopt;
    if (!parts)
      return std::nullopt;
    return isa<arith::RemUIOp>(op) ? parts->first : parts->second;
  }

  tile::ParallelOp loop_;
  tile::LoadOp load_;
  SmallVector<int64_t> shape_;
  SmallVector<int64_t> extents_;
  facts::Indices facts_;
  int steps_ = 0;
};

} // namespace

tile::AllocOp tileFilledBy(tile::ParallelOp loop) { return BoxReader(loop).read(); }

void findBoxes(tile::LaunchOp launch, PassContext &) {
  DenseSet<Value> written = facts::writtenRoots(launch);
  for (tile::ParallelOp loop : collect<tile::ParallelOp>(launch)) {
    scf::ForOp pipeline = pipelineAround(loop);
    auto readsWritten = [&](const facts::Access &access) { return access.reads && written.contains(access.root); };
    if (!pipeline || stagesOf(pipeline) < 2 || llvm::any_of(facts::accessesOf(loop), readsWritten))
      continue;
    BoxReader reader(loop);
    if (tile::AllocOp tile = reader.read())
      reader.replaceByCopy(tile);
  }
}

} // namespace tw::passes
