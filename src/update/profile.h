// What screening needs to know of a contribution, in a few kilobytes.
#pragma once

#include <span>

#include "base/random.h"
#include "weights/flat.h"

namespace potluck {

struct Profile {
  static constexpr std::size_t sketch_values = 4096;

  std::vector<double> norms;  // for each tensor that is not frozen, in the graph's order
  std::vector<float> sketch;  // of length 1, or zeros. Two sketches' product is their values' cosine, to about 0.02.
};

// Where the tensors that a profile lists lie among the values.
class ProfiledTensors {
 public:
  explicit ProfiledTensors(const Graph& graph);

  std::size_t size() const { return places_.size(); }
  // With each tensor's number, and the place and length of what the slice holds of it.
  void each_in(const Slice& slice, const std::function<void(std::size_t, std::size_t, std::size_t)>& visit) const;

 private:
  struct Place {
    std::size_t begin = 0;
    std::size_t end = 0;
    std::size_t number = 0;
  };

  std::vector<Place> places_;  // in order
};

// What some consecutive slices add to a profile.
struct ProfilePart {
  std::vector<double> squares;  // for each tensor in each slice, so that the norms do not depend on who took which
  std::vector<float> sums;      // of the sketch
};

// Takes the slices of the trained tensors and the statistics, in order. It gives the same bits on any machine.
class Profiler {
 public:
  explicit Profiler(const Graph& graph) : tensors_(graph), squares_(tensors_.size()) {}

  void add(const Slice& slice, std::span<const float> values);
  Profile finish() const;

  // Where several machines share the slices, each skips those before its own, and one joins their parts in order.
  void skip(const Slice& slice);
  ProfilePart part() const;
  bool join(std::span<const Slice> slices, const ProfilePart& part);  // false if it does not fit them

 private:
  ProfiledTensors tensors_;
  std::vector<double> squares_;
  std::vector<double> pieces_;  // as in a part
  std::vector<float> sums_ = std::vector<float>(2 * Profile::sketch_values);
  Random random_{1, Stream::subsets};
};

// For each tensor, what shortens it to at most `multiple` times its norm in `usual`.
std::vector<float> clip_factors(const Profile& profile, std::span<const double> usual, double multiple);

// The sizes of the tensors that a profile lists.
std::vector<std::uint64_t> profiled_sizes(const Graph& graph);

}  // namespace potluck
