#include "cli/BuildProducts.h"

#include "cli/ReportJson.h"
#include "cuda/Cache.h"
#include "export/Export.h"
#include "launch/PlanJson.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

namespace tw::cli {
namespace {

using llvm::json::Object;

constexpr int manifestSchema = 1;

Object describeFile(llvm::StringRef file, llvm::StringRef contents) {
  return Object{{"file", jsonText(file)}, {"sha256", cuda::hashContents(contents)}};
}

Object describeFunctions(const cuda::Binary &binary) {
  Object functions;
  for (const auto &[name, resources] : cuda::readResources(binary))
    functions[name] = Object{{"registers", resources.registers},
                             {"spillBytes", resources.spillBytes},
                             {"stackBytes", resources.stackBytes},
                             {"warnings", resources.warnings}};
  return functions;
}

/// The part of the manifest that is one target's.
Object describeBuild(const analysis::KernelBuild &build, const std::string &nvrtcVersion) {
  Object report = toJson(build.report, {});
  Object part{
      {"nvrtc", Object{{"version", nvrtcVersion}, {"flags", cuda::compileFlags(build.source, build.plan.target)}}},
      {"functions", describeFunctions(*build.binary)},
      {"plan", toJSON(build.plan)}};
  for (const char *field : {"name", "target", "gpu", "values", "launches"})
    part[field] = std::move(report[field]);
  return part;
}

llvm::Error requireOneSignature(llvm::ArrayRef<LoadedKernel> builds) {
  auto signatureOf = [](const LoadedKernel &kernel) {
    return toJSON(launch::LaunchPlan{.signature = kernel.build.plan.signature});
  };
  for (const LoadedKernel &other : builds.drop_front())
    if (signatureOf(other) != signatureOf(builds.front()))
      return fail(ExitCode::BadUsage, "the kernel takes other arguments on " + other.build.plan.target + " than on " +
                                          builds.front().build.plan.target + ", so build each into its own folder");
  return llvm::Error::success();
}

} // namespace

std::string fileFor(llvm::ArrayRef<LoadedKernel> builds, size_t index, llvm::StringRef suffix) {
  const analysis::KernelBuild &build = builds[index].build;
  return build.report.name + (index == 0 ? "" : "." + build.plan.target) + suffix.str();
}

llvm::Expected<std::vector<Product>> makeProducts(llvm::MutableArrayRef<LoadedKernel> builds, const std::string &path) {
  llvm::Expected<std::string> version = cuda::nvrtcVersion();
  if (!version)
    return fail(ExitCode::Incomplete, llvm::toString(version.takeError()));
  if (llvm::Error error = requireOneSignature(builds))
    return error;

  std::vector<Product> products;
  std::vector<exports::TargetBuild> targets;
  std::vector<Object> parts;
  for (auto [index, kernel] : llvm::enumerate(builds)) {
    const analysis::KernelBuild &build = kernel.build;
    targets.push_back({build.plan, build.binary->cubin});
    Object &part = parts.emplace_back(describeBuild(build, *version));
    for (Product product : {Product{"cuda", fileFor(builds, index, ".cu"), build.source.text},
                            Product{"cubin", fileFor(builds, index, ".cubin"), build.binary->cubin}}) {
      part[product.kind] = describeFile(product.file, product.contents);
      product.kind += index == 0 ? "" : "." + build.plan.target;
      products.push_back(std::move(product));
    }
  }

  const launch::Signature &signature = builds.front().build.plan.signature;
  Object manifest = std::move(parts.front());
  auto add = [&](const char *kind, const char *suffix, std::string contents) {
    manifest[kind] = describeFile(fileFor(builds, 0, suffix), contents);
    products.push_back({kind, fileFor(builds, 0, suffix), std::move(contents)});
  };
  add("header", ".h", exports::printHeader(signature));
  add("launcher", ".c", exports::printLauncher(targets, std::stoi(*version)));
  add("cmake", ".cmake", exports::printCMake(signature));
  add("torch", "_torch.py", exports::torchModule().str());

  exports::Identifiers identifiers(signature);
  manifest["schema"] = manifestSchema;
  manifest["compiler"] = "tilewright " TILEWRIGHT_VERSION;
  manifest["source"] = describeFile(llvm::sys::path::filename(path), builds.front().sources.textOf(path).text());
  manifest["identifiers"] = Object{{"name", identifiers.name}, {"parameters", identifiers.parameters}};
  llvm::json::Array others;
  for (Object &part : llvm::drop_begin(parts))
    others.push_back(std::move(part));
  manifest["otherTargets"] = std::move(others);
  products.push_back({"manifest", fileFor(builds, 0, ".manifest.json"),
                      llvm::formatv("{0:2}\n", llvm::json::Value(std::move(manifest)))});
  return products;
}

} // namespace tw::cli
