#include "cli/commitment.h"

#include "base/log.h"
#include "base/text.h"
#include "base/wording.h"
#include "cli/consent.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "client/moved_hub.h"
#include "client/peer_links.h"
#include "client/volunteer_shell.h"
#include "spec/amendment.h"
#include "unit/outside_engine.h"

namespace potluck {
namespace {

bool is_much_dearer(const Cost& cost, const Cost& agreed) {
  constexpr auto parts = std::array{&Cost::contribution, &Cost::step, &Cost::volunteer_disk, &Cost::volunteer_memory};
  return std::ranges::any_of(parts, [&](auto part) { return cost.*part > 2 * (agreed.*part); });
}

// Two questions at once would get each other's answers.
std::mutex& question_mutex() {
  static std::mutex mutex;
  return mutex;
}

}  // namespace

bool JoinChoices::takes_published(const Campaign& campaign) const {
  const auto& base = campaign.manifest.base;
  return !hub_only && base && !base->files.empty() && campaign.graph.size(TensorKind::frozen) > 0;
}

Result<> Commitment::check_choices(const Manifest& manifest) const {
  const auto& data = manifest.data;
  if (data.is_own() && !choices_.outside) return fail(Cause::input, "{}", only_its_script);
  const bool wanted = data.is_local() && !data.is_own();
  if (wanted == choices_.data.train.empty()) {
    return fail(Cause::input, "{}",
                wanted ? "this campaign trains on each member's own files. Name yours with --data."
                       : "this campaign takes no files from its volunteers. Leave out --data.");
  }
  if (wanted && choices_.settings.devices.size() > 1) {
    return fail(Cause::input, "a member does one unit a round, on one device. Name one with --device.");
  }
  return {};
}

bool Commitment::offer_peer_links(const Link& link, const std::stop_token& stop) const {
  if (!choices_.settings.peer_links || link.sealed) return false;
  const auto checked = PeerLinks::check(link, stop);
  if (checked) {
    print_row("peer links",
              "they show your address to the other volunteers, and use your upload to pass the model on; "
              "--peer-links off keeps to the hub");
  } else if (checked.error().cause != Cause::missing) {
    print_row("peer links", "none, as " + checked.error().message);
  }
  return checked.has_value();
}

Result<std::optional<LocalData>> Commitment::prepare_data(const Terms* known, const Campaign& campaign,
                                                          const Link& link, const std::stop_token& stop) const {
  if (choices_.data.train.empty()) return std::nullopt;
  if (known != nullptr && known->local) return known->local->under(campaign);
  Remote remote(link, stop);
  auto local = LocalData::prepare(campaign, remote, choices_.data, choices_.home, preparing_options(stop));
  if (!local) return std::unexpected(local.error());
  const auto& manifest = local->campaign.manifest;
  print_row("your data", format_text("{} to train on and {} held out; they stay on this machine",
                                     say_count(manifest.data.train_tokens(), manifest.counted()),
                                     say_count(manifest.data.holdout_tokens())));
  return *std::move(local);
}

Result<> Commitment::renew(const std::shared_ptr<const Terms>& known, bool patient, const std::stop_token& stop) {
  const std::scoped_lock lock(mutex_);
  if (terms() != known || is_over()) return {};
  auto link = known ? known->link : link_;
  if (!known) follow_moves(link, stop);
  auto campaign = TRY(patient ? await_campaign(link, stop) : Remote(link, stop).campaign());
  if (known && known->campaign.revision.number == campaign.revision.number) return {};
  if (known) log_info("the campaign's owner has changed " + say_changes(known->campaign.manifest, campaign.manifest));
  link.sealed = campaign.manifest.trust.is_private();
  link.owner = campaign.manifest.owner;
  TRY(check_choices(campaign.manifest));
  const auto cost = cost_of(campaign);
  const bool asks = !agreed_ || is_much_dearer(cost, *agreed_);
  const std::scoped_lock one_question(question_mutex());
  if (asks) describe_offer(campaign, link, choices_.settings);
  if (asks && choices_.takes_published(campaign))
    print_row("base model", "may come from Hugging Face, checked by hash; --hub-only keeps to the hub");
  if (asks) peer_links_ = offer_peer_links(link, stop);
  auto local = TRY(prepare_data(known.get(), campaign, link, stop));
  const auto memory = TRY(choices_.settings.memory.plan(local ? local->campaign : campaign));
  if (asks && !choices_.yes && !TRY(ask_consent(stop))) {
    print_line("Not joined.");
    over_.request_stop();
    return {};
  }
  if (asks) agreed_ = cost;
  terms_ = std::make_shared<const Terms>(std::move(campaign), std::move(link), memory, std::move(local), peer_links_);
  return {};
}

Result<> Commitment::conclude(const std::function<Result<>()>& ending) {
  const std::scoped_lock lock(mutex_);
  if (!is_over()) TRY(ending());
  over_.request_stop();
  return {};
}

std::string Commitment::name() const {
  const auto known = terms();
  return printable(known ? known->campaign.manifest.name : link_.host);
}

void Commitment::thank(std::string_view opening) const {
  const auto known = terms();
  if (!known) return;
  print_line(format_text("{}{} You did {} ({}). Thank you!", choices_.links > 1 ? name() + ": " : "", opening,
                         say_count(earnings_.units, "unit"),
                         say_count(earnings_.tokens, known->campaign.manifest.counted())));
}

}  // namespace potluck
