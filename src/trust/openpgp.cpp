#include "trust/openpgp.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/process.h"
#include "base/text.h"
#include "base/threads.h"

namespace potluck {
namespace {

constexpr unsigned hub_patience = 30;
constexpr std::uint64_t output_bytes = 64 * limits::MiB;

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part);
  return parts;
}

Result<fs::path> find_gpg() {
  const auto path = environment("PATH").value_or("/usr/bin");
  for (const auto folder : split(path, ':')) {
    if (auto program = fs::path(folder) / "gpg"; program.is_absolute() && ::access(program.c_str(), X_OK) == 0) {
      return program;
    }
  }
  return fail(Cause::failed, "OpenPGP keys need GnuPG, and there is no `gpg` on the PATH");
}

// What one signer last said of one user id.
struct SignersWord {
  std::uint64_t date = 0;
  std::uint64_t expires = 0;
  bool revokes = false;
};

class ListingReader {
 public:
  // The fields are as GnuPG's doc/DETAILS numbers them, less one.
  void read(std::vector<std::string_view> fields) {
    fields.resize(std::max<std::size_t>(fields.size(), 13));
    const auto kind = fields[0];
    if (kind == "pub" || kind == "uid" || kind == "uat" || kind == "sub") {
      end_user();
      in_user_ = kind == "uid" && fields[1] != "r";
    }
    if (kind == "pub") {
      keys_.push_back({.revoked = fields[1] == "r" || fields[1] == "i", .expires = parse_count(fields[6]).value_or(0)});
    } else if (kind == "fpr" && !keys_.empty() && keys_.back().fingerprint.empty()) {
      keys_.back().fingerprint = fields[9];
    } else if ((kind == "sig" || kind == "rev") && in_user_ && fields[1] == "!" && !fields[12].empty()) {
      const SignersWord word{parse_count(fields[5]).value_or(0), parse_count(fields[6]).value_or(0), kind == "rev"};
      auto& last = words_[std::string(fields[12])];
      if (word.date > last.date || (word.date == last.date && word.revokes)) last = word;
    }
  }

  std::vector<PgpKey> finish() {
    end_user();
    return std::move(keys_);
  }

 private:
  void end_user() {
    for (const auto& [by, word] : std::exchange(words_, {})) {
      if (keys_.empty() || word.revokes || by == keys_.back().fingerprint) continue;
      keys_.back().certifications.push_back({.by = by, .expires = word.expires});
    }
  }

  std::vector<PgpKey> keys_;
  bool in_user_ = false;
  std::map<std::string, SignersWord> words_;  // on the present user id, by signer
};

// GOODSIG is missing where the key or the signature has expired, or the key is revoked.
std::optional<std::string> signer_in(std::string_view status) {
  if (!status.contains("[GNUPG:] GOODSIG ")) return std::nullopt;
  std::vector<std::string> signers;
  for (const auto line : split(status, '\n')) {
    if (line.starts_with("[GNUPG:] VALIDSIG ")) signers.emplace_back(split(line, ' ').back());
  }
  return signers.size() == 1 ? std::optional(signers.front()) : std::nullopt;
}

}  // namespace

Result<GpgRun> run_gpg(std::vector<std::string> arguments, ByteView input, unsigned patience) {
  arguments.insert(arguments.begin(), TRY(find_gpg()).string());
  const Descriptor in(::memfd_create("gpg-in", MFD_CLOEXEC));
  const Descriptor out(::memfd_create("gpg-out", MFD_CLOEXEC));
  const Descriptor errors(::memfd_create("gpg-errors", MFD_CLOEXEC));
  if (!in || !out || !errors || !write_all(in.get(), input) || ::lseek(in.get(), 0, SEEK_SET) != 0) {
    return fail(Cause::failed, "cannot start gpg: {}", system_message(errno));
  }
  auto child = TRY(ChildProcess::start(
      {.command = std::move(arguments), .descriptors = {{0, in.get()}, {1, out.get()}, {2, errors.get()}}}));
  const auto deadline = clock_now() + std::chrono::seconds(patience);
  while (!child.poll()) {
    if (clock_now() > deadline) return fail(Cause::failed, "gpg took more than {} seconds", patience);
    sleep_for(Duration(5), {});
  }
  return GpgRun{.output = TRY(read_file(format_text("/proc/self/fd/{}", out.get()), output_bytes)),
                .succeeded = child.wait() == 0};
}

std::vector<PgpKey> parse_key_listing(std::string_view listing) {
  ListingReader reader;
  for (const auto line : split(listing, '\n')) reader.read(split(line, ':'));
  return reader.finish();
}

Result<Inspection> inspect_keys(const fs::path& folder, ByteView keys, const std::optional<Binding>& binding,
                                bool member) {
  TRY(make_folder(folder));
  ::chmod(folder.c_str(), S_IRWXU);
  const auto gpg = [&](std::vector<std::string> arguments, ByteView input = {}) {
    arguments.insert(arguments.begin(),
                     {"--homedir", fs::absolute(folder).string(), "--batch", "--no-options", "--no-autostart",
                      "--disable-dirmngr", "--no-auto-key-retrieve", "--no-auto-check-trustdb", "--with-colons"});
    return run_gpg(std::move(arguments), input, hub_patience);
  };
  const auto fingerprints = [](const GpgRun& run) {
    return parse_key_listing(text_of(run.output)) | std::views::transform(&PgpKey::fingerprint) |
           std::ranges::to<std::set>();
  };
  auto all = fingerprints(TRY(gpg({"--list-keys"})));
  const auto known = all.size();
  all.merge(fingerprints(TRY(gpg({"--show-keys"}, keys))));
  if (all.size() > most_pgp_keys) return fail(Cause::input, "the hub keeps at most {} OpenPGP keys", most_pgp_keys);
  if (!member && all.size() > std::max(known, most_pgp_keys / 2)) {
    return fail(Cause::input, "the hub takes no more OpenPGP keys from strangers. Ask a member to hand yours in");
  }
  const auto imported = TRY(gpg({"--status-fd", "1", "--import"}, keys));
  const auto status = text_of(imported.output);
  if (!status.contains("[GNUPG:] IMPORT_RES ") || status.contains("[GNUPG:] IMPORT_RES 0 ")) {
    return fail(Cause::input, "that is not an OpenPGP public key, as `gpg --export` writes one");
  }
  Inspection inspection{.keys = parse_key_listing(text_of(TRY(gpg({"--check-sigs"})).output))};
  if (!binding) return inspection;
  const auto signature = folder / "binding.sig";
  TRY(write_file(signature, binding->signature, {.durable = false}));
  const auto verified = TRY(gpg({"--status-fd", "1", "--verify", signature.string(), "-"}, bytes_of(binding->text)));
  if (verified.succeeded) inspection.fingerprint = signer_in(text_of(verified.output));
  if (inspection.fingerprint) return inspection;
  return fail(Cause::input, "the OpenPGP signature does not hold, or its key has expired or is revoked");
}

}  // namespace potluck
