#include "cli/output.h"

#include <cmath>
#include <iostream>
#include <ranges>

#include "base/footer.h"
#include "base/text.h"
#include "base/wording.h"

namespace potluck {
namespace {

std::string way_to_try(const std::string& folder, const Manifest& manifest, ExportFormat format) {
  if (format == ExportFormat::gguf) return format_text("llama-cli -m {}/model.gguf", folder);
  if (format == ExportFormat::peft) return "load it onto its base model with peft";
  if (manifest.data.is_own()) return format_text("load {}/model.safetensors into the script's model", folder);
  const auto program = shell_word(program_invocation_name);
  const auto task = manifest.model.task;
  if (task == Task::next_token) {
    return format_text("{} {} {}", program, manifest.data.encoding.kind == DataKind::text ? "generate" : "chat",
                       folder);
  }
  return format_text("{} {} {} --data FILE", program,
                     task == Task::classify || task == Task::regress ? "predict" : "eval", folder);
}

}  // namespace

void print_line(std::string_view line) {
  const FooterGap gap;
  std::cout << printable_lines(line) << '\n' << std::flush;
}

void print_row(std::string_view label, std::string_view value) {
  print_line(format_text("  {:<13}{}", label, printable(value)));
}

void print_sample(std::string_view heading, std::string_view text) {
  print_line(format_text("\n{}", heading));
  for (const auto line : std::views::split(trimmed(text), '\n'))
    print_line(format_text("  | {}", std::string_view(line)));
  print_line("");
}

void print_model(const fs::path& folder, const Provenance& provenance, const Manifest& manifest, ExportFormat format) {
  print_line(format_text("Saved the model of round {} in {}", provenance.round.value, folder.string()));
  if (provenance.loss) print_row("loss", format_text("{:.4f} held out", *provenance.loss));
  if (provenance.loss && manifest.model.task == Task::classify && !provenance.curve.empty()) {
    print_row("accuracy", format_text("{:.1f}% held out", 100 * provenance.curve.back().accuracy.value_or(0)));
  }
  print_row("weights", provenance.weights_hash.hex());
  print_row("try it", way_to_try(shell_word(folder.string()), manifest, format));
}

std::string shell_word(std::string_view word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./:+").contains(static_cast<char>(c));
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::uint64_t rounded_count(double estimate) {
  return static_cast<std::uint64_t>(std::min(std::round(estimate), 1e19));
}

std::optional<std::string> say_saving(const TrafficCount& traffic) {
  if (traffic.dense == 0 || traffic.up == 0 || traffic.down == 0) return std::nullopt;
  const auto times = [&](std::uint64_t bytes) {
    const auto ratio = static_cast<double>(traffic.dense) / static_cast<double>(bytes);
    return ratio < 10 ? format_text("{:.1f}", ratio) : say_count(traffic.dense / bytes);
  };
  return format_text("{}x less up, {}x less down", times(traffic.up), times(traffic.down));
}

}  // namespace potluck
