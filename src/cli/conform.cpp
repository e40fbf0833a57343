// Has an outside engine and Potluck's own do the reference units, and compares their results.
#include <unistd.h>

#include <cmath>

#include <csignal>
#include "base/text.h"
#include "base/threads.h"
#include "base/wording.h"
#include "cli/command.h"
#include "cli/output.h"
#include "unit/engine_process.h"
#include "unit/outside_engine.h"
#include "unit/reference_units.h"

namespace potluck {
namespace {

// Optimizers divide by small numbers, which enlarges the last bits of a gradient.
constexpr double gradient_tolerance = 1e-4;
constexpr double steps_tolerance = 2e-3;

// Rounding noise is all that some tensors' gradients are, so each is measured against at least this share of the whole.
constexpr double least_share = 1e-2;

constexpr Duration engine_exit_time = std::chrono::seconds(10);

struct EngineOutcome {
  std::vector<float> values;
  UnitReport report;
};

Result<EngineOutcome> run_on(const ReferenceUnit& unit, std::optional<int> outside, const std::stop_token& stop) {
  auto engine =
      TRY(EngineProcess::create(unit.graph, {.device = Device::cpu, .precision = Precision::float32}, outside));
  unit.draw_weights(engine.weights());
  if (unit.task.masked) unit.draw_mask(engine.result());
  auto report = TRY(engine.run_unit(unit.task, [&](std::uint32_t step) { return unit.batch(step); }, stop));
  return EngineOutcome{{std::from_range, engine.result()}, std::move(report)};
}

// The largest, with where it is. NaN is larger than any.
std::pair<double, std::string> difference(const Graph& graph, const EngineOutcome& wanted, const EngineOutcome& found) {
  const auto squares = [](std::size_t begin, std::size_t count, const auto& value) {
    double sum = 0;
    for (auto i = begin; i < begin + count; ++i) sum += std::pow(value(i), 2);
    return std::isnan(sum) ? HUGE_VAL : sum;
  };
  const auto size = [&](std::size_t i) { return wanted.values[i]; };
  const auto error = [&](std::size_t i) { return wanted.values[i] - found.values[i]; };
  const auto least = least_share * least_share * squares(0, wanted.values.size(), size);
  std::pair<double, std::string> worst{std::abs(found.report.loss / wanted.report.loss - 1), "the loss"};
  for (const auto& tensor : graph.parameters) {
    if (tensor.kind == TensorKind::frozen) continue;
    const auto scale = std::max(squares(tensor.offset, tensor.size(), size), least);
    worst = std::max(worst, {std::sqrt(squares(tensor.offset, tensor.size(), error) / scale), tensor.name});
  }
  return worst;
}

class Conform final : public Command {
 public:
  std::vector<Option> options() override {
    return {{.name = "COMMAND",
             .into = &command_,
             .help = "After --, what starts the engine. It gets one more word, to join as its link",
             .required = true}};
  }

  Result<> run(const std::stop_token& stop) override {
    auto [ours, theirs] = TRY(make_socket_pair());
    command_.insert(command_.begin(), {"/usr/bin/env", "--"});
    command_.emplace_back(conform_link);
    auto program = TRY(ChildProcess::start({.command = command_, .descriptors = {{outside_socket, theirs.get()}}}));
    theirs = Descriptor();
    // It has this process's blocked signals, and a unit would wait for it.
    const std::stop_callback on_stop(stop, [id = program.id()] { ::kill(id, SIGKILL); });
    for (const auto& unit : reference_units()) TRY(check(unit, ours.get(), stop));
    ours = Descriptor();
    for (const auto until = clock_now() + engine_exit_time; !program.poll() && clock_now() < until;) {
      sleep_for(Duration(20), {});
    }
    if (failed_ > 0) return fail(Cause::failed, "the engine gets {} wrong.", say_count(failed_, "reference unit"));
    if (passed_ == 0) return fail(Cause::failed, "the engine can run none of the reference units.");
    print_line(format_text("{} conforms in the {} that it can run.", engine_, say_count(passed_, "unit")));
    return {};
  }

 private:
  Result<> check(const ReferenceUnit& unit, int outside, const std::stop_token& stop) {
    const auto say = [&](const std::string& verdict) { print_line(format_text("{:<20}{}", unit.name, verdict)); };
    const auto found = run_on(unit, outside, stop);
    if (!found && found.error().cause == Cause::cancelled) {
      if (stop.stop_requested()) return std::unexpected(found.error());
      return fail(Cause::failed, "the command ended before it had done the unit `{}`. It must join its last argument.",
                  unit.name);
    }
    if (!found) {
      const auto why = printable(found.error().message);
      const bool lacks = why.starts_with(lacking_words);
      failed_ += lacks ? 0 : 1;
      say(lacks ? "skipped: " + why.substr(0, why.rfind(", which")) : "WRONG: " + why);
      return {};
    }
    engine_ = printable(found->report.arithmetic.engine);
    const auto [error, place] = difference(unit.graph, TRY(run_on(unit, {}, stop)), *found);
    const auto tolerance = unit.task.rule == Rule::sync ? gradient_tolerance : steps_tolerance;
    ++(error <= tolerance ? passed_ : failed_);
    say(error <= tolerance ? format_text("agrees to {:.1e}", error)
                           : format_text("WRONG: {} differs by {:.1e}, over {:.0e}", place, error, tolerance));
    return {};
  }

  std::vector<std::string> command_;
  std::string engine_;
  std::uint64_t passed_ = 0;
  std::uint64_t failed_ = 0;
};

}  // namespace

std::unique_ptr<Command> conform_command() { return std::make_unique<Conform>(); }

}  // namespace potluck
