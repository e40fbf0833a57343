// What an aggregator does for one order.
#pragma once

#include <future>
#include <thread>

#include "mesh/aggregator.h"

namespace potluck {

class Aggregator::Work {
 public:
  Work(Aggregator& aggregator, SumOrder order);

  const SumOrder& order() const { return order_; }
  bool involves(const VolunteerKey& key) const { return std::ranges::contains(order_.peers, key, &Peer::key); }
  // Calls that wait for it fail.
  void cancel() { fetcher_.request_stop(); }

  Result<Bytes> packed_sum(const SumCall& call, const std::stop_token& stop);
  Result<Bytes> mean(const SumCall& call, const std::stop_token& stop);

 private:
  struct Input {
    const SumOrder::Term* term;
    const SumOrder::Group* group;
    SliceStore::Held held;
  };
  using Means = std::map<std::uint32_t, std::shared_future<Result<Bytes>>>;

  void fetch(const std::stop_token& stop);
  std::size_t count_lanes() const;
  Result<> fetch_terms(const std::stop_token& stop);
  Result<Hops> hops_for(const SumCall& call) const;
  Result<> add_own(std::size_t slice, std::span<Fixed> sum, const std::stop_token& stop);
  Result<std::vector<Fixed>> sum(const Hops& hops, const SumCall& call, const std::stop_token& stop);
  Result<Bytes> make_mean(const Hops& hops, SumCall call, const std::stop_token& stop);

  Aggregator& aggregator_;
  SumOrder order_;
  std::uint32_t self_;
  Fixed weight_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Input> inputs_;
  std::vector<std::size_t> lacking_;  // for each slice, how many terms
  Result<> trouble_;
  Means means_;
  std::jthread fetcher_;
};

}  // namespace potluck
