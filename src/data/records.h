// Data that comes as separate samples: images, and a table's rows. A record is one sample's bytes in a shard.
#pragma once

#include <functional>
#include <stop_token>

#include "base/random.h"
#include "spec/batch.h"
#include "spec/campaign_file.h"

namespace potluck {

// Both must outlive the calls that take them.
struct RecordFiles {
  const ModelSpec& model;
  const DataFiles& keys;
  std::filesystem::path folder;    // what `names` are relative to
  std::vector<std::string> names;  // files, folders and globs
  bool labelled = true;            // if false, labels are neither needed nor read
  std::stop_token stop;
  std::function<void(double share)> progress;  // from 0 to 1; may be empty
};

struct Record {
  ByteView bytes;
  std::string_view origin;  // for people: a file, with its line or number where it holds many
};

using VisitRecord = std::function<Result<>(const Record&)>;

struct RecordKind {
  // Finds the classes, columns or image size. `base` is the encoding of the model that the campaign starts from: its
  // inputs stay as they are, and so do its classes unless the model has `new_head`.
  Result<Encoding> (*survey)(const RecordFiles& files, const Encoding* base);

  // Every record has this size.
  std::size_t (*record_bytes)(const Encoding& encoding);

  // In an order that depends only on the files. It holds few records in memory.
  Result<> (*each_record)(const RecordFiles& files, const Encoding& encoding, const VisitRecord& visit);

  // Appends one sample. The record is of the right size, but may come from a stranger. All chance comes from `random`,
  // which is this sample's own. Under `swav` it makes the views whatever `augment` says.
  Result<> (*add_to)(Batch& batch, ByteView record, const Encoding& encoding, Task task,
                     std::span<const Augment> augment, Random& random);
};

extern const RecordKind image_records;
extern const RecordKind table_records;

}  // namespace potluck
