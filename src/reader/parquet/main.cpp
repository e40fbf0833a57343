// potluck-parquet: writes a Parquet file's cells as reader/parquet_frames.h describes. Arrow reports some faults by
// exceptions, so here all faults are.
#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/io/file.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/float16.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <format>
#include <nlohmann/json.hpp>

#include "reader/limits.h"
#include "reader/parquet_frames.h"

namespace potluck {
namespace {

using Json = nlohmann::json;
using Type = arrow::Type;

constexpr std::int64_t batch_bytes = 8 * limits::MiB;
constexpr std::int64_t batch_rows = 1024;

void write_frame(FrameKind kind, std::string_view bytes = {}) {
  bytes = bytes.substr(0, limits::row_bytes + 1);  // enough to be refused
  const FrameHead head{kind, static_cast<std::uint32_t>(bytes.size())};
  std::fwrite(&head, sizeof head, 1, stdout);
  if (!bytes.empty()) std::fwrite(bytes.data(), 1, bytes.size(), stdout);
  if (std::ferror(stdout) != 0) std::_Exit(1);  // nobody is listening
}

template <class T>
T must(arrow::Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().message());
  return result.MoveValueUnsafe();
}

// One value of an array.
struct Value {
  const arrow::Array* array;
  std::int64_t index;

  template <class Array>
  const Array& as() const {
    return static_cast<const Array&>(*array);
  }

  template <class Array>
  auto view() const {
    return as<Array>().GetView(index);
  }
};

// Beneath any dictionary or extension type. Nothing for a null.
std::optional<Value> stored(Value value) {
  while (value.array->IsValid(value.index)) {
    if (value.array->type_id() == Type::DICTIONARY) {
      const auto& coded = value.as<arrow::DictionaryArray>();
      value = {coded.dictionary().get(), coded.GetValueIndex(value.index)};
    } else if (value.array->type_id() == Type::EXTENSION) {
      value.array = value.as<arrow::ExtensionArray>().storage().get();
    } else {
      return value;
    }
  }
  return std::nullopt;
}

// A float has its shortest spelling, as in a CSV of the same table.
std::string text_of(Value value) {
  switch (value.array->type_id()) {
    case Type::STRING:
    case Type::BINARY:
      return std::string(value.view<arrow::BinaryArray>());
    case Type::LARGE_STRING:
    case Type::LARGE_BINARY:
      return std::string(value.view<arrow::LargeBinaryArray>());
    case Type::STRING_VIEW:
    case Type::BINARY_VIEW:
      return std::string(value.view<arrow::BinaryViewArray>());
    case Type::DOUBLE:
      return std::format("{}", value.view<arrow::DoubleArray>());
    case Type::FLOAT:
      return std::format("{}", value.view<arrow::FloatArray>());
    case Type::HALF_FLOAT:
      return std::format("{}", arrow::util::Float16::FromBits(value.view<arrow::HalfFloatArray>()).ToFloat());
    case Type::INT64:
      return std::to_string(value.view<arrow::Int64Array>());
    case Type::INT32:
      return std::to_string(value.view<arrow::Int32Array>());
    default:
      return must(value.array->GetScalar(value.index))->ToString();
  }
}

std::shared_ptr<arrow::Array> items_of(Value list) {
  switch (list.array->type_id()) {
    case Type::LIST:
    case Type::MAP:
      return list.as<arrow::ListArray>().value_slice(list.index);
    case Type::LARGE_LIST:
      return list.as<arrow::LargeListArray>().value_slice(list.index);
    case Type::FIXED_SIZE_LIST:
      return list.as<arrow::FixedSizeListArray>().value_slice(list.index);
    default:
      throw std::runtime_error("a column has the unsupported type " + list.array->type()->name());
  }
}

// NOLINTNEXTLINE(misc-no-recursion): at most limits::json_depth deep
Json json_of(Value coded, int depth) {
  if (depth > limits::json_depth) throw std::runtime_error("a column nests too deeply");
  const auto value = stored(coded);
  if (!value) return nullptr;
  if (!arrow::is_nested(value->array->type_id())) return text_of(*value);
  if (value->array->type_id() == Type::STRUCT) {
    const auto& record = value->as<arrow::StructArray>();
    auto object = Json::object();
    for (int i = 0; i < record.num_fields(); ++i) {
      object[record.type()->field(i)->name()] = json_of({record.field(i).get(), value->index}, depth + 1);
    }
    return object;
  }
  const auto items = items_of(*value);
  if (std::cmp_greater(items->length(), limits::row_json_values)) throw std::runtime_error("a list is too long");
  auto list = Json::array();
  for (std::int64_t i = 0; i < items->length(); ++i) list.push_back(json_of({items.get(), i}, depth + 1));
  return list;
}

void write_cell(Value coded) {
  const auto value = stored(coded);
  if (!value) return write_frame(FrameKind::text);
  if (!arrow::is_nested(value->array->type_id())) return write_frame(FrameKind::text, text_of(*value));
  write_frame(FrameKind::nested, json_of(*value, 0).dump());
}

// Parquet stores each leaf of a nested column as a column of its own.
std::vector<int> leaves_of(const parquet::arrow::SchemaManifest& manifest, std::string_view wanted) {
  std::vector<const parquet::arrow::SchemaField*> fields;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] != 0) fields.push_back(&manifest.schema_fields[i]);
  }
  std::vector<int> leaves;
  while (!fields.empty()) {
    const auto* field = fields.back();
    fields.pop_back();
    if (field->is_leaf()) leaves.push_back(field->column_index);
    for (const auto& child : field->children) fields.push_back(&child);
  }
  std::ranges::sort(leaves);
  return leaves;
}

