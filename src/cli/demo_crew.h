// The demo's hub and volunteers: real processes, in a scratch folder that goes when they do.
#pragma once

#include <list>
#include <stop_token>

#include "base/process.h"

namespace potluck {

class DemoCrew {
 public:
  static Result<std::unique_ptr<DemoCrew>> create();
  explicit DemoCrew(fs::path folder) : folder_(std::move(folder)) {}
  DemoCrew(const DemoCrew&) = delete;
  DemoCrew& operator=(const DemoCrew&) = delete;
  ~DemoCrew();

  // Yields the join link.
  Result<std::string> start_hub(std::string_view campaign_toml, const std::stop_token& stop);
  Result<> start_volunteer(const std::string& name, std::vector<std::string> arguments);

  // Fails, with its last words, if any of them has.
  Result<> check();

 private:
  struct Member {
    std::string name;
    ChildProcess process;
  };

  Result<> start(const std::string& name, std::vector<std::string> arguments);
  std::string output_of(const std::string& name) const;

  fs::path folder_;
  std::list<Member> members_;
};

}  // namespace potluck
