// Random views of an image. A unit's result depends on every bit of them, so they use only + - * / and sqrt, which
// every machine rounds alike.
#pragma once

#include "base/random.h"
#include "image/picture.h"

namespace potluck {

struct Distortions {
  bool shift = false;
  bool flip = false;
  bool crop = false;
  bool color = false;
  bool strong = false;  // for learning without labels, where two views must share little but their subject
};

// `pixels` and `view` are both (channels, side, side). The view's values run from 0 to 255.
void draw_view(ByteView pixels, const Square& square, const Distortions& distortions, Random& random,
               std::span<float> view);

}  // namespace potluck
