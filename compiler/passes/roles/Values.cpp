#include "passes/roles/Values.h"

#include "llvm/ADT/DenseSet.h"

namespace tw::passes::roles {
namespace {

const Trip *tripOf(const Scope *scope, const Trip *trip) {
  while (trip->scope != scope)
    trip = trip->parent;
  return trip;
}

uint64_t keyOf(const Touch &touch, const Trip &trip) {
  llvm::hash_code key = llvm::hash_value(&touch);
  for (const Scope *scope : touch.along)
    key = llvm::hash_combine(key, tripOf(scope, &trip)->index);
  return touch.replacesOwn ? static_cast<size_t>(key) >> 1 : 0;
}

} // namespace

bool Separations::operator()(const Touch &left, const Touch &right) {
  auto [entry, isNew] = known_.try_emplace({&left, &right});
  if (isNew)
    entry->second = areApart(left.access, right.access);
  return entry->second;
}

llvm::SmallVector<uint64_t, 2> guardsOf(const Statement &statement, const Trip &trip) {
  llvm::SmallVector<uint64_t, 2> guards = trip.guards;
  for (const Guard &guard : statement.guards)
    guards.push_back(llvm::hash_combine(guard.condition, guard.holds, tripOf(statement.home, &trip)));
  return guards;
}

/// A write under a condition hides earlier ones only from readers under the same condition.
Values::Value Values::read(const Contents &contents, const Touch &touch, llvm::ArrayRef<uint64_t> guards) {
  Value sum;
  llvm::SmallDenseSet<uint64_t, 8> hidden;
  for (const Write &write : llvm::reverse(contents)) {
    if (hidden.contains(write.key))
      continue;
    if (!areApart_(*write.touch, touch)) {
      sum.print += write.value.print;
      sum.cause = write.value.cause.statement ? write.value.cause : sum.cause;
    }
    if (!llvm::all_of(write.guards, [&](uint64_t guard) { return llvm::is_contained(guards, guard); }))
      continue;
    if (write.replacesAll)
      break;
    if (write.key != 0)
      hidden.insert(write.key);
  }
  return sum;
}

bool Values::write(Contents &contents, Write next) {
  if (next.guards.empty())
    llvm::erase_if(contents,
                   [&](const Write &old) { return next.replacesAll || (next.key != 0 && old.key == next.key); });
  bool isInOrder = llvm::none_of(
      contents, [&](const Write &old) { return old.time > next.time && !areApart_(*old.touch, *next.touch); });
  if (!isInOrder)
    next.value.print = llvm::hash_value(next.value.print);
  contents.push_back(std::move(next));
  return isInOrder;
}

Values::Cause Values::run(const Statement &statement, const Trip &trip, unsigned role, llvm::ArrayRef<int64_t> slots) {
  const Record *expected = written_ ? &written_->records_.at({&statement, &trip}) : nullptr;
  llvm::SmallVector<uint64_t, 2> guards = guardsOf(statement, trip);
  Value outcome{llvm::hash_combine(&statement, &trip)};
  auto take = [&](const Value &input) {
    outcome.print = llvm::hash_combine(outcome.print, input.print);
    outcome.cause = outcome.cause.statement ? outcome.cause : input.cause;
  };
  for (const Statement *input : statement.inputs)
    take(results_.lookup({input, tripOf(input->home, &trip), role}));
  Record record{expected ? expected->time : records_.size()};
  auto isCleared = [&](const Touch &touch) { return touch.clearedBy && trip.index == 0; };
  for (auto [index, touch] : llvm::enumerate(statement.touches)) {
    Value input;
    if (touch.reads && !isCleared(touch) && !ignores_(touch))
      input = read(memory_[{touch.access.root, slots[index]}], touch, guards);
    record.reads.push_back(input.print);
    if (expected && input.print != expected->reads[index] && !input.cause.statement)
      input.cause = {&statement, &touch};
    take(input);
  }
  Cause cause = outcome.cause;
  for (auto [touch, slot] : llvm::zip_equal(statement.touches, slots)) {
    if (!touch.access.writes)
      continue;
    Value value{llvm::hash_combine(outcome.print, &touch), outcome.cause};
    if (!write(memory_[{touch.access.root, slot}],
               {&touch, value, record.time, keyOf(touch, trip), touch.replacesAll, guards}) &&
        touch.access.scope == tile::Scope::Global)
      cause = {&statement, &touch};
  }
  if (statement.op->getNumResults() != 0)
    results_[{&statement, &trip, role}] = outcome;
  if (!written_)
    records_[{&statement, &trip}] = std::move(record);
  return cause;
}

} // namespace tw::passes::roles
