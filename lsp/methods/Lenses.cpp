// The lenses, and the choices of values and target that their commands make.
#include "analysis/Hints.h"
#include "language/Options.h"
#include "lsp/methods/Launching.h"
#include "lsp/methods/Methods.h"

#include "llvm/ADT/StringExtras.h"

namespace tw::lsp {
namespace {

using language::Choice;
using language::Option;
using llvm::json::Array;
using llvm::json::Object;

constexpr size_t maxLabelLength = 120;
constexpr llvm::StringLiteral automaticTitle = "Automatic";

std::vector<Option> findOptions(const language::Request &request, const std::string &kernel) {
  return language::listOptions(request, kernel);
}

Choice choiceOf(const Session &session, const KernelQuery &query) {
  for (const Choice &choice : session.scheduler.choicesOf(query.path))
    if (choice.kernel == query.kernel)
      return choice;
  return {query.kernel};
}

void choose(Session &session, const KernelQuery &query, llvm::function_ref<void(Choice &)> change) {
  if (!session.scheduler.snapshotOf(query.path))
    return;
  Choice choice = choiceOf(session, query);
  change(choice);
  std::vector<Choice> choices = session.scheduler.choicesOf(query.path);
  std::erase_if(choices, [&](const Choice &other) { return other.kernel == query.kernel; });
  if (!choice.option.empty() || !choice.gpu.empty())
    choices.push_back(std::move(choice));
  session.scheduler.setChoices(query.path, std::move(choices));
}

/// What sets it apart from the others of its kind comes first, since the end may be cut off.
std::string labelOf(const Option &option, llvm::ArrayRef<Option> all, const std::string &path) {
  std::vector<std::string> values = option.values;
  std::ranges::stable_partition(values, [&](const std::string &value) {
    return llvm::any_of(all, [&](const Option &other) {
      return other.source == option.source && !llvm::is_contained(other.values, value);
    });
  });
  std::string source = nameOf(option.source).str();
  if (option.source == language::ValueSource::Record)
    source += option.origin.empty() ? "" : ", " + option.origin;
  else if (option.range.isKnown() && option.source != language::ValueSource::Autotune)
    source += ", " + analysis::describeLine(option.range, path);
  return (values.empty() ? "the defaults" : shortenValues(llvm::join(values, ", "), maxLabelLength)) + " (" + source +
         ")";
}

std::string labelOf(const Gpu &gpu) { return (gpu.target + " on " + gpu.name).str(); }
std::string marked(const std::string &title, bool isChosen) { return isChosen ? "✓ " + title : title; }

void listOptions(Session &session, const KernelQuery &query) {
  session.runErrand<findOptions>(
      query.path, query.kernel, query.reply, [&session, query](const std::vector<Option> &found) {
        Places places = session.places();
        Array options, targets;
        for (const Option &option : found)
          options.push_back(Object{{"id", option.id},
                                   {"source", nameOf(option.source)},
                                   {"values", jsonText(llvm::join(option.values, ", "))},
                                   {"label", jsonText(labelOf(option, found, query.path))},
                                   {"location", option.range.isKnown() ? places.location(option.range) : nullptr},
                                   {"chosen", option.isChosen}});
        for (const Gpu &gpu : knownGpus())
          targets.push_back(Object{{"id", gpu.name},
                                   {"target", gpu.target},
                                   {"label", labelOf(gpu)},
                                   {"chosen", gpu.name == choiceOf(session, query).gpu}});
        query.reply(Object{
            {"kernel", jsonText(query.kernel)}, {"options", std::move(options)}, {"targets", std::move(targets)}});
      });
}

void chooseValues(Session &session, const KernelQuery &query) {
  auto take = [&session, query](const std::string &id) {
    choose(session, query, [&](Choice &choice) { choice.option = id; });
  };
  if (std::optional<std::string> id = query.string("option")) {
    take(*id);
    return query.reply(nullptr);
  }
  session.runErrand<findOptions>(
      query.path, query.kernel, query.reply, [=, &session](const std::vector<Option> &options) {
        query.reply(nullptr);
        bool isAutomatic = choiceOf(session, query).option.empty();
        if (options.empty() && isAutomatic)
          return showMessage(
              session, MessageType::Info,
              "No call, record, case, directive or autotune config gives `" + query.kernel +
                  "` values. Write `# <typecheck> name=value, ...` above it, or run `tl-analyze record -- "
                  "COMMAND`.");
        std::vector<std::string> titles = {marked(automaticTitle.str(), isAutomatic)};
        for (const Option &option : options)
          titles.push_back(marked(labelOf(option, options, query.path), option.isChosen));
        askToPick(session, "Values for `" + query.kernel + "`", std::move(titles), [=](std::optional<size_t> index) {
          if (index)
            take(*index == 0 ? "" : options[*index - 1].id);
        });
      });
}

void chooseTarget(Session &session, const KernelQuery &query) {
  auto take = [&session, query](const Gpu *gpu) {
    choose(session, query, [&](Choice &choice) { choice.gpu = gpu ? gpu->name : ""; });
  };
  if (std::optional<std::string> name = query.string("target")) {
    const Gpu *gpu = findTarget(*name) ? findTarget(*name) : findGpu(*name);
    if (!gpu && !name->empty())
      return query.reply.fail(
          RpcCode::InvalidParams,
          "`" + *name + "` is no target or card that Tilewright knows: " +
              llvm::join(llvm::map_range(knownGpus(), [](const Gpu &known) { return labelOf(known); }), ", "));
    take(gpu);
    return query.reply(nullptr);
  }
  query.reply(nullptr);
  std::string chosen = choiceOf(session, query).gpu;
  std::vector<std::string> titles = {marked(automaticTitle.str(), chosen.empty())};
  for (const Gpu &gpu : knownGpus())
    titles.push_back(marked(labelOf(gpu), gpu.name == chosen));
  askToPick(session, "Target for `" + query.kernel + "`", std::move(titles), [take](std::optional<size_t> index) {
    if (index)
      take(*index == 0 ? nullptr : &knownGpus()[*index - 1]);
  });
}

void resetChoices(Session &session, const KernelQuery &query) {
  choose(session, query, [](Choice &choice) { choice = {}; });
  query.reply(nullptr);
}

void showBudget(Session &session, const KernelQuery &query) {
  for (const KeyedKernel &kernel : keyedKernelsOf(*session.scheduler.snapshotOf(query.path)))
    if (kernel.key == query.kernel)
      showMessage(session, MessageType::Info, describeBudget(*kernel.report));
  query.reply(nullptr);
}

} // namespace

void addLenses(Session &session) {
  session.advertise("codeLensProvider", Object{{"resolveProvider", false}});
  DocumentMethod method{.name = "textDocument/codeLens", .waits = true, .refresh = "codeLens", .silence = Array()};
  session.onQuery(std::move(method), [&session](const Query &query) {
    Places places = session.places();
    Array lenses;
    std::vector<KernelCommand> all = lensesOf(query.snapshot, session.scheduler.choicesOf(query.snapshot.path()));
    for (const KeyedKernel &kernel : keyedKernelsOf(query.snapshot))
      if (kernel.report->range.isKnown()) {
        llvm::append_range(all, launchCommandsOf(session, query.snapshot, kernel, false));
        llvm::append_range(all, profileCommandsOf(session, query.snapshot, kernel, false));
      }
    for (const KernelCommand &lens : all)
      lenses.push_back(Object{{"range", places.range(lens.range)}, {"command", commandJson(places, lens)}});
    query.reply(std::move(lenses));
  });
  onKernelRequest(session, "tilewright/options", std::bind_front(listOptions, std::ref(session)));
  onKernelCommand(session, chooseValuesCommand, std::bind_front(chooseValues, std::ref(session)));
  onKernelCommand(session, chooseTargetCommand, std::bind_front(chooseTarget, std::ref(session)));
  onKernelCommand(session, resetChoicesCommand, std::bind_front(resetChoices, std::ref(session)));
  onKernelCommand(session, showBudgetCommand, std::bind_front(showBudget, std::ref(session)));
}

} // namespace tw::lsp
