// The second stage: normalized text to words, which no token crosses.
#pragma once

#include "tokenizer/normalizer.h"

namespace potluck::tokenizing {

// Which pieces get a marker before them, if they lack one.
enum class Prepend { always, first, never };

// What a pre-tokenizer and a decoder of this type both have.
struct Metaspace {
  std::string marker;
  Prepend prepend = Prepend::always;

  static Result<Metaspace> read(const Node& node);
};

class PreTokenizer {
 public:
  using TakeWord = std::function<void(std::string_view)>;

  // Hands a step's pieces on to the next step.
  class Next {
   public:
    Next(const PreTokenizer& owner, std::size_t step, Matcher& matcher, const TakeWord& take)
        : owner_(owner), step_(step), matcher_(matcher), take_(take) {}

    void operator()(std::string_view piece, Place place) const;
    Matcher& matcher() const { return matcher_; }

   private:
    const PreTokenizer& owner_;
    std::size_t step_;
    Matcher& matcher_;
    const TakeWord& take_;
  };

  using Step = std::function<void(std::string_view, Place, const Next&)>;

  static Result<PreTokenizer> read(const Node& node);

  // No word is empty.
  void split(std::string_view valid_text, Place place, Matcher& matcher, const TakeWord& take) const {
    Next(*this, 0, matcher, take)(valid_text, place);
  }

  bool has_steps() const { return !steps_.empty(); }
  bool treats_start_apart() const { return treats_start_apart_; }

  // If so, the caller is to make the words' bytes visible, which it need not do for a word that it has met before.
  bool leaves_bytes() const { return leaves_bytes_; }

 private:
  Result<> add(const Node& node, std::string_view type);
  Result<> add_byte_level(const Node& node);
  Result<> add_metaspace(const Node& node);

  std::vector<Step> steps_;
  bool leaves_bytes_ = false;
  bool treats_start_apart_ = false;
};

}  // namespace potluck::tokenizing
