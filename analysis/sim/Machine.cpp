#include "analysis/sim/Machine.h"

#include "analysis/sim/Team.h"
#include "support/Text.h"

#include "llvm/ADT/STLExtras.h"

namespace tw::sim {

Device::Device(const launch::Signature &signature, launch::Arguments &arguments, const Options &options)
    : signature(signature), arguments(arguments), options(options), poisonSources_{"", "a buffer"} {
  for (auto [parameter, tensor] : llvm::zip_equal(signature.parameters, arguments.tensors)) {
    bool isUnwritten = parameter.isTensor() && parameter.kind != launch::Parameter::Kind::Input;
    std::vector<Poison> poison(tensor.bytes.size(), isUnwritten ? poisonFor('`' + parameter.name + '`') : 0);
    tensors_.push_back({std::move(tensor.bytes), std::move(poison)});
  }
}

Device::~Device() {
  for (auto [memory, tensor] : llvm::zip_equal(tensors_, arguments.tensors))
    tensor.bytes = std::move(memory.bytes);
}

Poison Device::poisonFor(const std::string &description) {
  size_t index = llvm::find(poisonSources_, description) - poisonSources_.begin();
  if (index > std::numeric_limits<Poison>::max())
    return 1;
  if (index == poisonSources_.size())
    poisonSources_.push_back(description);
  return index;
}

llvm::Error Machine::runGrid(const std::array<int64_t, 3> &grid) {
  grid_ = grid;
  auto start = [&](const std::array<int64_t, 3> &block) {
    block_ = block;
    steps_ = 0;
    runBlock();
  };
  if (const auto &block = device_.options.block) {
    if (!std::ranges::equal(*block, grid, [](int64_t index, int64_t size) { return index >= 0 && index < size; }))
      return llvm::createStringError("there is no block " + formatShape(*block) + " in a grid of " + formatShape(grid));
    start(*block);
    return llvm::Error::success();
  }
  for (int64_t z = 0; z < grid[2] && !hasFault(); ++z)
    for (int64_t y = 0; y < grid[1] && !hasFault(); ++y)
      for (int64_t x = 0; x < grid[0] && !hasFault(); ++x)
        start({x, y, z});
  return llvm::Error::success();
}

std::string Machine::describeBlock() const {
  std::string text = "block " + std::to_string(block_[0]);
  for (size_t axis = 1; axis < 3; ++axis)
    if (grid_[axis] > 1 || grid_[2] > 1)
      text += ',' + std::to_string(block_[axis]);
  return text;
}

std::string Machine::describePlace(const Team &team, std::optional<int> lane) const {
  return " (" + describeBlock() + (lane ? ", thread " + std::to_string(team.firstThread() + *lane) : "") + ')';
}

void Machine::faultAt(Code code, uint32_t site, const llvm::Twine &message, std::vector<RelatedPlace> related) {
  if (std::exchange(device_.hasFault, true))
    return;
  Diagnostic &finding = device_.findings.emplace_back(code, routine_.sites[site].origin(), message.str());
  llvm::append_range(finding.related, related);
}

void Machine::fault(Code code, const Team &team, std::optional<int> lane, const llvm::Twine &message,
                    std::vector<RelatedPlace> related) {
  faultAt(code, team.position(), message + describePlace(team, lane), std::move(related));
}

void Machine::faultOnSteps(const Team &team) {
  fault(Code::StepLimit, team, std::nullopt,
        "this has not finished after " + llvm::Twine(device_.options.maxSteps) +
            " steps and may never end; if it is only long, raise --max-steps");
}

void Machine::checkStored(const Team &team, int lane, int parameter, int64_t offset, int64_t bytes) {
  Memory &tensor = device_.tensor(parameter);
  Poison poison = tensor.poisonOf(offset, bytes);
  if (poison == 0)
    return;
  for (int64_t byte = offset; byte < offset + bytes; ++byte)
    if (tensor.poison[byte] != 0)
      tensor.bytes[byte] = Memory::garbage;
  const Site &site = routine_.sites[team.position()];
  if (!hasFault() && warnedLocations_.insert(site.location).second)
    device_.findings.emplace_back(Code::UninitializedRead, site.origin(),
                                  "a value stored to `" + device_.signature.parameters[parameter].name +
                                      "` comes from a part of " + device_.describe(poison) +
                                      " that nothing had written" + describePlace(team, lane));
}

} // namespace tw::sim
