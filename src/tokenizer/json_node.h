// A tokenizer's JSON, read with messages that name the file and the key. It keeps base/json.h out of the other files.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/error.h"

namespace potluck::tokenizing {

// A value in a file, or the lack of one. It keeps the whole file alive, and so the strings that it has yielded.
class Node {
 public:
  // The file must hold an object. `name` is for messages.
  static Result<Node> parse(std::string_view text, std::string_view name);

  // Absent unless this is an object with that key, or a list that long. `key` must outlive the result.
  Node operator[](std::string_view key) const;
  Node at(std::size_t index) const;

  bool stated() const { return value_ != nullptr; }  // if only as null
  bool absent() const;                               // or null
  bool is_text() const;
  bool is_list() const;
  bool is_object() const;
  std::size_t size() const;  // of a list or an object; otherwise 0

  Result<std::string_view> text() const;
  Result<std::string_view> text_or(std::string_view otherwise) const;
  Result<bool> flag_or(bool otherwise) const;
  Result<double> number() const;
  Result<std::uint32_t> count_below(std::uint64_t bound) const;

  // These stop at the first error.
  Result<> for_each_item(const std::function<Result<>(const Node&)>& take) const;
  Result<> for_each_member(const std::function<Result<>(std::string_view, const Node&)>& take) const;

  // The parts of a normalizer or the like: none, itself, or what its Sequences list under `list`.
  Result<std::vector<Node>> steps(std::string_view list) const;

  std::string print() const;
  const std::string& file_name() const;

  // "FILE: `KEY` problem. Remedy."
  std::unexpected<Error> broken(std::string_view problem) const;

  // For a `what`, such as "normalizer", of a kind that Potluck lacks.
  std::unexpected<Error> unsupported(std::string_view what, std::string_view kind) const;

 private:
  struct File;
  Node(std::shared_ptr<const File> file, const void* value, std::string_view key)
      : file_(std::move(file)), value_(value), key_(key) {}

  std::shared_ptr<const File> file_;
  const void* value_;  // a Json
  std::string_view key_;
};

// As a JSON string.
std::string json_string(std::string_view text);

// A stranger's words, for a message.
std::string shown(std::string_view text);

// Fails on what a clone without Git LFS leaves in the place of a large file.
Result<> refuse_lfs_pointer(std::string_view text, std::string_view name);

}  // namespace potluck::tokenizing
