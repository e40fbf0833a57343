// One file from Hugging Face to the disk.
#include <fcntl.h>
#include <openssl/evp.h>
#include <unistd.h>

#include "base/log.h"
#include "base/wording.h"
#include "client/hugging_face.h"
#include "client/hugging_face_limits.h"
#include "client/progress.h"

namespace potluck {
namespace {

// Of `header` and then the file.
Result<Bytes> digest_of(const EVP_MD* kind, std::string_view header, const OpenFile& file,
                        const std::stop_token& stop) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  bool done = EVP_DigestInit(context.get(), kind) == 1;
  done = done && EVP_DigestUpdate(context.get(), header.data(), header.size()) == 1;
  Bytes part;
  for (std::uint64_t offset = 0; done && offset < file.size; offset += part.size()) {
    if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
    part.resize(std::min(file.size - offset, limits::MiB));
    TRY(file.read_at(offset, part));
    done = EVP_DigestUpdate(context.get(), part.data(), part.size()) == 1;
  }
  Bytes digest(EVP_MD_get_size(kind));
  done = done && EVP_DigestFinal(context.get(), digest.data(), nullptr) == 1;
  INVARIANT(done, "OpenSSL could not hash {}", file.path.string());
  return digest;
}

// Yields nothing if it is not the published file.
Result<std::optional<BlobHash>> checked_hash(const fs::path& path, const RemoteFile& wanted,
                                             const std::stop_token& stop) {
  const auto file = TRY(open_file(path));
  if (file.size != wanted.bytes) return std::nullopt;
  if (!wanted.git_id.empty()) {
    const auto header = format_text("blob {}{}", file.size, '\0');
    if (to_hex(TRY(digest_of(EVP_sha1(), header, file, stop))) != wanted.git_id) return std::nullopt;
  }
  const auto digest = TRY(digest_of(EVP_sha256(), "", file, stop));
  const auto hash = ByteReader(digest).read<BlobHash>();
  if (wanted.hash && hash != *wanted.hash) return std::nullopt;
  return hash;
}

}  // namespace

// Tries again for as long as each try gets further.
Result<> HuggingFace::fetch_rest(const ModelName& model, const RemoteFile& file, const fs::path& part) {
  const auto failure = [&] { return fail(Cause::disk, "cannot write {}: {}", part.string(), system_message(errno)); };
  const Descriptor out(::open(part.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!out) return failure();
  auto held = TRY(open_file(part)).size;
  if (held < file.bytes && file.bytes >= limits::MiB) {
    log_info(format_text("downloading {} of {}: {}{}", file.name, model.name, say_bytes(file.bytes),
                         held > 0 ? format_text(", of which {} is here already", say_bytes(held)) : ""));
  }
  auto reported = clock_now();
  const auto sink = [&](std::uint64_t offset, ByteView bytes) -> Result<> {
    // A server may ignore the range and start again.
    if (offset != held && ::ftruncate(out.get(), static_cast<off_t>(offset)) != 0) return failure();
    if (!write_all(out.get(), bytes)) return failure();
    held = offset + bytes.size();
    if (clock_now() - reported < progress_line_time) return {};
    reported = clock_now();
    log_info(format_text("downloading {}: {} of {}", file.name, say_bytes(held), say_bytes(file.bytes)));
    return {};
  };
  while (held < file.bytes) {
    const auto before = held;
    auto reply = send(model, {.url = url_of(model, file.name), .from = held, .max_bytes = file.bytes, .sink = sink});
    if (reply) break;
    if (reply.error().cause != Cause::unreachable || held <= before) return std::unexpected(std::move(reply).error());
  }
  if (::fsync(out.get()) != 0) return failure();
  return {};
}

Result<BlobHash> HuggingFace::download(const ModelName& model, const RemoteFile& file, const fs::path& path) {
  if (!file.hash && file.git_id.empty()) {
    log_warning(format_text("{} gives no hash for {}, so only its size is checked", endpoint_parts_.host, file.name));
  }
  const fs::path part = path.string() + ".part";
  if (path_exists(path)) {
    if (const auto hash = TRY(checked_hash(path, file, stop_))) return *hash;
    remove_quietly(path);
  }
  // What an earlier run left may be at fault, so it earns one more try.
  for (int tries = path_exists(part) ? 2 : 1; tries > 0; --tries) {
    TRY(fetch_rest(model, file, part));
    if (const auto hash = TRY(checked_hash(part, file, stop_))) {
      TRY(rename_durably(part, path));
      return *hash;
    }
    remove_quietly(part);
  }
  return fail(Cause::damaged, "{} of {} from {} does not match its hash, so it was not used.", file.name, model.name,
              endpoint_parts_.host);
}

}  // namespace potluck
