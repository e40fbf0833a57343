// Runs the stages, and keeps what each makes. A work folder has:
//   survey       a pack: the tokenizer's two files, and the encoding
//   train, test  spools
//   shards       a pack: all the blobs, and the data's description
#include "data/prepare.h"

#include <sys/stat.h>

#include <set>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "base/version.h"
#include "base/wording.h"
#include "data/pack.h"
#include "data/preparation.h"
#include "data/work_folder.h"
#include "reader/paths.h"
#include "reader/words.h"

namespace potluck {
namespace {

// Raise it when the same files and keys come to make other bytes in a work folder.
constexpr int cache_format = 1;

struct Outcome {
  std::string recipe;  // the keys that the last stage depends on, beside those in the folder's name
  DataSpec spec;
  std::vector<std::string> warnings;

  void fields(auto& field) {
    field("recipe", recipe);
    field("spec", spec);
    field("warnings", warnings);
  }
};

const Stages& stages_of(const Preparation& job) {
  return job.file.model.input == Input::text ? text_stages : record_stages;
}

// Copying over a file may keep its size and its mtime, but not its ctime.
std::string stamp_of(const fs::path& path) {
  struct stat facts{};
  ::stat(path.c_str(), &facts);
  std::error_code ignored;
  return format_text("{}\n{} {}.{} {}.{}\n", fs::absolute(path, ignored).lexically_normal().string(), facts.st_size,
                     facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec);
}

// The labels of an IDX file, and the names of CIFAR's classes, are read though no key names them.
std::vector<fs::path> label_files_beside(std::span<const fs::path> paths) {
  std::set<fs::path> folders;
  for (const auto& path : paths) folders.insert(path.has_parent_path() ? path.parent_path() : ".");
  std::vector<fs::path> found;
  std::error_code ignored;
  for (const auto& folder : folders) {
    for (auto& path : list_folder(folder)) {
      const auto name = folded(well_formed(path.filename().string()));
      if ((name.contains("label") || name.contains(".meta")) && fs::is_regular_file(path, ignored)) {
        found.push_back(std::move(path));
      }
    }
  }
  return found;
}

BlobHash stamp_of_files(const Preparation& job, const Source& source) {
  BlobHash stamp;
  const auto add = [&](const fs::path& path) { stamp = hash_of(bytes_of(stamp.hex() + stamp_of(path))); };
  std::ranges::for_each(source.paths, add);
  if (job.file.model.input == Input::images) std::ranges::for_each(label_files_beside(source.paths), add);
  return stamp;
}

// All that the survey and the spools depend on.
std::string folder_name(const Preparation& job) {
  const auto& model = job.file.model;
  auto keys = job.file.data;
  keys.augment.reset();
  if (keys.tokenizer != "bpe") keys.holdout = 0;
  auto facts = Json::array({cache_format, product_version, json_of(keys), name_of(model.input), name_of(model.task),
                            stamp_of_files(job, job.train).hex(), stamp_of_files(job, job.test).hex()});
  if (model.input != Input::text) facts.push_back({name_of(model.family), model.image, model.channels, model.new_head});
  if (job.base != nullptr) facts.push_back({json_of(job.base->encoding), model.vocabulary});
  if (job.given) {
    facts.push_back({hash_of(bytes_of(job.given->json())).hex(), hash_of(bytes_of(job.given->config())).hex()});
  }
  return hash_of(bytes_of(print_json(facts))).hex().substr(0, 32);
}

std::string recipe_of(const Preparation& job) {
  const auto& file = job.file;
  return format_text("{} {} {}", job.holdout(), file.model.context,
                     std::uint64_t{file.training.batch} * file.training.local_steps);
}

Result<> put_tokenizer(BlobSink& sink, const Reading& reading) {
  if (!reading.tokenizer) return {};
  for (const auto* text : {&reading.tokenizer->json(), &reading.tokenizer->config()}) {
    if (text->size() > limits::tokenizer_bytes) {
      return fail(Cause::input, "the tokenizer takes {}, over the limit of {}. Use a smaller vocabulary.",
                  say_bytes(text->size()), say_bytes(limits::tokenizer_bytes));
    }
    TRY(sink.put(bytes_of(*text)));
  }
  return {};
}

// A fresh survey is read back from its file too, so that a run that resumes has nothing else to go on.
Result<Reading> kept_survey(const Preparation& job) {
  const auto path = job.folder / "survey";
  auto pack = Pack::open(path);
  if (!pack || !pack->intact()) {
    const auto found = TRY(stages_of(job).survey(job));
    const auto writer = TRY(PackWriter::create(path));
    TRY(put_tokenizer(*writer, found));
    pack = TRY(writer->finish(print_record(found.encoding)));
  }
  Reading reading{.encoding = TRY(parse_record<Encoding>(pack->note(), "the data's encoding"))};
  if (reading.encoding.tokenizer) reading.tokenizer = TRY(load_tokenizer(*pack, *reading.encoding.tokenizer));
  return reading;
}

Result<Spool> fill_spool(const Preparation& job, const Reading& reading, const Source& source, const char* name) {
  auto spool = TRY(Spool::open(job.folder / name, job.reporter("checking earlier work")));
  if (spool.finished()) return spool;
  if (spool.items() > 0) log_info(format_text("resuming the preparation after {}", say_bytes(spool.bytes())));
  if (!source.paths.empty()) TRY(job.blamed(source, stages_of(job).encode(job, reading, source, spool)));
  TRY(spool.finish());
  return spool;
}

Result<std::unique_ptr<Pack>> make_shards(const Preparation& job) {
  const auto reading = TRY(kept_survey(job));
  auto train = TRY(fill_spool(job, reading, job.train, "train"));
  auto test = TRY(fill_spool(job, reading, job.test, "test"));
  if (folder_name(job) != job.folder.filename()) {
    return job.file.blame("data.train", "a file changed while it was read. Try again once it is complete.");
  }
  const auto writer = TRY(PackWriter::create(job.folder / "shards"));
  TRY(put_tokenizer(*writer, reading));
  Cutting cutting{.train = train, .test = test, .sink = *writer, .spec = {.encoding = reading.encoding}};
  TRY(stages_of(job).cut(job, cutting));
  return writer->finish(print_record(
      Outcome{.recipe = recipe_of(job), .spec = std::move(cutting.spec), .warnings = std::move(cutting.warnings)}));
}

Result<Source> find_files(const Preparation& job, const char* key, const std::vector<std::string>& names) {
  Source source{.key = key, .names = names};
  if (!names.empty()) source.paths = TRY(job.blamed(source, expand_paths(job.file.folder(), names)));
  return source;
}

std::vector<Augment> augment_of(const CampaignFile& file) {
  if (file.model.input != Input::images || file.model.task == Task::swav) return {};
  auto augment = file.data.augment.value_or(std::vector{Augment::shift});
  std::ranges::sort(augment);
  augment.erase(std::ranges::unique(augment).begin(), augment.end());
  return augment;
}

class NoBlobs final : public BlobSource {
 protected:
  Result<Bytes> read(const BlobHash& hash, std::uint64_t /*max_bytes*/) override {
    return fail(Cause::missing, "there is no blob {}", hash.brief());
  }
};

// The examples tell how members' files are to be read, and go no further.
Result<Prepared> prepare_schema(const Preparation& job) {
  DataSpec spec{.encoding = TRY(kept_survey(job)).encoding,
                .augment = augment_of(job.file),
                .source = DataSource::local,
                .held_share = job.file.data.holdout};
  return Prepared{.spec = std::move(spec), .blobs = Pack::open(job.folder / "survey")};
}

}  // namespace

Result<Prepared> prepare_data(const CampaignFile& file, const Reading* base, const PrepareOptions& options) {
  TRY(check_data_keys(file));
  if (file.model.input == Input::own) {
    return Prepared{.spec = {.encoding = {.kind = DataKind::own}, .source = file.data.source},
                    .blobs = std::make_unique<NoBlobs>()};
  }
  Preparation job{.file = file, .base = base, .options = options};
  job.train = TRY(find_files(job, "data.train", file.data.train));
  job.test = TRY(find_files(job, "data.test", file.data.test));
  job.given = TRY(given_tokenizer(file, base));
  const auto folder = TRY(WorkFolder::take(options.cache, folder_name(job), options.stop));
  job.folder = folder.path;
  if (file.data.source == DataSource::local) return prepare_schema(job);

  auto pack = Pack::open(job.folder / "shards");
  const auto outcome_of = [&] { return parse_record<Outcome>(pack ? pack->note() : "", "the prepared data"); };
  auto outcome = outcome_of();
  if (!outcome || outcome->recipe != recipe_of(job) || !pack->intact()) {
    pack.reset();
    pack = TRY(make_shards(job));
    outcome = TRY(outcome_of());
  }
  for (const auto& warning : outcome->warnings) log_warning(warning);
  outcome->spec.augment = augment_of(file);
  return Prepared{.spec = std::move(outcome->spec), .blobs = std::move(pack)};
}

Result<Tokenizer> load_tokenizer(BlobSource& blobs, const TokenizerSpec& spec) {
  const auto json = TRY(blobs.get(spec.file.hash, spec.file.bytes));
  const auto config = TRY(blobs.get(spec.config.hash, spec.config.bytes));
  auto tokenizer =
      TRY(Tokenizer::from_json(std::string(text_of(json)), std::string(text_of(config)), "the campaign's tokenizer"));
  if (tokenizer.vocabulary() != spec.vocabulary) {
    return fail(Cause::failed, "the campaign's tokenizer has {}, and its manifest says {}",
                say_count(tokenizer.vocabulary(), "token"), say_count(spec.vocabulary));
  }
  return tokenizer;
}

}  // namespace potluck
