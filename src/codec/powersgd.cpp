// M is (N, C), and R is the rank. Factors are held transposed, `p` as (R, N) and `q` as (R, C).
#include "codec/powersgd.h"

#include <cmath>

#include "base/random.h"
#include "codec/bfloat16.h"
#include "codec/blocks.h"
#include "codec/sparse.h"

namespace potluck {
namespace {

// Without memory there is no warm start, and more iterations make up for it.
constexpr int cold_iterations = 3;

// Far above any honest factor, and so low that no sum of products overflows.
constexpr float largest_factor = 0x1p40F;

// Where a vector has less than this share of its length outside those before it, the rest is rounding noise.
constexpr double least_new_share = 1e-4;
constexpr double least_length = 0x1p-100;

struct Factors {
  Matrix p;
  Matrix q;
};

// Vectors, and matrices too small to gain, travel whole.
bool is_factored(const Block& block, std::size_t rank) { return rank * (block.rows + block.columns) < block.size(); }

std::span<float> row_of(Matrix& x, std::size_t row) { return std::span(x.values).subspan(row * x.columns, x.columns); }

Matrix matrix_of(const Block& block, std::span<const float> values) {
  const auto part = values.subspan(block.begin, block.size());
  return {.rows = block.rows, .columns = block.columns, .values = {part.begin(), part.end()}};
}

Matrix random_start(const Cut& cut, const Block& block) {
  const auto seed = Random(cut.spec.seed, Stream::low_rank).at(cut.round.value);
  Random random(seed, Stream::low_rank, block.tensor);
  Matrix q{
      .rows = cut.spec.rank, .columns = block.columns, .values = std::vector<float>(cut.spec.rank * block.columns)};
  for (auto& value : q.values) value = static_cast<float>(2 * random.fraction() - 1);
  return q;
}

// Gram-Schmidt. A row that adds no direction becomes zero.
void orthonormalize(Matrix& x) {
  for (std::size_t r = 0; r < x.rows; ++r) {
    const auto row = row_of(x, r);
    const auto before = norm_of(row);
    for (std::size_t earlier = 0; earlier < r; ++earlier) {
      const auto unit = row_of(x, earlier);
      double along = 0;
      for (std::size_t i = 0; i < row.size(); ++i) along += static_cast<double>(row[i]) * unit[i];
      for (std::size_t i = 0; i < row.size(); ++i) row[i] = static_cast<float>(row[i] - along * unit[i]);
    }
    const auto length = norm_of(row);
    const auto scale = length > std::max(least_new_share * before, least_length) ? 1 / length : 0;
    for (auto& value : row) value = static_cast<float>(value * scale);
  }
}

Matrix rounded(Matrix x) {
  for (auto& value : x.values) value = from_bfloat16(to_bfloat16(std::clamp(value, -largest_factor, largest_factor)));
  return x;
}

// P = orthonormalize(M Q), then Q = M^T P, which also goes to `start`.
Factors iterate(const Matrix& m, Matrix& start) {
  auto p = transposed(multiply(m, transposed(start)));
  orthonormalize(p);
  p = rounded(std::move(p));
  auto q = multiply(p, m);
  for (std::size_t r = 0; r < q.rows; ++r) {
    // A zero would stay zero for good, and LoRA's first gradient is one. Unit length keeps M Q from underflowing.
    const auto length = norm_of(row_of(q, r));
    if (length < least_length) continue;
    std::ranges::transform(row_of(q, r), row_of(start, r).begin(),
                           [&](float value) { return static_cast<float>(value / length); });
  }
  return {.p = std::move(p), .q = rounded(std::move(q))};
}

Matrix product_of(const Factors& factors) { return multiply(transposed(factors.p), factors.q); }

void write_matrix(const Matrix& x, Bytes& out) {
  std::vector<std::uint16_t> halves(x.values.size());
  std::ranges::transform(x.values, halves.begin(), to_bfloat16);
  append(out, bytes_of(halves));
}

// Each of these writes a block, and yields what it will decode to.
Matrix write_whole(Matrix m, Bytes& out) {
  m = rounded(std::move(m));
  write_matrix(m, out);
  return m;
}

Matrix write_factors(const Factors& factors, Bytes& out) {
  write_matrix(factors.p, out);
  write_matrix(factors.q, out);
  return product_of(factors);
}

std::optional<Matrix> read_matrix(ByteReader& in, std::size_t rows, std::size_t columns) {
  Matrix x{.rows = rows, .columns = columns, .values = std::vector<float>(rows * columns)};
  for (auto& value : x.values) {
    value = from_bfloat16(in.read<std::uint16_t>());
    if (std::isnan(value) || std::abs(value) > largest_factor) return std::nullopt;
  }
  return x;
}

std::optional<Matrix> read_block(ByteReader& in, const Block& block, std::size_t rank) {
  if (!is_factored(block, rank)) return read_matrix(in, block.rows, block.columns);
  auto p = read_matrix(in, rank, block.rows);
  auto q = read_matrix(in, rank, block.columns);
  if (!p || !q) return std::nullopt;
  return product_of({.p = std::move(*p), .q = std::move(*q)});
}

std::size_t powersgd_max_bytes(const Cut& cut) {
  std::size_t values = 0;
  for (const auto& block : blocks_of(cut))
    values += std::min(block.size(), cut.spec.rank * (block.rows + block.columns));
  return sizeof(std::uint16_t) * values;
}

void powersgd_encode_without_memory(const Cut& cut, std::span<const float> values, Bytes& out) {
  for (const auto& block : blocks_of(cut)) {
    const auto m = matrix_of(block, values);
    if (!is_factored(block, cut.spec.rank)) {
      write_matrix(m, out);
      continue;
    }
    auto start = random_start(cut, block);
    for (int i = 1; i < cold_iterations; ++i) iterate(m, start);
    const auto [p, q] = iterate(m, start);
    write_matrix(p, out);
    write_matrix(q, out);
  }
}

bool powersgd_decode(const Cut& cut, ByteView bytes, std::span<float> values) {
  if (bytes.size() != powersgd_max_bytes(cut)) return false;
  ByteReader in(bytes);
  for (const auto& block : blocks_of(cut)) {
    const auto m = read_block(in, block, cut.spec.rank);
    if (!m) return false;
    copy_within_limit(m->values, values.subspan(block.begin));
  }
  return true;
}

}  // namespace

void powersgd_encode(const Cut& cut, std::span<const float> gradient, std::span<float> error,
                     std::vector<Matrix>& starts, Bytes& out) {
  for (std::size_t i = 0; i < error.size(); ++i) error[i] += gradient[i];
  const auto blocks = blocks_of(cut);
  starts.resize(blocks.size());
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    const auto& block = blocks[b];
    const bool factored = is_factored(block, cut.spec.rank);
    if (factored && starts[b].values.empty()) starts[b] = random_start(cut, block);
    auto m = matrix_of(block, error);
    auto sent = factored ? write_factors(iterate(m, starts[b]), out) : write_whole(std::move(m), out);
    copy_within_limit(sent.values, sent.values);
    const auto left = error.subspan(block.begin, block.size());
    for (std::size_t i = 0; i < left.size(); ++i) left[i] = flushed(left[i] - sent.values[i]);
  }
}

const Codec powersgd_codec{
    .max_bytes = powersgd_max_bytes, .encode = powersgd_encode_without_memory, .decode = powersgd_decode};

}  // namespace potluck
