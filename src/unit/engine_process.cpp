#include "unit/engine_process.h"

#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "base/version.h"

namespace potluck {
namespace {

std::map<std::string, std::string> thread_settings(std::uint32_t threads) {
  // Idle threads otherwise spin for a fifth of a second, on cores that their owner may want.
  return {{"OMP_NUM_THREADS", std::to_string(threads)},
          {"MKL_NUM_THREADS", std::to_string(threads)},
          {"MKL_DYNAMIC", "false"},
          {"KMP_BLOCKTIME", "200us"}};
}

std::unexpected<Error> crash(int status) {
  if (status == 128 + SIGKILL) return fail(Cause::failed, "the engine was killed, perhaps for want of memory");
  if (status > 128) return fail(Cause::failed, "the engine crashed with signal {}", status - 128);
  return fail(Cause::failed, "the engine stopped with exit code {}", status);
}

}  // namespace

fs::path engine_program(Device device) {
  if (const auto chosen = environment("POTLUCK_ENGINE")) return *chosen;
  const auto folder = own_program().parent_path();
  const auto cuda = folder / "cuda" / "potluck-engine";
  return device != Device::cpu && path_exists(cuda) ? cuda : folder / "potluck-engine";
}

Result<EngineProcess> EngineProcess::create(const ModelSpec& model, std::uint32_t vocabulary,
                                            const EngineOptions& options) {
  auto memory = TRY(SharedMemory::create(2 * sizeof(float) * build_graph(model, vocabulary).size()));
  return EngineProcess(
      {.version = std::string(product_version), .model = model, .vocabulary = vocabulary, .options = options},
      std::move(memory));
}

std::span<float> EngineProcess::weights() const {
  return {reinterpret_cast<float*>(memory_.bytes().data()), memory_.bytes().size() / sizeof(float) / 2};
}

std::span<const float> EngineProcess::result() const { return {std::to_address(weights().end()), weights().size()}; }

Result<Arithmetic> EngineProcess::start(const std::stop_token& stop) {
  if (child_ && !child_->poll()) return arithmetic_;
  const auto program = engine_program(setup_.options.device);
  if (!path_exists(program)) {
    return fail(Cause::failed, "there is no engine at {}. Run `./pixiw run build`.", program.string());
  }
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail(Cause::failed, "cannot start the engine: {}", system_message(errno));
  }
  socket_ = Descriptor(ends[0]);
  {
    const Descriptor theirs(ends[1]);
    // What an engine prints must not mix with results on standard output.
    const Launch launch{.command = {program.string()},
                        .descriptors = {{STDOUT_FILENO, STDERR_FILENO},
                                        {engine_socket, theirs.get()},
                                        {engine_memory, memory_.descriptor()}},
                        .settings = thread_settings(setup_.options.threads)};
    child_ = std::make_unique<ChildProcess>(TRY(ChildProcess::start(launch)));
  }
  arithmetic_ = TRY(exchange({.setup = setup_}, stop)).report.arithmetic;
  return arithmetic_;
}

Result<EngineAnswer> EngineProcess::exchange(const EngineCall& call, const std::stop_token& stop) {
  std::optional<EngineAnswer> answer;
  {
    const std::stop_callback cancel(stop, [&] { ::shutdown(socket_.get(), SHUT_RDWR); });
    if (send_message(socket_.get(), call)) answer = receive_message<EngineAnswer>(socket_.get());
  }
  if (answer && !answer->error && !stop.stop_requested()) return std::move(*answer);
  // After any failure the next call gets a fresh process, as a GPU's errors stick.
  const auto child = std::move(child_);
  if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
  if (answer) return fail(static_cast<Cause>(answer->cause), "{}", answer->error.value_or(""));
  socket_ = Descriptor();
  return crash(child->wait());
}

Result<EngineAnswer> EngineProcess::call(const EngineCall& call, const std::stop_token& stop) {
  TRY(start(stop));
  return exchange(call, stop);
}

Result<UnitReport> EngineProcess::run_unit(const UnitTask& task, Tokens windows, const std::stop_token& stop) {
  return TRY(call({.unit = task, .tokens = std::move(windows)}, stop)).report;
}

Result<Score> EngineProcess::evaluate(Tokens windows, const std::stop_token& stop) {
  return TRY(call({.tokens = std::move(windows)}, stop)).score;
}

Result<Tokens> EngineProcess::generate(Tokens prompt, const Sampling& sampling, const std::stop_token& stop) {
  return TRY(call({.sampling = sampling, .tokens = std::move(prompt)}, stop)).tokens;
}

}  // namespace potluck
