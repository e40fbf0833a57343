#include "client/link.h"
#include "fixtures.h"
#include "net/address.h"
#include "net/byte_range.h"

namespace potluck::net_test {
namespace {

TEST(ByteRange, FollowsTheStandardAndIgnoresWhatItCannotServe) {
  EXPECT_EQ(choose_range("bytes=3-", 10), (ByteRange{206, 3, 10}));
  EXPECT_EQ(choose_range("bytes=3-4", 10), (ByteRange{206, 3, 5}));
  EXPECT_EQ(choose_range("bytes=3-18446744073709551615", 10), (ByteRange{206, 3, 10}));
  EXPECT_EQ(choose_range("bytes=-4", 10), (ByteRange{206, 6, 10}));
  EXPECT_EQ(choose_range("bytes=10-", 10).status, 416);
  for (const char* header : {"", "bytes=4-3", "bytes=0-1,4-5", "bytes=0-1,4-", "lines=1-", "bytes=-", "bytes=x-"}) {
    EXPECT_EQ(choose_range(header, 10), (ByteRange{200, 0, 10})) << header;
  }
}

TEST(Address, ReadsBothFamiliesAndRefusesTheRest) {
  EXPECT_EQ(must(Address::parse("[::1]:80")).text(), "[::1]:80");
  EXPECT_EQ(must(Address::parse(":0")).text(), "0.0.0.0:0");
  for (const char* text : {"8470", "host:", "host:65536", "host:-1", "http://host:80"}) {
    EXPECT_THAT(error_of(Address::parse(text)), HasSubstr("is not HOST:PORT"));
  }
}

TEST(Link, IsReadAsPeoplePasteIt) {
  const auto bare = "example.org:8470/hub/c/" + std::string(64, 'a');
  for (const auto& pasted :
       {bare, " <http://" + bare + ">\n", "http://" + bare + "/.", "http://" + bare + "?from=chat#top"}) {
    EXPECT_EQ(must(Link::parse(pasted)).url, "http://" + bare);
  }
  EXPECT_THAT(error_of(Link::parse(bare.substr(0, 50))), HasSubstr("Copy the whole"));
  EXPECT_THAT(error_of(Link::parse("ftp://" + bare)), HasSubstr("not a campaign's link"));
  EXPECT_THAT(error_of(Link::parse(bare, "gopher://proxy")), HasSubstr("--proxy"));
}

}  // namespace
}  // namespace potluck::net_test
