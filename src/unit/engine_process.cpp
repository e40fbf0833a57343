#include "unit/engine_process.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "base/free_memory.h"
#include "base/log.h"
#include "base/priority.h"
#include "base/threads.h"
#include "base/version.h"
#include "base/wording.h"
#include "unit/batch_watch.h"
#include "unit/cost.h"
#include "unit/dispatch_desk.h"
#include "unit/engine_choice.h"
#include "unit/outside_engine.h"

namespace potluck {
namespace {

// What its libraries read. Anything else may be a key, a token or a password.
constexpr std::array engine_variables{"PATH=",    "LD_",   "GLIBC_TUNABLES=", "MALLOC_", "OMP_",         "KMP_",
                                      "GOMP_",    "MKL_",  "ONEDNN_",         "DNNL_",   "ATEN_",        "TORCH_",
                                      "PYTORCH_", "CUDA_", "CUBLAS_",         "CUDNN_",  "NVIDIA_TF32_", "HIP_",
                                      "HSA_",     "ROCR_", "POTLUCK_SANDBOX="};

Launch launch_of(const EngineChoice& choice, std::uint32_t threads) {
  // Idle threads otherwise spin for a fifth of a second, on cores that their owner may want.
  Launch launch{.command = {choice.program.string()},
                .settings = {{"OMP_NUM_THREADS", std::to_string(threads)},
                             {"MKL_NUM_THREADS", std::to_string(threads)},
                             {"MKL_DYNAMIC", "false"},
                             {"KMP_BLOCKTIME", "200us"}},
                .inherited = {engine_variables.begin(), engine_variables.end()}};
  if (choice.gpu) {
    launch.command.emplace_back("--gpu");
    // It may write no file.
    launch.settings.insert({{"CUDA_CACHE_DISABLE", "1"}, {"USE_PYTORCH_KERNEL_CACHE", "0"}});
  }
  if (choice.card != nullptr) {
    launch.settings.insert({{"CUDA_VISIBLE_DEVICES", choice.card->uuid}, {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}});
  }
  return launch;
}

// Keeps an engine idle for its part of the time.
class IdleShare {
 public:
  explicit IdleShare(double share) : idle_per_busy_(1 / share - 1) {}

  void begin_work() { since_ = Clock::now(); }

  void rest(const std::stop_token& stop) {
    const auto done = Clock::now();
    owed_ += (done - since_) * idle_per_busy_;
    if (owed_ < Duration(1)) return;
    sleep_for(std::chrono::floor<Duration>(owed_), stop);
    owed_ -= Clock::now() - done;
  }

 private:
  using Clock = std::chrono::steady_clock;

