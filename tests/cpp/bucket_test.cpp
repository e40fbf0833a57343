#include "net/bucket.h"

#include "expect.h"
#include "volunteer/backoff.h"

namespace potluck::bucket_test {
namespace {

// The worked example in Amazon's "Authenticating Requests: Using Query Parameters", with its made-up keys.
TEST(Bucket, APresignedAddressHasTheSignatureThatAmazonDocuments) {
  const BucketAccess access{.origin = "https://examplebucket.s3.amazonaws.com",
                            .region = "us-east-1",
                            .key_id = "AKIAIOSFODNN7EXAMPLE",
                            .secret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
  EXPECT_THAT(access.presign({.method = "GET", .key = "test.txt", .seconds = 86'400}, 1'369'353'600),
              testing::EndsWith("&X-Amz-Signature=aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404"));
}

TEST(PublicHost, NoSpecialRangeOrLocalNameIsOne) {
  for (const char* host : {"127.0.0.1", "0.0.0.0", "10.1.2.3", "172.31.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1",
                           "224.0.0.1", "255.255.255.255", "::1", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "localhost",
                           "a.localhost.", "router", "nas.local", ""}) {
    EXPECT_FALSE(is_public_host(host)) << host;
  }
  for (const char* host : {"172.32.0.1", "100.128.0.1", "203.0.114.7", "2600::1", "cdn.example.org"})
    EXPECT_TRUE(is_public_host(host)) << host;
}

TEST(Backoff, AWaitThatTheHubNamesIsKeptAndSpreadALittle) {
  int ready = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Backoff backoff(seed);
    backoff.defer(40, Time());
    EXPECT_FALSE(backoff.ready(Time(Duration(39'999))));
    EXPECT_TRUE(backoff.ready(Time(Duration(50'000))));
    ready += backoff.ready(Time(Duration(45'000))) ? 1 : 0;
  }
  EXPECT_NEAR(ready, 50, 20);
}

}  // namespace
}  // namespace potluck::bucket_test
