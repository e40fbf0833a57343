#include "base/json.h"
#include "base/text.h"
#include "fixtures.h"
#include "protocol/messages.h"

namespace potluck::vectors_test {
namespace {

struct Vectors : testing::Test {
  Json all = Json::parse(must(read_text(own_program().parent_path() / "../docs/vectors.json", limits::MiB)));
};

TEST_F(Vectors, KeysEnvelopesAndLeasesAreAsPublished) {
  const SecretKey key(must(KeySeed::parse(all["key"]["seed"].get<std::string>())));
  const Scope scope{must(CampaignId::parse(all["campaign"].get<std::string>())), {all["term"]}};
  EXPECT_EQ(key.public_key<VolunteerKey>().hex(), all["key"]["public"].get<std::string>());
  EXPECT_EQ(to_hex(Signed::make(key, Purpose::request, scope, all["request"]["text"]).encode()),
            all["request"]["envelope"].get<std::string>());
  const auto lease = must(record_of<Lease>(all["lease"], "the lease"));
  EXPECT_TRUE(lease.holds(key.public_key<HubKey>(), scope, key.public_key<VolunteerKey>()));
  EXPECT_EQ(unit_for({.seed = all["recipe_seed"]}, lease.unit.base, lease.unit.round, lease.unit.slot), lease.unit);
}

TEST_F(Vectors, DrawsAreAsPublished) {
  for (const auto& each : all["draws"]) {
    const auto& of = each["of"];
    EXPECT_EQ(format_text("{:016x}", Random(of[0], of[1].get<Stream>(), of[2]).at(of[3])),
              each["is"].get<std::string>());
  }
}

TEST_F(Vectors, WeightsAndPayloadsAreAsPublished) {
  const std::vector<float> values = all["values"];
  auto model = default_model(Family::own);
  model.tensors = {{"values", {std::ssize(values)}}};
  const auto graph = build_graph(model);
  EXPECT_EQ(hash_array(slices_of(graph), values).hex(), all["weights_hash"].get<std::string>());
  for (const auto& each : all["payloads"]) {
    const auto payload = must(PayloadFormat(graph, {.kind = each["codec"], .keep = each["keep"]}).encode({}, values));
    EXPECT_EQ(to_hex(payload.bytes), each["bytes"].get<std::string>());
    EXPECT_EQ(payload.ref.root.hex(), each["root"].get<std::string>());
  }
}

}  // namespace
}  // namespace potluck::vectors_test
