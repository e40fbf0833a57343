// A JSON object of settings as transformers saves one: any key may be absent or null, and then has a default.
#pragma once

#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>

#include "base/files.h"

namespace potluck {

// A value of the wrong kind yields the default, and the first such problem waits for `finish`.
class ConfigKeys {
 public:
  static Result<ConfigKeys> read(const fs::path& path);

  bool has(const std::string& key) const;
  bool has_part(const std::string& key) const;  // an object that is not empty

  // Shares its problem with this one.
  ConfigKeys part(const std::string& key) const;

  std::uint32_t count(const std::string& key, std::uint32_t otherwise) const;  // at least 1
  double number(const std::string& key, double otherwise) const;
  bool flag(const std::string& key, bool otherwise) const;
  std::string word(const std::string& key, const std::string& otherwise) const;
  std::vector<std::uint32_t> counts(const std::string& key, const std::vector<std::uint32_t>& otherwise) const;
  std::vector<double> numbers(const std::string& key, const std::vector<double>& otherwise) const;  // or one alone
  std::map<std::string, std::string> words(const std::string& key) const;

  // For a value that is valid, but not here. `reason` follows "KEY is VALUE, but ".
  void refuse(const std::string& key, std::string_view reason) const;

  Result<> finish() const;

 private:
  struct File;
  ConfigKeys(std::shared_ptr<File> file, const nlohmann::json& object, std::string prefix);
  const nlohmann::json& value(const std::string& key) const;

  std::shared_ptr<File> file_;
  const nlohmann::json* object_;
  std::string prefix_;
};

}  // namespace potluck
