#include "profiler/Protocol.h"

namespace tw::profiler {

using llvm::json::Object;
using llvm::json::ObjectMapper;
using llvm::json::Path;
using llvm::json::Value;

void writeMessage(llvm::raw_ostream &out, Message message) {
  llvm::json::Array sizes;
  for (llvm::StringRef blob : message.blobs)
    sizes.push_back(blob.size());
  message.fields["protocol"] = protocolVersion;
  message.fields["blobBytes"] = std::move(sizes);
  out << Value(std::move(message.fields)) << '\n';
  for (llvm::StringRef blob : message.blobs)
    out << blob;
  out.flush();
}

llvm::Expected<Message> parseMessage(llvm::StringRef bytes) {
  auto [line, rest] = bytes.split('\n');
  llvm::Expected<Value> json = llvm::json::parse(line);
  if (!json)
    return llvm::createStringError("the message does not start with a line of JSON: " +
                                   llvm::toString(json.takeError()));
  Object *fields = json->getAsObject();
  std::optional<int64_t> version = fields ? fields->getInteger("protocol") : std::nullopt;
  if (version != protocolVersion)
    return llvm::createStringError("expected protocol " + llvm::Twine(protocolVersion) + ", but the message has " +
                                   (version ? std::to_string(*version) : "none") +
                                   "; tl-analyze and tl-runner must come from the same release");
  Message message{std::move(*fields), {}};
  std::vector<uint64_t> sizes;
  if (llvm::Error error = readField(message, "blobBytes", sizes))
    return error;
  for (uint64_t size : sizes) {
    if (size > rest.size())
      return llvm::createStringError("the message is cut short");
    message.blobs.push_back(rest.take_front(size));
    rest = rest.drop_front(size);
  }
  return message;
}

Value toJSON(const Device &device) {
  return Object{{"name", device.name}, {"capability", device.capability}, {"smCount", device.smCount}};
}

Value toJSON(const LaunchTimes &times) { return Object{{"kernel", times.kernel}, {"nanoseconds", times.nanoseconds}}; }

Value toJSON(const ReasonCounts &counts) {
  Object object;
  for (const auto &[reason, count] : counts)
    object[reason] = count;
  return object;
}

Value toJSON(const InstructionSamples &samples) {
  return Object{
      {"kernel", samples.kernel}, {"offsetBytes", samples.offsetBytes}, {"byReason", toJSON(samples.byReason)}};
}

Value toJSON(const Samples &samples) {
  return Object{{"instructions", samples.instructions}, {"dropped", samples.dropped}};
}

bool fromJSON(const Value &json, Device &device, Path path) {
  ObjectMapper object(json, path);
  return object && object.map("name", device.name) && object.map("capability", device.capability) &&
         object.map("smCount", device.smCount);
}

bool fromJSON(const Value &json, LaunchTimes &times, Path path) {
  ObjectMapper object(json, path);
  return object && object.map("kernel", times.kernel) && object.map("nanoseconds", times.nanoseconds);
}

bool fromJSON(const Value &json, InstructionSamples &samples, Path path) {
  ObjectMapper object(json, path);
  return object && object.map("kernel", samples.kernel) && object.map("offsetBytes", samples.offsetBytes) &&
         object.map("byReason", samples.byReason);
}

bool fromJSON(const Value &json, Samples &samples, Path path) {
  ObjectMapper object(json, path);
  return object && object.map("instructions", samples.instructions) && object.map("dropped", samples.dropped);
}

} // namespace tw::profiler
