#include "fixtures.h"
#include "store/blob_store.h"
#include "tree/judge.h"

namespace potluck::tree_test {
namespace {

// Words drawn from these.
std::string text_of_kind(std::initializer_list<std::string_view> words, std::size_t bytes, std::uint64_t seed) {
  Random random(seed, Stream::faults);
  std::string text;
  while (text.size() < bytes) text += std::string(std::data(words)[random.below(words.size())]) + " ";
  return text;
}

const std::initializer_list<std::string_view> food{"apple", "bread", "cheese", "plum", "rye", "brie", "eat", "taste"};
const std::initializer_list<std::string_view> fruit{"apple", "plum", "eat", "taste"};
const std::initializer_list<std::string_view> sums{"1+1", "=2", "70*3", "-45", "(8/9)"};
const std::initializer_list<std::string_view> all{"apple", "bread",   "cheese", "plum", "rye",    "brie",  "eat",
                                                  "taste", "1+1",     "=2",     "70*3", "-45",    "(8/9)", "which",
                                                  "would", "quickly", "jump",   "over", "vexing", "dogs"};

// An expert here is its loss, in one byte, and the base's is 100.
class Garden : public testing::Test {
 protected:
  Garden() { EXPECT_THAT(offer(OfferKind::plant, "", 0, all), HasSubstr("planted")); }

  std::string offer(OfferKind kind, const std::string& niche, std::uint8_t loss,
                    std::initializer_list<std::string_view> words = {}) {
    TreeOffer made{.kind = kind, .niche = niche, .sitting = hash_of(std::array{loss}), .expert = {loss}};
    if (words.size() > 0) {
      made.counts.resize(key_bytes);
      for (const auto run : runs_in(text_of_kind(words, 20'000, 1))) ++made.counts[run];
      made.held_out = text_of_kind(words, 8000, 2);
    }
    const auto ruling = judge_offer(grove, must(TreeOffer::parse(made.encode())), {{loss}});
    if (!ruling) return ruling.error().message;
    for (const auto& blob : ruling->job.blobs) must(blobs.put(blob.bytes()));
    must(blobs.put(bytes_of(made.held_out)));
    grove.root = ruling->job.root;
    grove.swaps.push_back(ruling->job.details);
    return ruling->message;
  }

  std::string route(std::string_view text) {
    return say_route(must(NicheTree(blobs, must(grove.root)).route(runs_in(text))));
  }

  MemoryBlobs blobs;
  Grove grove{
      blobs, blobs, {}, {}, [](ByteView expert, std::string_view) { return expert.empty() ? 100.0 : expert[0]; }};
};

TEST_F(Garden, ATextGoesDownOnlyWhileAChildIsClearlyItsKind) {
  EXPECT_THAT(offer(OfferKind::add, "food/fruit", 50, fruit), HasSubstr("Add that first"));
  EXPECT_THAT(offer(OfferKind::add, "Food", 90, food), HasSubstr("new niche `food`"));
  EXPECT_THAT(offer(OfferKind::add, "food/fruit", 90, fruit), HasSubstr("its parent's expert is 90"));
  EXPECT_THAT(offer(OfferKind::add, "food/fruit", 50, fruit), HasSubstr("new niche"));
  EXPECT_EQ(route(text_of_kind(fruit, 200, 7)), "base > food > fruit");
  EXPECT_EQ(route(text_of_kind(food, 200, 7)), "base > food");
  EXPECT_EQ(route(text_of_kind(all, 200, 7)), "base");
  EXPECT_EQ(route(text_of_kind({"ZZZ#", "apple"}, 200, 7)), "base") << "it is like nothing that the tree knows";
  for (const auto* brief : {"", "a", "eat"}) EXPECT_EQ(route(brief), "base");
}

TEST_F(Garden, OnlyABetterExpertTakesANicheAndUndoingRestoresEachTreeToTheBit) {
  std::vector roots{grove.root};
  EXPECT_THAT(offer(OfferKind::add, "sums", 100, sums), HasSubstr("not better"));
  EXPECT_THAT(offer(OfferKind::add, "sums", 80), HasSubstr("needs its text"));
  for (const auto loss : Bytes{80, 70, 60}) {
    EXPECT_THAT(offer(OfferKind::add, "sums", loss, sums), HasSubstr("It is"));
    roots.push_back(grove.root);
  }
  EXPECT_THAT(offer(OfferKind::add, "sums", 61), HasSubstr("not better"));
  EXPECT_THAT(offer(OfferKind::undo, "sums", 70), HasSubstr("another swap meanwhile"));
  for (const auto loss : Bytes{60, 70, 80}) {
    offer(OfferKind::undo, "sums", loss);
    roots.pop_back();
    EXPECT_EQ(grove.root, roots.back());
  }
  EXPECT_EQ(grove.swaps.back().undoes, 2);
  EXPECT_THAT(offer(OfferKind::add, "sums", 60, sums), HasSubstr("has been undone"));
  EXPECT_THAT(offer(OfferKind::plant, "", 0, all), HasSubstr("a tree already"));
}

TEST_F(Garden, ANewNameCannotTakeASiblingsTextOrStandWhereItsOwnDoesNotGo) {
  offer(OfferKind::add, "food", 90, food);
  offer(OfferKind::add, "food/fruit", 50, fruit);
  EXPECT_THAT(offer(OfferKind::add, "food/sums", 10, sums), HasSubstr("only 0% of its held-out text"));
  EXPECT_THAT(offer(OfferKind::add, "fruit", 10, fruit), HasSubstr("of the text of `food/fruit`"));
  EXPECT_THAT(offer(OfferKind::undo, "food", 90), HasSubstr("Undo those first"));
  for (const auto* name : {"a//b", "/a", "a b", "<b>", "a/b/c/d/e/f/g/h/i"})
    EXPECT_THAT(offer(OfferKind::add, name, 1, sums), HasSubstr("is not a niche"));
}

TEST_F(Garden, GarbledOffersAndBranchesAreRefusedOrReadWithinTheirBytes) {
  offer(OfferKind::add, "food", 90, food);
  const auto branch = must(blobs.get(must(grove.root), Branch::most_bytes));
  const auto offered =
      TreeOffer{.counts = std::vector<std::uint64_t>(key_bytes), .held_out = "text", .expert = {1}}.encode();
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    Random random(seed, Stream::faults);
    auto bytes = seed % 2 == 0 ? branch : offered;
    bytes[random.below(300)] = static_cast<std::uint8_t>(random.next());
    const bool cut = seed % 3 == 0;
    if (cut) bytes.resize(random.below(bytes.size() - 5));
    const auto loaded = Branch::load(blobs, must(blobs.put(bytes)));
    const auto parsed = TreeOffer::parse(bytes);
    EXPECT_FALSE(cut && (loaded || (parsed && !parsed->counts.empty()))) << seed;
  }
}

}  // namespace
}  // namespace potluck::tree_test
