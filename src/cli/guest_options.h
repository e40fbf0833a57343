// The limits that a volunteer sets, by flag or in its config file. docs/volunteering.md describes each.
#pragma once

#include <map>

#include "cli/command.h"
#include "cli/memory_option.h"
#include "engine/engine.h"
#include "volunteer/manners.h"

namespace potluck {

struct WantedDevice {
  Device kind = Device::automatic;
  std::uint32_t gpu = 0;

  bool operator==(const WantedDevice&) const = default;
};

struct GuestSettings {
  std::string file;  // that was read, if any
  std::string name;
  std::string team;
  std::vector<WantedDevice> devices;
  std::uint32_t threads = 1;  // of each worker
  MemoryOption memory;
  double gpu_share = 1;
  std::uint64_t cache_bytes = 0;
  double up_bits = 0;  // a second, with 0 for no limit
  double down_bits = 0;
  bool low_priority = true;
  bool peer_links = true;
  bool map_ports = false;
  bool local_peers = false;
  std::uint16_t peer_port = 0;
  HouseRules rules;
  std::string hours;  // as written
  Duration glance_time{0};
  Duration turn_time{0};
  Duration report_time{0};
};

class GuestOptions {
 public:
  void add_to(std::vector<Option>& options);

  // A flag wins over the file, and the file over the default.
  Result<GuestSettings> settle() const;

  // The flags that were given, as words of a command line.
  std::vector<std::string> words() const;

 private:
  // Each starts with a value that no flag can give.
  std::vector<Option> limits();
  Result<> read_rules(GuestSettings& settings) const;
  Result<> read_rates(GuestSettings& settings) const;
  Result<> read_peer_links(GuestSettings& settings) const;
  std::unexpected<Error> blame(const std::string& flag, std::string_view wanted, std::string_view value) const;

  std::string config_;
  std::map<std::string, std::string> origins_;  // of what came from the file, by flag
  std::string name_;
  std::string team_;
  std::string device_;
  std::uint64_t threads_ = 0;
  double memory_ = -1;
  double gpu_share_ = -1;
  double cache_ = -1;
  std::string upload_;
  std::string download_;
  std::string monthly_data_;
  std::string hours_;
  std::string priority_;
  std::string pause_on_;
  std::string peer_links_;
  std::uint64_t peer_port_ = 0;
  double max_temperature_ = -1;
  double busy_above_ = -1;
  double resume_after_ = -1;
  double glance_every_ = -1;
  double turn_ = -1;
  double report_every_ = -1;
};

// One weight for each link, from --weights.
Result<std::vector<double>> parse_weights(std::string_view list, std::size_t links);

}  // namespace potluck
