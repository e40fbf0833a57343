#include "server/site/streams.h"

#include "base/json.h"
#include "server/site/views.h"

namespace potluck {
namespace {

// Far fewer than the server's connections, so that watchers cannot crowd out volunteers.
constexpr std::size_t most_watchers = 2000;
constexpr std::size_t most_from_an_address = 50;
constexpr Duration push_time{500};

std::string message_for(const Tenant& tenant) {
  return format_text("event: live\ndata: {}\n\n", print_json(live_view(tenant)));
}

}  // namespace

HttpResponse Streams::add(const Call& call) {
  const auto& address = call.visitor.address;
  const auto open = by_address_.find(address);
  if (watchers_.size() >= most_watchers || (open != by_address_.end() && open->second >= most_from_an_address))
    return too_many();
  ++by_address_[address];
  const auto message = message_for(*call.tenant);
  watchers_[call.exchange] = {call.tenant->campaign().id, call.visitor, hash_of(bytes_of(message))};
  auto response = HttpResponse::typed("text/event-stream", message);
  response.stream = true;
  response.headers["X-Accel-Buffering"] = "no";  // or nginx would hold the events back
  return response;
}

void Streams::remove(Exchange exchange) {
  const auto watcher = watchers_.extract(exchange);
  if (!watcher) return;
  const auto& address = watcher.mapped().visitor.address;
  if (--by_address_[address] == 0) by_address_.erase(address);
}

void Streams::advance(Time now) {
  if (now < due_) return;
  due_ = now + push_time;
  std::map<CampaignId, std::pair<std::string, BlobHash>> messages;
  for (auto& [exchange, watcher] : watchers_) {
    if (host_.is_opening(watcher.campaign)) continue;
    const auto* tenant = host_.find(watcher.campaign);
    if (tenant == nullptr || !watcher.visitor.may_see(*tenant)) {
      host_.server().push(exchange, "");
      continue;
    }
    auto& [message, hash] = messages[watcher.campaign];
    if (message.empty()) {
      message = message_for(*tenant);
      hash = hash_of(bytes_of(message));
    }
    auto& budget = tenant->hub().budget();
    if (!budget.has_spare() || std::exchange(watcher.told, hash) == hash) continue;
    budget.charge(message.size());
    host_.server().push(exchange, message);
  }
}

}  // namespace potluck
