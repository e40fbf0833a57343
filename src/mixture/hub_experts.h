// A campaign's hosted experts at its hub: who holds each, and the weights that were last saved of it.
#pragma once

#include <atomic>
#include <mutex>

#include "ledger/chain.h"
#include "mixture/charges.h"
#include "mixture/saved_expert.h"

namespace potluck {

// For any thread.
class HubExperts {
 public:
  // Unless the campaign has ended, it draws the first weights of any that the folder lacks. The campaign and the key
  // must outlive it.
  static Result<std::shared_ptr<HubExperts>> open(const Campaign& campaign, const SecretKey& key, const Chain& chain,
                                                  const fs::path& folder, const fs::path& scratch);

  // Both for the bodies of a host's requests. `head` is the ledger's.
  Result<Bytes> handle_charge(const VolunteerKey& host, ByteView body, const Entry& head, bool over);
  Result<Bytes> handle_keep(const VolunteerKey& host, ByteView body);

  bool any_held();
  Result<OpenFile> file_of(std::uint64_t expert) const;

 private:
  struct Upload {
    ExpertNote note;
    GrowingBulk bytes;

    Upload(const ExpertNote& first, const fs::path& scratch) : note(first), bytes(scratch) {}
  };

  HubExperts(const Campaign& campaign, const SecretKey& key, const Scope& scope, fs::path folder, fs::path scratch,
             Time opens);

  // Yields whether the folder has it.
  Result<bool> take_up(std::uint32_t expert);
  Result<> draw(std::uint32_t expert);
  Result<> save(std::uint32_t expert, std::uint64_t steps, ByteView values);

  const Campaign& campaign_;
  const SecretKey& key_;
  Scope scope_;
  fs::path folder_;
  fs::path scratch_;
  ExpertLayers layers_;
  std::mutex charges_mutex_;
  Charges charges_;
  std::mutex files_mutex_;  // no charge waits for the disk
  std::vector<std::atomic<std::uint64_t>> steps_;
  std::map<std::uint32_t, Upload> uploads_;
};

}  // namespace potluck
