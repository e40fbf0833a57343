// The flags with which an operator says what their hub allows, and whom it alerts.
#pragma once

#include "cli/command.h"
#include "server/host_options.h"

namespace potluck {

// Empty, or an address on the web.
Result<> check_public_url(const std::string& url);

struct BucketOption {
  std::string url;

  void add_to(std::vector<Option>& options);
  Result<std::optional<BucketAccess>> chosen(const std::string& proxy) const;
};

struct HostingOptions {
  std::string starters;
  std::vector<std::string> operators;
  Quotas quotas;
  double disk_gigabytes = 5;
  double memory_gigabytes = 2;
  std::vector<std::string> webhooks;
  double stall_minutes = 30;
  double low_disk_gigabytes = 1;
  std::string source_url;
  std::string wheels_url;
  std::vector<std::string> mirrors;
  BucketOption bucket;
  bool no_engine = false;

  void add_to(std::vector<Option>& options);

  // All but the address, and the shell's device and threads. This machine's owner key is an operator's too.
  Result<HostOptions> chosen(const std::string& proxy) const;
};

}  // namespace potluck
