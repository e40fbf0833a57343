#include "experts/expert_server.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <ranges>

namespace potluck {
namespace {

void append_values(std::vector<float>& to, ByteView bytes) {
  const auto had = to.size();
  to.resize(had + bytes.size() / sizeof(float));
  if (!bytes.empty()) std::memcpy(&to[had], bytes.data(), bytes.size());
}

// The whole pages among them read as zeros from then on, and take no memory.
void give_back(std::span<float> shared) {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  void* start = shared.data();
  auto bytes = shared.size_bytes();
  if (std::align(page, page, start, bytes) != nullptr) ::madvise(start, bytes / page * page, MADV_REMOVE);
}

}  // namespace

ExpertServer::ExpertServer(const Graph& whole, const OptimizerSpec& optimizer, EngineProcess engine)
    : whole_(whole), layers_(whole), optimizer_(optimizer), engine_(std::move(engine)) {}

std::span<float> ExpertServer::weights_of(std::uint32_t expert) const {
  return engine_.weights().subspan(layers_.offset_in(whole_, expert), layers_.size_of(expert));
}

void ExpertServer::adopt(const SavedExpert& saved) {
  const std::scoped_lock lock(engine_mutex_, mutex_);
  saved.copy_to(weights_of(saved.note.expert));
  held_[saved.note.expert] = {.steps = saved.note.steps};
}

void ExpertServer::retire(std::uint32_t expert) {
  const std::scoped_lock lock(mutex_);
  held_.at(expert).retired = true;
}

void ExpertServer::drop(std::uint32_t expert) {
  const std::scoped_lock lock(engine_mutex_, mutex_);
  held_.erase(expert);
  if (!std::ranges::contains(dropped_, expert)) dropped_.push_back(expert);
  give_back(weights_of(expert));
}

Result<ExpertServer::Copy> ExpertServer::copy(std::uint32_t expert, const std::stop_token& stop) {
  const std::scoped_lock lock(engine_mutex_);
  TRY(engine_.run_experts({.dropped = std::exchange(dropped_, {}), .wanted = {expert}}, {}, stop));
  return Copy{held().at(expert).steps, copy_of(bytes_of(weights_of(expert)))};
}

std::map<std::uint32_t, ExpertServer::Standing> ExpertServer::held() const {
  const std::scoped_lock lock(mutex_);
  return held_;
}

Result<Bytes> ExpertServer::handle(ByteView body, const std::stop_token& stop) {
  ByteReader reader(body);
  Waiting own{.call = TRY(read_note<ExpertCall>(reader)), .arrays = reader.rest()};
  own.weight = TRY(weigh_call(layers_, own.call));
  std::size_t values = 0;
  for (const auto& part : own.call.parts) {
    const auto sizes = PartSizes::of(layers_.of(part.expert), part);
    values += sizes.input + sizes.gradient;
  }
  if (own.arrays.size() != sizeof(float) * values) return fail(Cause::damaged, "its values have the wrong shape");
  if (!all_finite(own.arrays)) return fail(Cause::damaged, "its values are not finite");
  {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(&own);
  }
  // Whoever has the engine runs the calls that wait, so the others may find theirs answered.
  std::unique_lock engine(engine_mutex_);
  while (!own.answer) run(take_waiting(), stop);
  engine.unlock();
  auto& answer = *own.answer;
  if (!answer || all_finite(*answer)) return std::move(answer);
  return fail(Cause::failed, "these values give results that are not finite");
}

std::vector<ExpertServer::Waiting*> ExpertServer::take_waiting() {
  const std::scoped_lock lock(mutex_);
  const auto answers_for = [&](const ExpertRows& part) {
    return held_.contains(part.expert) && !held_.at(part.expert).retired;
  };
  std::vector<Waiting*> taken;
  for (std::uint64_t weight = 0; !waiting_.empty() && weight + waiting_.front()->weight <= together_bytes;) {
    auto* next = waiting_.front();
    waiting_.pop_front();
    if (std::ranges::all_of(next->call.parts, answers_for)) {
      taken.push_back(next);
      weight += next->weight;
    } else {
      next->answer = fail(Cause::missing, "it does not have that expert");
    }
  }
  return taken;
}

void ExpertServer::run(std::span<Waiting* const> calls, const std::stop_token& stop) {
  struct Share {
    std::uint32_t rows = 0;
    ByteView input;
    ByteView gradient;
    std::span<std::uint8_t> answer;
  };
  // Backward first, so that the others see the newest weights.
  std::map<std::tuple<bool, std::uint32_t, std::uint32_t>, std::vector<Share>> alike;
  for (auto* waiting : calls) {
    const auto sizes_of = [&](const ExpertRows& part) { return PartSizes::of(layers_.of(part.expert), part); };
    std::size_t values = 0;
    for (const auto& part : waiting->call.parts) values += sizes_of(part).answer;
    std::span answer(*waiting->answer.emplace(Bytes(sizeof(float) * values)));
    for (ByteReader arrays(waiting->arrays); const auto& part : waiting->call.parts) {
      const auto [input, gradient, made] = sizes_of(part);
      alike[{!part.backward, part.expert, part.tokens}].push_back(
          {part.rows, arrays.take(sizeof(float) * input), arrays.take(sizeof(float) * gradient),
           std::exchange(answer, answer.subspan(sizeof(float) * made)).first(sizeof(float) * made)});
    }
  }
  ExpertTask task{.optimizer = optimizer_, .rate = rate_, .dropped = std::exchange(dropped_, {})};
  Batch batch;
  for (const auto& [kind, shares] : alike) {
    const auto [forward, expert, tokens] = kind;
    auto& part = task.parts.emplace_back(expert, 0, tokens, !forward);
    for (const auto& share : shares) {
      part.rows += share.rows;
      append_values(batch.values, share.input);
      append_values(batch.answers, share.gradient);
    }
  }
  const auto made = engine_.run_experts(task, std::move(batch), stop);
  if (!made) {
    for (auto* waiting : calls) waiting->answer = std::unexpected(made.error());
    return;
  }
  ByteReader results(bytes_of(made->values));
  for (const auto& share : std::views::join(std::views::values(alike)))
    std::ranges::copy(results.take(share.answer.size()), share.answer.begin());
  const std::scoped_lock lock(mutex_);
  for (const auto& part : task.parts) held_.at(part.expert).steps += part.backward ? 1 : 0;
}

}  // namespace potluck
