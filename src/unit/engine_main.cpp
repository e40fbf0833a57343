// potluck-engine: the child process that holds libtorch, so that `potluck` need not.
#include <c10/util/Exception.h>
#include <malloc.h>
#include <poll.h>
#include <unistd.h>

#include <iostream>
#include <thread>

#include "base/priority.h"
#include "base/sandbox.h"
#include "base/version.h"
#include "engine/torch/block_runner.h"
#include "engine/torch/expert_runner.h"
#include "engine/torch/torch_engine.h"
#include "unit/dispatch_desk.h"
#include "unit/engine_channel.h"

namespace potluck {
namespace {

// The parent cancels work by hanging up, and hangs up by dying. Either way, nothing here is worth finishing.
void exit_on_hangup() {
  pollfd watched{.fd = engine_socket, .events = POLLRDHUP};
  TEMP_FAILURE_RETRY(::poll(&watched, 1, -1));
  ::_exit(0);
}

// By default malloc hands each batch's activations back to the kernel, and faults them in again for the next.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 * limits::MiB);
  mallopt(M_TRIM_THRESHOLD, 512 * limits::MiB);
}

Batch ask_for_batch(std::uint32_t step) {
  send_message(engine_socket, EngineAnswer{.wanted = step});
  auto call = receive_message<EngineCall>(engine_socket);
  if (!call) ::_exit(0);
  return std::move(call->batch);
}

class EngineService {
 public:
  explicit EngineService(const SharedMemory& memory)
      : values_(reinterpret_cast<float*>(memory.bytes().data()), memory.bytes().size() / sizeof(float)) {}

  EngineAnswer answer(const EngineCall& call) {
    const auto failure = [](Cause cause, const char* message) {
      return EngineAnswer{.error = message, .cause = static_cast<std::uint32_t>(cause)};
    };
    try {
      return call.setup ? set_up(*call.setup) : compute(call);
    } catch (const NotFinite& error) {
      return failure(Cause::not_finite, error.what());
    } catch (const NoSuchDevice& error) {
      return failure(Cause::input, error.what());
    } catch (const c10::Error& error) {
      return failure(Cause::failed, error.what_without_backtrace());
    } catch (const std::bad_alloc&) {
      return failure(Cause::failed, "it ran out of memory. Close other programs, or set a lower --memory");
    } catch (const std::exception& error) {
      return failure(Cause::failed, error.what());
    }
  }

 private:
  EngineAnswer set_up(const EngineSetup& setup) {
    if (setup.version != product_version) throw std::runtime_error("the engine is of another version. Build it again.");
    graph_ = build_graph(setup.model);
    options_ = setup.options;
    engine_ = make_torch_engine(graph_, options_, KernelChoice::best,
                                graph_.model.hosted ? connect_to_desk(dispatch_socket) : ExpertSource());
    return {.report = {.arithmetic = engine_->arithmetic()}};
  }

  EngineAnswer compute(const EngineCall& call) {
    if (call.load) engine_->load(values_.first(graph_.size()));
    if (call.load) blocks_.reset();
    if (call.block) {
      if (!blocks_) blocks_ = make_block_runner(graph_, values_.first(graph_.size()), options_);
      return {.batch = blocks_->run(*call.block, call.batch)};
    }
    if (call.experts) {
      if (!experts_) experts_ = make_expert_runner(graph_, values_.first(graph_.size()), options_);
      return {.batch = experts_->run(*call.experts, call.batch)};
    }
    if (call.unit) return {.report = engine_->run_unit(*call.unit, ask_for_batch, values_.subspan(graph_.size()))};
    if (call.verb == EngineVerb::evaluate) return {.score = engine_->evaluate(call.batch)};
    if (call.verb == EngineVerb::predict) return {.batch = {.values = engine_->predict(call.batch).logits}};
    return {.batch = {.values = engine_->next_logits(call.batch.tokens)}};
  }

  std::span<float> values_;
  Graph graph_;
  EngineOptions options_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<BlockRunner> blocks_;
  std::unique_ptr<ExpertRunner> experts_;
};

}  // namespace
}  // namespace potluck

int main(int count, char** words) {
  using namespace potluck;
  const auto memory = SharedMemory::map(Descriptor(engine_memory));
  if (!memory) {
    std::cerr << "potluck starts this program when it needs it. Run `potluck --help`.\n";
    return 2;
  }
  lower_session_if_low();
  if (!enter_sandbox(count > 1 && std::string_view(words[1]) == "--gpu")) {
    std::cerr << "The kernel refuses to confine the engine: " << system_message(errno)
              << ". POTLUCK_SANDBOX=off runs it unconfined.\n";
    return 1;
  }
  keep_freed_memory();
  std::thread(exit_on_hangup).detach();
  EngineService service(*memory);
  while (const auto call = receive_message<EngineCall>(engine_socket)) {
    if (!send_message(engine_socket, service.answer(*call))) break;
  }
  ::_exit(0);
}