  double idle_per_busy_;
  Clock::time_point since_ = Clock::now();
  std::chrono::duration<double> owed_{0};
};

std::unexpected<Error> departure() { return fail(Cause::cancelled, "the program with the engine has left"); }

std::unexpected<Error> crash(int status) {
  if (status == 128 + SIGKILL) return fail(Cause::failed, "the engine was killed, perhaps for want of memory");
  if (status > 128) return fail(Cause::failed, "the engine crashed with signal {}", status - 128);
  return fail(Cause::failed, "the engine stopped with exit code {}", status);
}

}  // namespace

Result<EngineProcess> EngineProcess::create(const Graph& graph, const EngineOptions& options,
                                            std::optional<int> outside) {
  if (graph.model.family == Family::own && !outside) return fail(Cause::input, "{}", only_its_script);
  auto memory = TRY(SharedMemory::create(sizeof(float) * (graph.size() + graph.moving_size())));
  return EngineProcess({.version = std::string(product_version), .model = graph.model, .options = options},
                       std::move(memory), graph, outside);
}

EngineProcess::EngineProcess(EngineSetup setup, SharedMemory memory, const Graph& graph, std::optional<int> outside)
    : setup_(std::move(setup)),
      memory_(std::move(memory)),
      weights_(graph.size()),
      usual_micro_batch_(usual_micro_batch(graph)),
      least_micro_batch_(least_micro_batch(graph)),
      outside_(outside) {}

std::span<float> EngineProcess::values() const {
  return {reinterpret_cast<float*>(memory_.bytes().data()), memory_.bytes().size() / sizeof(float)};
}

Result<Arithmetic> EngineProcess::start_outside(int outside, const std::stop_token& stop) {
  if (socket_) return arithmetic_;
  {
    auto [ours, theirs] = TRY(make_socket_pair());
    if (!send_ends(outside, theirs.get(), memory_.descriptor())) return departure();
    socket_ = std::move(ours);
  }
  auto setup = setup_;
  if (setup.options.micro_batch == 0) setup.options.micro_batch = usual_micro_batch_;
  arithmetic_ = TRY(exchange({.setup = setup}, stop)).report.arithmetic;
  return arithmetic_;
}

Result<Arithmetic> EngineProcess::start(const std::stop_token& stop) {
  if (outside_) return start_outside(*outside_, stop);
  if (child_ && !child_->poll()) return arithmetic_;
  auto& options = setup_.options;
  const auto run = [&](const EngineChoice& choice) -> Result<Arithmetic> {
    if (!path_exists(choice.program)) {
      return fail(Cause::failed, "there is no engine at {}. Install one, or in a checkout run `./pixiw run build`.",
                  choice.program.string());
    }
    {
      auto [ours, theirs] = TRY(make_socket_pair());
      socket_ = std::move(ours);
      const Descriptor nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
      auto launch = launch_of(choice, options.threads);
      // What an engine prints must not mix with results on standard output.
      launch.descriptors = {{STDIN_FILENO, nothing.get()},
                            {STDOUT_FILENO, STDERR_FILENO},
                            {engine_socket, theirs.get()},
                            {engine_memory, memory_.descriptor()}};
      auto [desk, engine] = TRY(make_socket_pair());
      if (setup_.model.hosted) {
        launch.descriptors.insert(launch.descriptors.end(), {dispatch_socket, engine.get()});
        desk_ = std::make_shared<DispatchDesk>(std::move(desk), dispatcher_);
      }
      child_ = std::make_unique<ChildProcess>(TRY(ChildProcess::start(launch)));
    }
    stale_ = true;
    known_kills_ = memory_kills();
    auto setup = setup_;
    if (choice.card != nullptr) setup.options.device = Device::cuda;
    arithmetic_ = TRY(exchange({.setup = setup}, stop)).report.arithmetic;
    return arithmetic_;
  };
  const auto choice = TRY(choose_engine(options.device, options.gpu));
  if (!choice.passed_over.empty()) announce_fallback(choice.passed_over);
  auto started = run(choice);
  if (choice.card == nullptr || options.device != Device::automatic || stop.stop_requested()) return started;
  // It keeps to one device from now on, as another would give other bits.
  options.device = started ? Device::cuda : Device::cpu;
  if (started) return started;
  announce_fallback(
      format_text("the engine for the {} does not start: {}", choice.card->name, started.error().message));
  options.share = 1;
  return run(TRY(choose_engine(Device::cpu, 0)));
}

Result<EngineAnswer> EngineProcess::exchange(const EngineCall& call, const std::stop_token& stop,
                                             const std::function<void()>& meanwhile) {
  std::optional<EngineAnswer> answer;
  {
    const std::stop_callback cancel(stop, [&] {
      // An outside engine is waited for, or it might write its result over the next unit's mask.
      if (!child_) return;
      child_->signal(SIGKILL);
      release_memory_of(child_->id());
      ::shutdown(socket_.get(), SHUT_RDWR);
    });
    const bool sent = send_message(socket_.get(), call);
    if (sent && meanwhile) meanwhile();
    if (sent) answer = receive_message<EngineAnswer>(socket_.get());
  }
  if (answer && !answer->error && !stop.stop_requested()) return std::move(*answer);
  // After any failure the next call gets a fresh process, as a GPU's errors stick.
  const auto child = std::move(child_);
  socket_ = Descriptor();
  desk_.reset();
  if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
  if (answer) return fail(static_cast<Cause>(answer->cause), "{}", answer->error.value_or(""));
  if (!child) return departure();
  killed_ = child->wait() == 128 + SIGKILL;
  return crash(child->wait());
}

bool EngineProcess::recover(std::uint32_t samples) {
  if (!killed_) return false;
  // Another split gives other bits, so one stray signal does not change it. A daemon that guards memory strikes again.
  if (!std::exchange(killed_before_, true) && memory_kills() == known_kills_) {
    log_warning("the engine was killed, and starts its work again");
    return true;
  }
  auto& chosen = setup_.options.micro_batch;
  const auto current = std::min(chosen > 0 ? chosen : usual_micro_batch_, samples);
  if (current <= least_micro_batch_) {
    if (std::exchange(setup_.options.recompute, true)) return false;
    log_warning("the engine was killed for want of memory, and tries again with activations recomputed");
    return true;
  }
  chosen = std::max(current / 2, least_micro_batch_);
  log_warning(format_text("the engine was killed for want of memory, and tries again with {} at a time in place of {}",
                          say_count(chosen, "sample"), current));
  return true;
}

Result<EngineAnswer> EngineProcess::call(EngineCall call, const std::stop_token& stop) {
  killed_ = false;
  TRY(start(stop));
  call.load = std::exchange(stale_, false);
  return exchange(call, stop);
}

Result<UnitReport> EngineProcess::run_unit(const UnitTask& task, const Batches& batches, const std::stop_token& stop) {
  // An engine may die as it writes its values over the mask.
  const auto masked = result().first(task.masked ? result().size() : 0);
  const std::vector<bool> mask(masked.begin(), masked.end());
  auto report = try_unit(task, batches, stop);
  while (!report && recover(task.batch)) {
    std::ranges::copy(mask, masked.begin());
    report = try_unit(task, batches, stop);
  }
  if (report) killed_before_ = false;
  return report;
}

Result<UnitReport> EngineProcess::try_unit(const UnitTask& task, const Batches& batches, const std::stop_token& stop) {
  reload();
  auto answer = TRY(call({.verb = EngineVerb::run_unit, .unit = task}, stop));
  std::pair<std::uint32_t, Result<Batch>> ahead{task.steps, {}};
  IdleShare idle(setup_.options.share);
  while (answer.wanted) {
    const auto step = *answer.wanted;
    BatchWatch::notify(step, task.steps, stop);
    auto batch = ahead.first == step ? std::exchange(ahead, {task.steps, {}}).second : batches(step);
    if (batch && outside_ && stop.stop_requested()) batch = fail(Cause::cancelled, "cancelled");
    if (!batch) {
      rest();  // it would wait for the batch
      return std::unexpected(batch.error());
    }
    idle.begin_work();
    answer = TRY(exchange({.verb = EngineVerb::take_batch, .batch = std::move(*batch)}, stop, [&] {
      if (step + 1 < task.steps) ahead = {step + 1, batches(step + 1)};
    }));
    idle.rest(stop);
  }
  return answer.report;
}

Result<Score> EngineProcess::evaluate(const Batch& batch, const std::stop_token& stop) {
  while (true) {
    const auto answer = call({.verb = EngineVerb::evaluate, .batch = batch}, stop);
    if (!answer && recover(static_cast<std::uint32_t>(batch.samples))) continue;
    if (!answer) return std::unexpected(answer.error());
    killed_before_ = false;
    return answer->score;
  }
}

Result<std::vector<float>> EngineProcess::predict(const Batch& batch, const std::stop_token& stop) {
  return TRY(call({.verb = EngineVerb::predict, .batch = batch}, stop)).batch.values;
}

Result<std::vector<float>> EngineProcess::next_logits(TokenView tokens, const std::stop_token& stop) {
  return TRY(call({.verb = EngineVerb::next_logits, .batch = {.tokens = {tokens.begin(), tokens.end()}}}, stop))
      .batch.values;
}

Result<Batch> EngineProcess::run_block(BlockTask task, Batch batch, const std::stop_token& stop) {
  return TRY(call({.verb = EngineVerb::run_block, .block = std::move(task), .batch = std::move(batch)}, stop)).batch;
}

Result<Batch> EngineProcess::run_experts(ExpertTask task, Batch batch, const std::stop_token& stop) {
  return TRY(call({.verb = EngineVerb::run_experts, .experts = std::move(task), .batch = std::move(batch)}, stop))
      .batch;
}

}  // namespace potluck
