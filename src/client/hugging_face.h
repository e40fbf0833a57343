// Hugging Face's hub, or whatever HF_ENDPOINT names in its place.
#pragma once

#include "base/files.h"
#include "base/ids.h"
#include "net/http_client.h"

namespace potluck {

// Each of these is safe as a part of an address, and as a file's name.
bool is_plain_name(std::string_view name);
bool is_commit(std::string_view revision);

struct ModelName {
  std::string name;  // "owner/name", or an old model's "name"
  std::string revision = "main";

  // NAME or NAME@REVISION.
  static std::optional<ModelName> parse(std::string_view text);

  // The address of a model's page, as a browser shows it.
  static std::optional<ModelName> parse_address(std::string_view text);
};

struct ModelListing {
  ModelName pinned;                // its revision is a commit
  std::vector<std::string> files;  // the server's words, unchecked
};

// A file as it is published. A large one has a SHA-256, and a small one the id that Git gives it.
struct RemoteFile {
  std::string name;
  std::uint64_t bytes = 0;
  std::optional<BlobHash> hash;
  std::string git_id;
};

// For one thread at a time. What is worth another try fails with Cause::unreachable.
class HuggingFace {
 public:
  enum class Token { users, none };

  // The token goes to the endpoint alone, wherever that redirects.
  HuggingFace(Token token, const std::string& proxy, std::stop_token stop);

  Result<ModelListing> list(const ModelName& model);
  Result<RemoteFile> describe(const ModelName& model, const std::string& file);

  // Yields the file's SHA-256. It is at `path` only once it is whole and checked; a later call resumes it. Nobody else
  // may be writing to the folder.
  Result<BlobHash> download(const ModelName& model, const RemoteFile& file, const fs::path& path);

 private:
  Result<HttpReply> send(const ModelName& model, HttpCall call);
  std::unexpected<Error> refusal(const ModelName& model, const HttpReply& reply) const;
  std::string url_of(const ModelName& model, const std::string& file) const;
  Result<> fetch_rest(const ModelName& model, const RemoteFile& file, const fs::path& part);

  std::string endpoint_;
  Url endpoint_parts_;
  std::string token_;
  HttpClient client_;
  std::stop_token stop_;
};

}  // namespace potluck
