#include <algorithm>

#include "base/process.h"
#include "base/threads.h"
#include "image/decode.h"
#include "image/limits.h"
#include "image/packs.h"

namespace potluck {
namespace {

using VisitImage = std::function<Result<>(const FittedImage&)>;

// Single images wait here, to be decoded together.
class DecodeQueue {
 public:
  DecodeQueue(const Square& square, const Watch& watch, const VisitImage& visit)
      : square_(square), stop_(watch.stop), visit_(visit) {}

  Result<> add(const ImageSource& source) {
    waiting_.push_back(&source);
    return waiting_.size() < 8 * std::size_t{cores_} ? Result<>() : flush();
  }

  Result<> flush() {
    if (waiting_.empty()) return {};
    std::uint64_t largest = 1;
    for (const auto* source : waiting_) largest = std::max(largest, source->shape.pixels());
    const auto threads = std::clamp<std::uint64_t>(limits::pixels_decoded_at_once / largest, 1, cores_);
    std::vector<Result<Bytes>> fitted(waiting_.size());
    parallel_for(waiting_.size(), static_cast<unsigned>(threads),
                 [&](std::size_t i) { fitted[i] = fit(*waiting_[i]); });
    for (std::size_t i = 0; i < fitted.size(); ++i) {
      const auto pixels = TRY(std::move(fitted[i]));
      TRY(visit_({*waiting_[i], 0, 0, pixels}));
    }
    waiting_.clear();
    return {};
  }

 private:
  Result<Bytes> fit(const ImageSource& source) const {
    TRY(Watch{stop_}.reached(0, 1));
    return fit_to_square(TRY(decode_image(source.path, Decode::pixels)), square_);
  }

  Square square_;
  std::stop_token stop_;
  const VisitImage& visit_;
  unsigned cores_ = std::clamp(usable_cores(), 1U, 16U);
  std::vector<const ImageSource*> waiting_;
};

}  // namespace

std::uint64_t count_images(std::span<const ImageSource> sources) {
  std::uint64_t total = 0;
  for (const auto& source : sources) total += source.count;
  return total;
}

Result<> each_image(std::span<const ImageSource> sources, const Square& square, std::uint64_t stride,
                    const Watch& watch, const VisitImage& visit) {
  const auto total = count_images(sources);
  DecodeQueue queue(square, watch, visit);
  std::uint64_t passed = 0;
  for (const auto& source : sources) {
    const auto visit_packed = [&](std::uint64_t index, std::uint8_t number, const Picture& picture) -> Result<> {
      if (index % 64 == 0) TRY(watch.reached(passed + index, total));
      if ((passed + index) % stride != 0) return {};
      return visit({source, index, number, fit_to_square(picture, square)});
    };
    if (source.form != ImageForm::single) {
      TRY(queue.flush());
      TRY((source.form == ImageForm::idx ? each_in_idx : each_in_cifar)(source, visit_packed));
    } else if (passed % stride == 0) {
      TRY(watch.reached(passed, total));
      TRY(queue.add(source));
    }
    passed += source.count;
  }
  TRY(queue.flush());
  return watch.reached(total, total);
}

}  // namespace potluck