// A row group can hold gigabytes, so its pages are read as they are needed.
std::unique_ptr<parquet::arrow::FileReader> open_reader() {
  auto* const pool = arrow::system_memory_pool();
  parquet::ReaderProperties properties(pool);
  properties.enable_buffered_stream();
  properties.set_buffer_size(64 * limits::KiB);
  properties.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties arrow_properties(false);
  arrow_properties.set_pre_buffer(false);
  parquet::arrow::FileReaderBuilder builder;
  PARQUET_THROW_NOT_OK(builder.Open(must(arrow::io::ReadableFile::Open(parquet_file_descriptor, pool)), properties));
  return must(builder.memory_pool(pool)->properties(arrow_properties)->Build());
}

void write_group(parquet::arrow::FileReader& reader, int group, const std::vector<int>& leaves) {
  const auto facts = reader.parquet_reader()->metadata()->RowGroup(group);
  const auto row_bytes =
      std::max<std::int64_t>(facts->total_byte_size() / std::max<std::int64_t>(facts->num_rows(), 1), 1);
  reader.set_batch_size(std::clamp<std::int64_t>(batch_bytes / row_bytes, 1, batch_rows));
  const auto batches = must(reader.GetRecordBatchReader({group}, leaves));
  while (const auto batch = must(batches->Next())) {
    PARQUET_THROW_NOT_OK(batch->Validate());
    const auto& columns = batch->columns();
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      for (const auto& column : columns) write_cell({column.get(), row});
    }
  }
}

void write_file() {
  const auto reader = open_reader();
  const auto& manifest = reader->manifest();
  write_frame(FrameKind::text, std::to_string(reader->parquet_reader()->metadata()->num_rows()));
  for (const auto& column : manifest.schema_fields) write_frame(FrameKind::text, column.field->name());
  write_frame(FrameKind::end);
  std::fflush(stdout);
  std::string wanted(manifest.schema_fields.size(), '\0');
  if (std::fread(wanted.data(), 1, wanted.size(), stdin) != wanted.size()) return;
  const auto leaves = leaves_of(manifest, wanted);
  for (int group = 0; group < reader->num_row_groups(); ++group) write_group(*reader, group, leaves);
  write_frame(FrameKind::end);
}

}  // namespace
}  // namespace potluck

int main() {
  using namespace potluck;
  std::signal(SIGINT, SIG_IGN);  // Ctrl-C is for the parent, which ends this process
  const rlimit memory{limits::parquet_memory_bytes, limits::parquet_memory_bytes};
  const rlimit none{};
  ::setrlimit(RLIMIT_DATA, &memory);
  ::setrlimit(RLIMIT_CORE, &none);
  try {
    write_file();
    return 0;
  } catch (const std::exception& fault) {
    write_frame(FrameKind::fault, fault.what());
    return 1;
  }
}
