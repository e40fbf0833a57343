#include "net/proxy.h"

#include <cstdlib>
#include <map>
#include <ranges>

#include "base/process.h"
#include "expect.h"
#include "net/pulse.h"

namespace potluck::proxy_test {
namespace {

using Variables = std::map<std::string, std::string>;

// Has no proxy variables but these while it lasts.
class Surroundings {
 public:
  explicit Surroundings(const Variables& variables) {
    for (const char* name :
         {"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY"}) {
      before_[name] = environment(name).value_or("");
      ::setenv(name, variables.contains(name) ? variables.at(name).c_str() : "", 1);
    }
  }

  ~Surroundings() {
    for (const auto& [name, value] : before_)
      value.empty() ? ::unsetenv(name.c_str()) : ::setenv(name.c_str(), value.c_str(), 1);
  }

 private:
  Variables before_;
};

// What named the proxy, or "direct", or the error.
std::string way_to(const std::string& url, const Variables& variables, std::string_view option = "") {
  const Surroundings surroundings(variables);
  const auto route = route_to(Url::parse(url).value_or(Url{}), option);
  if (!route) return route.error().message;
  const auto& proxy = route->proxy;
  return proxy ? proxy->source : "direct";
}

TEST(Proxy, EveryFormLeavesNamesToTheProxy) {
  for (const auto& [typed, meant] : Variables{{"socks5://p:9", "socks5h://p:9"},
                                              {" SOCKS5H://p/ ", "socks5h://p:1080"},
                                              {"socks://p:9/", "socks5h://p:9"},
                                              {"socks4://p:9", "socks4a://p:9"},
                                              {"socks4a://[::1]:9", "socks4a://[::1]:9"},
                                              {"https://p", "https://p:443"},
                                              {"u:secret@p:3128", "http://p:3128"},
                                              {"p:80", "http://p:80"},
                                              {"127.0.0.1:9050", "socks5h://127.0.0.1:9050"}}) {
    EXPECT_EQ(must(Proxy::parse(typed, "X")).url(), meant);
  }
  const auto proxy = must(Proxy::parse("socks5://a%40b:se%2Fcr:et@p:9", "X"));
  EXPECT_EQ(proxy.user, "a@b");
  EXPECT_EQ(proxy.password, "se/cr:et");
  EXPECT_EQ(proxy.name(), "the proxy socks5h://p:9 (from X)");
}

TEST(Proxy, IllFormedOneIsRefusedWithoutQuotingIt) {
  for (const auto& text : std::to_array<std::string>(
           {" ", "tor", "socks5://", "ftp://u:4711@p:9", "u:4711://x@p:9", "http://u:4711/x@p:9", "http://u:4711#x@p:9",
            "http://u:4711?x@p:9", "http://u:4711@x@p:9", "http://u:4711@p:65536", "http://u:4711@p:0", "file:///",
            "socks5://u:4711" + std::string(252, 'x') + "@p:9"})) {
    EXPECT_THAT(error_of(Proxy::parse(text, "ALL_PROXY")), AllOf(HasSubstr("ALL_PROXY"), Not(HasSubstr("4711"))))
        << text;
  }
}

TEST(Route, TakesTheSchemesVariableThenAllThenTheOtherSchemes) {
  std::vector<std::string> order{"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY", "https_proxy", "HTTPS_PROXY"};
  for (const char* url : {"http://hub.test", "https://hub.test"}) {
    Variables variables;
    EXPECT_EQ(way_to(url, variables), "direct");
    for (const auto& name : std::views::reverse(order)) {
      variables[name] = "p:9";
      EXPECT_EQ(way_to(url, variables), name);
    }
    EXPECT_EQ(way_to(url, variables, "q:9"), "--proxy");
    EXPECT_EQ(way_to(url, variables, "none"), "direct");
    std::swap_ranges(order.begin(), order.begin() + 2, order.begin() + 4);
  }
  EXPECT_THAT(way_to("http://hub.test", {{"http_proxy", "ftp://p"}, {"ALL_PROXY", "p:9"}}),
              HasSubstr("http_proxy names"));
}

TEST(Route, ExemptionsApplyToVariablesAlone) {
  const Variables variables{{"ALL_PROXY", "p:9"},
                            {"NO_PROXY", "a.test, .B.test,*.c.test,,. 192.0.2.0/25,2001:db8::/32,2.200,192.0.2.0/33"}};
  for (const std::string host : {"a.test", "x.A.test.", "b.test", "x.c.test", "192.0.2.127", "[2001:db8::1]",
                                 "localhost", "127.1.2.3", "[::1]"}) {
    EXPECT_EQ(way_to("http://" + host, variables), "direct") << host;
    EXPECT_EQ(way_to("http://" + host, variables, "q:9"), "--proxy") << host;
  }
  for (const std::string host : {"xa.test", "a.test.x", "test", "192.0.2.128", "192.0.2.200", "[2001:db9::1]"}) {
    EXPECT_EQ(way_to("http://" + host, variables), "ALL_PROXY") << host;
  }
  EXPECT_EQ(way_to("http://a.test", {{"ALL_PROXY", "p:9"}, {"no_proxy", "*"}, {"NO_PROXY", "x"}}), "direct");
}

TEST(Route, OnionServiceIsNeverTriedDirectly) {
  for (const char* url : {"http://x.onion", "http://www.X.ONION.:8470"}) {
    EXPECT_THAT(way_to(url, {}), HasSubstr("only Tor can reach"));
    EXPECT_THAT(way_to(url, {{"ALL_PROXY", "p:9"}}, "none"), HasSubstr("only Tor can reach"));
    EXPECT_EQ(way_to(url, {{"ALL_PROXY", "p:9"}, {"NO_PROXY", "*"}}), "ALL_PROXY");
  }
}

TEST(Pulse, OnlyAPeerThatOwesAnAnswerIsGivenUp) {
  const auto dead_after = [](auto change) {
    tcp_info connection{};
    connection.tcpi_state = TCP_ESTABLISHED;
    connection.tcpi_unacked = 1;
    connection.tcpi_last_ack_recv = connection.tcpi_last_data_recv = 13'000;
    change(connection);
    return is_dead(connection);
  };
  EXPECT_TRUE(dead_after([](tcp_info&) {}));
  EXPECT_TRUE(dead_after([](tcp_info& held) { held.tcpi_unacked = 0, held.tcpi_probes = 2; }));
  EXPECT_FALSE(dead_after([](tcp_info& shut_window) { shut_window.tcpi_unacked = 0, shut_window.tcpi_probes = 1; }));
  EXPECT_FALSE(dead_after([](tcp_info& upload) { upload.tcpi_last_ack_recv = 500; }));
  EXPECT_FALSE(dead_after([](tcp_info& download) { download.tcpi_last_data_recv = 500; }));
  EXPECT_FALSE(dead_after([](tcp_info& deep_queue) { deep_queue.tcpi_rtt = 8'000'000; }));
  EXPECT_FALSE(dead_after([](tcp_info& connecting) { connecting.tcpi_state = TCP_SYN_SENT; }));
}

}  // namespace
}  // namespace potluck::proxy_test
