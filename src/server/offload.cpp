#include "server/offload.h"

#include "base/log.h"

namespace potluck {
namespace {

constexpr Duration bucket_retry_time = std::chrono::seconds(5);
constexpr Duration ready_time{50};
// An address lasts an hour, and an upload that began in time may go on.
constexpr Duration incoming_time = std::chrono::hours(3);
constexpr std::size_t most_awaited = 2 * limits::units_per_round;
// The steps just before a checkpoint are still being fetched.
constexpr std::uint64_t fresh_rounds = 2;

BucketAccess within(BucketAccess access, const CampaignId& campaign) {
  access.prefix += campaign.hex() + "/";
  return access;
}

std::string key_of(const BlobHash& hash) { return "blobs/" + hash.hex(); }

// A key that is leased the same slot again and again still has only one.
std::string name_for(const Submission& submission) {
  return format_text("{}-{}", submission.volunteer().hex(), submission.unit().slot);
}

}  // namespace

FolderBlobs::Recall recall_from(const BucketAccess& access, const CampaignId& campaign, fs::path scratch) {
  return [bucket = std::make_shared<Bucket>(within(access, campaign), std::stop_token()),
          mutex = std::make_shared<std::mutex>(), scratch = std::move(scratch)](const BlobHash& hash) -> Result<Bulk> {
    const std::scoped_lock lock(*mutex);
    auto bulk = TRY(bucket->get(key_of(hash), 5 * limits::GiB, scratch));
    if (hash_of(bulk.bytes()) == hash) return bulk;
    return fail(Cause::damaged, "the bucket's copy of blob {} does not match its hash", hash.brief());
  };
}

Offload::Offload(const CampaignFolder& folder, const BucketAccess& access)
    : folder_(folder), access_(within(access, folder.campaign.id)), upkeep_(access_, stop_.get_token()) {
  for (std::size_t i = 0; i < lanes; ++i) {
    prompt_.emplace_back(access_, stop_.get_token());
    patient_.emplace_back(access_, stop_.get_token());
  }
}

Result<> Offload::note(Result<> outcome) {
  if (stop_.stop_requested()) return outcome;
  const std::scoped_lock lock(mutex_);
  if (outcome && failed_at_) log_info("the bucket works again");
  if (!outcome && !failed_at_) log_warning(outcome.error().message + ". The hub carries the traffic itself meanwhile.");
  failed_at_ = outcome ? std::nullopt : std::optional(clock_now());
  return outcome;
}

bool Offload::is_working() const {
  const std::scoped_lock lock(mutex_);
  return ready_ && (!failed_at_ || clock_now() - *failed_at_ > 2 * bucket_retry_time);
}

// What the bucket refuses stays on the disk, and is tried again at the next start.
void Offload::post(Lane& lane, Task task) {
  lane.thread.post([this, &lane, task = std::move(task)] {
    const auto stop = stop_.get_token();
    while (&lane != &upkeep_ && !ready_ && !stop.stop_requested()) sleep_for(ready_time, stop);
    while (!stop.stop_requested()) {
      const auto outcome = note(task(lane.bucket));
      if (outcome || (ready_ && outcome.error().cause != Cause::unreachable)) return;
      sleep_for(bucket_retry_time, stop);
    }
  });
}

void Offload::start() { post(upkeep_, std::bind_front(&Offload::reconcile, this)); }

Result<> Offload::reconcile(Bucket& bucket) {
  const auto there = TRY(bucket.list("blobs/"));
  auto ledger = TRY(LedgerDb::open(folder_.ledger_path(), Database::Mode::read));
  std::set lacking(std::from_range, TRY(ledger.lasting_blobs()));
  std::set<BlobHash> stored;
  for (const auto& name : there) {
    const auto hash = BlobHash::parse(name);
    if (hash && lacking.erase(*hash) > 0) {
      stored.insert(*hash);
    } else if (hash) {
      TRY(bucket.remove(key_of(*hash)));
    }
  }
  TRY(sweep_incoming(bucket));
  for (const auto& hash : lacking) note_put(hash);
  const std::scoped_lock lock(mutex_);
  stored_ = std::move(stored);
  ready_ = true;
  return {};
}

Result<> Offload::sweep_incoming(Bucket& bucket) {
  auto names = TRY(bucket.list("incoming/"));
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(incoming_, [now = clock_now()](const auto& each) { return now - each.second > incoming_time; });
    std::erase_if(awaited_, [this](const auto& name) { return !incoming_.contains(name); });
    std::erase_if(collected_, [this](const auto& each) { return !incoming_.contains(each.second); });
    std::erase_if(names, [this](const auto& name) { return incoming_.contains(name); });
  }
  for (const auto& name : names) TRY(bucket.remove("incoming/" + name));
  return {};
}

bool Offload::has(const BlobHash& hash) const {
  const std::scoped_lock lock(mutex_);
  return stored_.contains(hash);
}

