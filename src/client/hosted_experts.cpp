#include "client/hosted_experts.h"

#include "base/log.h"
#include "base/threads.h"
#include "protocol/routes.h"

namespace potluck {
namespace {

constexpr long still_held = 409;
constexpr Duration saving_time = std::chrono::minutes(30);
constexpr Duration look_time{500};
constexpr int looks_before_word = 10;

Result<SavedExpert> fetch_expert(Remote& remote, const std::stop_token& stop, const ExpertLayers& layers,
                                 std::uint32_t expert) {
  const auto route = format_text("{}{}", routes::experts, expert);
  const auto most = sizeof(float) * layers.size_of(expert) + 2 * SavedExpert::note_bytes;
  const auto deadline = clock_now() + saving_time;
  auto reply = TRY(remote.get_plain(route, most));
  for (int looks = 1; reply.status == still_held && clock_now() < deadline; ++looks) {
    if (looks == looks_before_word) log_info("waiting for hosts to save their experts");
    sleep_for(look_time, stop);
    reply = TRY(remote.get_plain(route, most));
  }
  if (reply.status != 200)
    return fail(Cause::unreachable, "asked for expert {}, the hub answers with HTTP status {}", expert, reply.status);
  auto saved = TRY(SavedExpert::parse(std::move(reply.body), remote.campaign_id(), layers, expert));
  if (saved.envelope.signer.bytes == TRY(remote.holders()).hub.bytes) return saved;
  return fail(Cause::damaged, "the weights of expert {} are not signed by this campaign's hub", expert);
}

}  // namespace

ExpertReader experts_at(Remote& remote, std::stop_token stop) {
  return std::bind_front(fetch_expert, std::ref(remote), std::move(stop));
}

}  // namespace potluck
