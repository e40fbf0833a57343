#include "mixture/hub_experts.h"

#include "base/log.h"
#include "base/random.h"
#include "base/wording.h"
#include "weights/flat.h"

namespace potluck {
namespace {

// Or one host could count so far that no later one's steps were ever more.
constexpr std::uint64_t most_unsaved_steps = 1ULL << 32;

// Experts follow the campaign's schedule a round at a time.
double rate_after(const Manifest& manifest, const Entry& head) {
  constexpr std::uint64_t steps = 1'000'000;
  const auto& goal = manifest.goal;
  const auto rounds = goal.tokens ? static_cast<double>(head.tokens) / static_cast<double>(manifest.tokens_per_round())
                                  : static_cast<double>(head.round.value);
  const auto done = std::min((rounds + 0.5) / static_cast<double>(goal.rounds), 1.0);
  return learning_rate_at(manifest.training.optimizer, done * (steps - 1), steps);
}

Duration lease_of(const Campaign& campaign) { return std::chrono::seconds(campaign.manifest.policy.lease_seconds); }

}  // namespace

HubExperts::HubExperts(const Campaign& campaign, const SecretKey& key, const Scope& scope, fs::path folder,
                       fs::path scratch, Time opens)
    : campaign_(campaign),
      key_(key),
      scope_(scope),
      folder_(std::move(folder)),
      scratch_(std::move(scratch)),
      layers_(campaign.graph),
      charges_(layers_, lease_of(campaign), opens),
      steps_(layers_.count()) {}

Result<std::shared_ptr<HubExperts>> HubExperts::open(const Campaign& campaign, const SecretKey& key, const Chain& chain,
                                                     const fs::path& folder, const fs::path& scratch) {
  const bool first_time = !path_exists(folder) && chain.round() == RoundIndex();
  TRY(make_folder(folder));
  TRY(make_folder(scratch));
  std::shared_ptr<HubExperts> self(new HubExperts(campaign, key, chain.scope(), folder, scratch, Time::max()));
  std::uint64_t lacking = 0;
  for (std::uint32_t expert = 0; expert < self->layers_.count(); ++expert) {
    if (TRY(self->take_up(expert))) continue;
    ++lacking;
    if (!chain.ended()) TRY(self->draw(expert));
  }
  if (lacking > 0 && !first_time) {
    log_warning(format_text("{} lacks {}. {}", folder.string(), say_count(lacking, "expert"),
                            chain.ended() ? "Restore it from a backup, or the model cannot be exported."
                                          : "Those that no host still has start anew."));
  }
  const auto opens = first_time ? clock_now() : clock_now() + lease_of(campaign);
  self->charges_ = Charges(self->layers_, lease_of(campaign), opens);
  return self;
}

Result<bool> HubExperts::take_up(std::uint32_t expert) {
  const auto path = folder_ / std::to_string(expert);
  if (!path_exists(path)) return false;
  const auto saved = SavedExpert::open(folder_, campaign_.id, layers_, expert);
  if (!saved) {
    return fail(saved.error().cause, "{}: {}. Restore it from a backup, or delete it: the expert then starts anew.",
                path.string(), saved.error().message);
  }
  steps_[expert] = saved->note.steps;
  // The owner may have replaced the hub's key.
  if (saved->envelope.signer.bytes != key_.public_key<HubKey>().bytes)
    TRY(save(expert, saved->note.steps, saved->values));
  return true;
}

Result<> HubExperts::draw(std::uint32_t expert) {
  const auto& graph = *layers_.of(expert).expert;
  const auto weights = TRY(Bulk::zeros(sizeof(float) * graph.size(), scratch_));
  const auto seed = Random(campaign_.manifest.training.seed, Stream::initial_weights, UINT32_MAX).at(expert);
  draw_initial_weights(graph, seed, weights.values());
  return save(expert, 0, weights.bytes());
}

Result<> HubExperts::save(std::uint32_t expert, std::uint64_t steps, ByteView values) {
  const ExpertNote note{.expert = expert, .steps = steps, .hash = hash_of(values)};
  const auto envelope = Signed::make(key_, Purpose::expert, scope_, print_note(note)).encode();
  TRY(write_file_parts(folder_ / std::to_string(expert), std::array{ByteView(envelope), values}));
  steps_[expert] = steps;
  return {};
}

Result<Bytes> HubExperts::handle_charge(const VolunteerKey& host, ByteView body, const Entry& head, bool over) {
  ByteReader reader(body);
  auto wish = TRY(read_note<ChargeWish>(reader));
  if (over) wish.capacity = 0;
  const std::scoped_lock lock(charges_mutex_);
  Charge charge{
      .experts = charges_.ask(host, wish, clock_now()), .rate = rate_after(campaign_.manifest, head), .over = over};
  for (const auto expert : charge.experts) charge.saved.push_back(steps_[expert]);
  return copy_of(bytes_of(print_note(charge)));
}

Result<Bytes> HubExperts::handle_keep(const VolunteerKey& host, ByteView body) {
  ByteReader reader(body);
  const auto note = TRY(read_note<ExpertNote>(reader));
  const auto piece = reader.rest();
  const std::scoped_lock lock(files_mutex_);
  if (note.expert >= layers_.count()) return fail(Cause::damaged, "the model has no such expert");
  std::unique_lock charges(charges_mutex_);
  const auto holder = charges_.host_of(note.expert);
  charges.unlock();
  // As after a restart. The host's next wish claims it.
  if (!holder) return fail(Cause::unreachable, "the hub has yet to hear who holds that expert");
  if (holder != host) return fail(Cause::missing, "that expert is not this host's");
  if (note.steps > steps_[note.expert] + most_unsaved_steps) return fail(Cause::damaged, "that is too many steps");
  if (note.steps < steps_[note.expert]) return fail(Cause::missing, "the hub has later weights of that expert");
  const auto offset = note.offset.value_or(0);
  if (offset == 0) uploads_.erase(note.expert);
  auto& upload = uploads_.try_emplace(note.expert, note, scratch_).first->second;
  const auto size = sizeof(float) * layers_.size_of(note.expert);
  if (upload.note.hash != note.hash || offset != upload.bytes.size() || piece.size() > size - offset ||
      piece.size() % sizeof(float) != 0 || !all_finite(piece))
    return fail(Cause::damaged, "that piece is out of place, or is not finite");
  TRY(upload.bytes.write(offset, piece));
  if (upload.bytes.size() < size) return Bytes();
  const auto whole = upload.bytes.take();
  uploads_.erase(note.expert);
  if (hash_of(TRY(auto(whole)).bytes()) != note.hash) return fail(Cause::damaged, "those weights fail their hash");
  const auto saved = save(note.expert, note.steps, whole->bytes());
  if (saved) return Bytes();
  log_warning(saved.error().message);
  return fail(Cause::unreachable, "the hub cannot write to its disk");
}

bool HubExperts::any_held() {
  const std::scoped_lock lock(charges_mutex_);
  return charges_.any_held(clock_now());
}

Result<OpenFile> HubExperts::file_of(std::uint64_t expert) const { return open_file(folder_ / std::to_string(expert)); }

}  // namespace potluck