Result<> Offload::store(Bucket& bucket, const BlobHash& hash) {
  const std::scoped_lock storing(storing_.at(hash.bytes.front() % lanes));
  const auto bytes = Bulk::of_file(folder_.blobs().path_of(hash));
  if (has(hash) || !bytes) return {};  // the second is pruned already
  std::unique_lock lock(mutex_);
  const auto collected = collected_.extract(hash);
  lock.unlock();
  const bool copied = collected && bucket.copy("incoming/" + collected.mapped(), key_of(hash));
  if (!copied) TRY(bucket.put(key_of(hash), bytes->bytes()));
  if (collected) std::ignore = bucket.remove("incoming/" + collected.mapped());
  lock.lock();
  if (collected) incoming_.erase(collected.mapped());
  stored_.insert(hash);
  return {};
}

void Offload::note_put(const BlobHash& hash) {
  post(patient_.at(hash.bytes.front() % lanes), [this, hash](Bucket& bucket) { return store(bucket, hash); });
}

void Offload::note_removed(const BlobHash& hash) {
  const auto forget = [this, hash] {
    const std::scoped_lock lock(mutex_);
    stored_.erase(hash);
  };
  forget();
  post(patient_.at(hash.bytes.front() % lanes), [this, hash, forget](Bucket& bucket) -> Result<> {
    const std::scoped_lock storing(storing_.at(hash.bytes.front() % lanes));
    // One that has been put again may by now be nowhere else.
    if (has(hash)) {
      auto ledger = TRY(LedgerDb::open(folder_.ledger_path(), Database::Mode::read));
      if (TRY(ledger.find_blob(hash))) return {};
    }
    forget();
    return bucket.remove(key_of(hash));
  });
}

void Offload::tidy(RoundIndex checkpoint) {
  post(upkeep_,
       [this, before = checkpoint.value - std::min(checkpoint.value, fresh_rounds)](Bucket& bucket) -> Result<> {
         auto ledger = TRY(LedgerDb::open(folder_.ledger_path(), Database::Mode::read));
         for (const auto old = TRY(ledger.blobs_before({before})); const auto& hash : old) {
           if (has(hash)) remove_quietly(folder_.blobs().path_of(hash));
         }
         return sweep_incoming(bucket);
       });
}

void Offload::locate(const BlobHash& hash, std::function<void(std::optional<std::string>)> done) {
  const auto address = [this, hash] {
    return has(hash) && is_working() ? std::optional(access_.presign({"GET", key_of(hash)})) : std::nullopt;
  };
  if (has(hash) || !is_working()) return done(address());
  auto& lane = prompt_.at(hash.bytes.front() % lanes);
  lane.thread.post([this, &lane, hash, address, done = std::move(done)] {
    if (is_working()) std::ignore = note(store(lane.bucket, hash));
    done(address());
  });
}

void Offload::bring(const BlobHash& hash, std::function<void(Result<fs::path>)> done) {
  prompt_.at(hash.bytes.front() % lanes).thread.post([this, hash, done = std::move(done)] {
    done(folder_.blobs().bring(hash));
  });
}

std::optional<std::string> Offload::address_for(const Submission& submission) {
  if (!is_working()) return std::nullopt;
  const auto name = name_for(submission);
  const std::scoped_lock lock(mutex_);
  if (awaited_.size() >= most_awaited) return std::nullopt;
  awaited_.insert(name);
  incoming_[name] = clock_now();
  return access_.presign(
      {"PUT", "incoming/" + name, {{"content-length", std::to_string(submission.contribution.payload.bytes)}}});
}

// The volunteer can still write to its address, so what is checked and kept is a copy.
void Offload::collect(const Submission& submission, std::function<void(Result<Bulk>)> done) {
  const auto name = name_for(submission);
  const auto copy = unpredictable<BlobHash>().hex();
  {
    const std::scoped_lock lock(mutex_);
    if (awaited_.erase(name) == 0) return done(fail(Cause::missing, "it was given no address"));
    incoming_.erase(name);
    incoming_[copy] = clock_now();
  }
  const auto ref = submission.contribution.payload;
  auto& lane = prompt_.at(ref.hash.bytes.front() % lanes);
  lane.thread.post([this, &bucket = lane.bucket, name, copy, ref, done = std::move(done)] {
    auto payload = bucket.copy("incoming/" + name, "incoming/" + copy).and_then([&] {
      return bucket.get("incoming/" + copy, ref.bytes, folder_.scratch_path());
    });
    const bool sound = payload && hash_of(payload->bytes()) == ref.hash;
    {
      const std::scoped_lock lock(mutex_);
      if (sound) collected_[ref.hash] = copy;
      if (!sound) incoming_.erase(copy);
    }
    done(std::move(payload));
    std::ignore = bucket.remove("incoming/" + name);
    if (!sound) std::ignore = bucket.remove("incoming/" + copy);
  });
}

Result<BlobHash> OffloadedBlobs::put(ByteView bytes) {
  auto hash = FolderBlobs::put(bytes);
  if (hash && offload_ != nullptr && !local_) offload_->note_put(*hash);
  return hash;
}

void OffloadedBlobs::remove(const BlobHash& hash) {
  FolderBlobs::remove(hash);
  if (offload_ != nullptr) offload_->note_removed(hash);
}

}  // namespace potluck
