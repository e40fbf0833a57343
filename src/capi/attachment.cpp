#include "capi/attachment.h"

#include <algorithm>
#include "base/version.h"
#include "capi/graph_json.h"

namespace potluck {
namespace {

Result<> take_setup(Attachment& attachment, const EngineSetup& setup, const EngineOffer& offer) {
  if (setup.version != product_version) {
    return fail(Cause::failed, "the library is of Potluck {}, and the program of {}.", product_version, setup.version);
  }
  attachment.graph = build_graph(setup.model);
  const bool own = setup.model.family == Family::own;
  if (own && !offer.abilities.contains("own")) return fail(Cause::input, "{}", only_its_script);
  if (!own && offer.abilities == std::set<std::string>{"own"}) {
    return fail(Cause::input, "this campaign's model is one of Potluck's, so it needs no script. Use `potluck.join`.");
  }
  std::string lacking;
  const auto lack = [&](std::string_view what) { lacking += format_text("{}`{}`", lacking.empty() ? "" : ", ", what); };
  for (const auto& need : needs_of(attachment.graph)) {
    if (!offer.abilities.contains(need)) lack(need);
  }
  const auto wanted = setup.options.precision;
  const auto precision = wanted == Precision::automatic ? offer.precisions.front() : wanted;
  if (!std::ranges::contains(offer.precisions, precision)) lack(name_of(precision));
  if (!lacking.empty()) return fail(Cause::input, "{}{}, which the campaign needs.", lacking_words, lacking);
  attachment.graph_text = graph_json(attachment.graph);
  attachment.arithmetic = offer.arithmetic;
  attachment.arithmetic.precision = precision;
  attachment.arithmetic.micro_batch = setup.options.micro_batch;
  return {};
}

}  // namespace

std::shared_ptr<Attachment> Attachment::accept(EngineEnds ends, const EngineOffer& offer) {
  const auto call = receive_message<EngineCall>(ends.channel.get());
  if (!call || !call->setup) return nullptr;
  auto memory = SharedMemory::map(std::move(ends.memory));
  if (!memory) {
    send_message(ends.channel.get(),
                 EngineAnswer{.error = memory.error().message, .cause = std::to_underlying(Cause::failed)});
    return nullptr;
  }
  auto attachment = std::make_shared<Attachment>(std::move(ends.channel), *std::move(memory));
  if (const auto ready = take_setup(*attachment, *call->setup, offer); !ready) {
    attachment->complain(ready.error().cause, ready.error().message);
    return nullptr;
  }
  return attachment->answer({.report = {.arithmetic = attachment->arithmetic}}) ? attachment : nullptr;
}

bool Attachment::answer(const EngineAnswer& message) {
  if (!send_message(channel.get(), message)) channel = Descriptor();
  return static_cast<bool>(channel);
}

std::optional<EngineCall> Attachment::next_call() {
  auto call = receive_message<EngineCall>(channel.get());
  if (!call) channel = Descriptor();
  return call;
}

void Attachment::complain(Cause cause, const std::string& why) {
  answer({.error = why, .cause = static_cast<std::uint32_t>(cause)});
  channel = Descriptor();
}

}  // namespace potluck
