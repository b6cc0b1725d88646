#include "lsp/Assembler.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace tw::lsp {
namespace {

using namespace std::chrono_literals;

/// Long enough that NVRTC is not started between two keystrokes.
constexpr auto typingPause = 150ms;
constexpr auto timeLimit = 300s;
constexpr size_t mostRemembered = 1024;

} // namespace

Assembler::Assembler(EventLoop &loop, std::function<void(Key, const analysis::Assembly &)> onAssembly)
    : onAssembly_(std::move(onAssembly)),
      worker_(loop, {[this](FromWorker message) { finish(std::get<analysis::Assembly>(message), true); },
                     [this](const std::string &what) {
                       finish({analysis::Assembly::Outcome::Rejected, "NVRTC " + what + "."}, false);
                     }}),
      pause_(loop) {}

Assembler::Key Assembler::keyOf(const AssembleJob &job) {
  llvm::XXH128_hash_t hash = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(encode(job)));
  return {hash.high64, hash.low64};
}

const analysis::Assembly *Assembler::find(Key key) const {
  auto found = known_.find(key);
  return found == known_.end() ? nullptr : &found->second;
}

void Assembler::want(std::map<Key, std::shared_ptr<const AssembleJob>> jobs) {
  wanted_ = std::move(jobs);
  if (running_ && wanted_.contains(*running_))
    return;
  running_.reset();
  worker_.kill();
  pause_.set(typingPause, [this] { startNext(); });
}

void Assembler::startNext() {
  // NVRTC holds over 100 MB, so its process does not wait for more work.
  if (wanted_.empty())
    return worker_.kill();
  running_ = wanted_.begin()->first;
  worker_.send(*wanted_.begin()->second);
  worker_.expectWithin(timeLimit);
}

void Assembler::finish(const analysis::Assembly &assembly, bool isRepeatable) {
  Key key = *std::exchange(running_, std::nullopt);
  wanted_.erase(key);
  if (known_.size() >= mostRemembered)
    known_.clear();
  if (isRepeatable)
    known_[key] = assembly;
  startNext();
  onAssembly_(key, assembly);
}

} // namespace tw::lsp
