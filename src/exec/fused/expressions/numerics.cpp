#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "core/numbers/numeric_view.hpp"
#include "exec/fused/expressions/numerics.hpp"

namespace partials::fused {

namespace {

void read_row(const Vector &input, int row, DecimalVector &output) {
    const FixedPoint value =
        input.nulls[row] ? FixedPoint{0, DecimalVector::null} : read_numeric(input.values[row]);
    output.units[row] = value.units;
    output.scales[row] = value.scale;
}

#if defined(__x86_64__)

// The usual numeric is a length byte, a two-byte header, and at most four groups of four digits.
constexpr size_t head_size = VARHDRSZ_SHORT + sizeof(uint16);

using Lanes = int64 __attribute__((vector_size(32)));
constexpr int lanes = sizeof(Lanes) / sizeof(int64);

[[gnu::target("avx2")]] Lanes look_up(__m256i table, Lanes index) {
    return Lanes(_mm256_permutevar8x32_epi32(table, __m256i(index)));
}

// Turns the heads and digits of four rows into units and scales. Rows that are not of the usual
// kind come out as wide, and make it return false.
[[gnu::target("avx2")]] bool decode(Lanes head, int64 *digits_then_units, uint8 *scales) {
    const auto field = [](int64 bits, int shift) { return ((int64{1} << bits) - 1) << shift; };
    const auto scale = Lanes(_mm256_srli_epi64(__m256i(head & field(6, 15)), 15));
    const auto weight = Lanes(_mm256_srli_epi64(__m256i(head & field(7, 8)), 8));
    const Lanes stored_bits = (head & field(7, 1)) * 4 - int64{head_size * 8};
    // The bits of the groups from the first one down to the scale. The weight has a sign.
    const Lanes spanned_bits = ((weight ^ 0x40) - 0x40 + 1) * 16 + ((scale + 3) & ~3) * 4;
    const Lanes usual = ((head & 0xC00001) == 0x800001) & (stored_bits >= 0) &
                        (spanned_bits >= stored_bits) & (spanned_bits <= 64) &
                        (scale <= DecimalVector::max_scale);

    __m256i groups = _mm256_loadu_si256(reinterpret_cast<__m256i *>(digits_then_units));
    groups = _mm256_sllv_epi64(groups, __m256i(64 - stored_bits));
    groups = _mm256_srlv_epi64(groups, __m256i(spanned_bits - stored_bits));
    const __m256i halves = _mm256_madd_epi16(groups, _mm256_set1_epi32(1 << 16 | numeric_base));

    // The last group ends in zeros beyond the scale. An exact division by ten is a shift and a
    // product with the inverse of five.
    constexpr uint32 fifth = 0xCCCCCCCD;
    const __m256i fifths =
        _mm256_setr_epi32(1, fifth, fifth * fifth, fifth * fifth * fifth, 0, 0, 0, 0);
    const __m256i upper_unit = _mm256_setr_epi32(100000000, 10000000, 1000000, 100000, 0, 0, 0, 0);
    const Lanes zeros = -scale & 3;
    const __m256i upper = _mm256_mul_epu32(halves, __m256i(look_up(upper_unit, zeros)));
    const __m256i lower = _mm256_mullo_epi32(_mm256_srlv_epi64(halves, __m256i(zeros + 32)),
                                             __m256i(look_up(fifths, zeros)));
    const Lanes negative = (head & field(1, 21)) != 0;
    const Lanes units = ((Lanes(upper) + Lanes(lower)) ^ negative) - negative;
    memcpy(digits_then_units, &units, sizeof units);

    const Lanes marked = usual != 0 ? scale : DecimalVector::wide;
    const __m128i narrow = _mm256_castsi256_si128(
        _mm256_permutevar8x32_epi32(__m256i(marked), _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0)));
    _mm_storeu_si32(scales, _mm_shuffle_epi8(narrow, _mm_set1_epi32(0x0C080400)));
    return _mm256_movemask_epi8(__m256i(usual)) == -1;
}

[[gnu::target("avx2")]] void read_with_avx2(const Batch &batch, const Vector &input,
                                            const Rows &rows, DecimalVector &output) {
    static constexpr std::array<char, head_size + sizeof(int64)> unusual{};
    constexpr uint32 head_of_zero = 0x800007;
    PerRow<uint32> heads;
    const int end = TYPEALIGN(lanes, rows.positions[rows.count - 1] + 1);
    std::fill(heads.begin() + (rows.dense() ? rows.count : 0), heads.begin() + end, head_of_zero);

    const Margin margin = batch.margin;
    rows.each([&](int row) {
        const char *stored = DatumGetPointer(input.values[row]);
        if (input.nulls[row] || !margin.follows(stored))
            stored = unusual.data();
        heads[row] = load<uint32>(stored);
        output.units[row] = load<int64>(stored + head_size);
    });

    bool all_usual = true;
    for (int row = 0; row < end; row += lanes) {
        const __m256i head = _mm256_cvtepu32_epi64(load<__m128i>(&heads[row]));
        all_usual &= decode(Lanes(head), &output.units[row], &output.scales[row]);
    }
    if (all_usual)
        return;
    Rows rest;
    rest.select(rows, [&](int row) { return output.scales[row] == DecimalVector::wide; });
    for (const int row : rest)
        read_row(input, row, output);
}

#endif

} // namespace

FixedPoint read_numeric(Datum datum) {
    const char *stored = DatumGetPointer(datum);
    FixedPoint value{0, DecimalVector::wide};
    if (VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored))
        return value;
    const NumericView view = NumericView::parse(VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored));
    if (view.scale <= DecimalVector::max_scale && view.small_units(value.units))
        value.scale = view.scale;
    return value;
}

Datum write_numeric(FixedPoint value, NumericImage &image) {
    constexpr int digits_per_group = 4;
    const int zeros = -value.scale & (digits_per_group - 1);
    uint64 rest = value.units < 0 ? -static_cast<uint64>(value.units) : value.units;

    // The groups are written from the last, which ends in zeros beyond the scale.
    char *start = image.data() + image.size();
    const char *end = start;
    int weight = -(value.scale + zeros) / digits_per_group - 1;
    const auto prepend = [&](uint64 bits) {
        const auto word = static_cast<uint16>(bits);
        memcpy(start -= sizeof word, &word, sizeof word);
    };
    const auto add_group = [&](uint64 group) {
        ++weight;
        if (group != 0 || start != end)
            prepend(group);
    };
    if (zeros > 0) {
        const uint64 unit = powers_of_ten[digits_per_group - zeros];
        add_group(rest % unit * powers_of_ten[zeros]);
        rest /= unit;
    }
    for (; rest != 0; rest /= numeric_base)
        add_group(rest % numeric_base);

    prepend(0x8000 | (value.units < 0 ? 0x2000 : 0) | value.scale << 7 |
            (value.units != 0 ? weight & 0x7F : 0));
    start -= VARHDRSZ_SHORT;
    SET_VARSIZE_SHORT(start, end - start);
    return PointerGetDatum(start);
}

void read_numerics([[maybe_unused]] const Batch &batch, const Vector &input, const Rows &rows,
                   DecimalVector &output) {
#if defined(__x86_64__)
    // The vector loop covers the rows in between too, so a few are better read one by one.
    if (rows.count >= 2 * lanes && __builtin_cpu_supports("avx2"))
        return read_with_avx2(batch, input, rows, output);
#endif
    for (const int row : rows)
        read_row(input, row, output);
}

} // namespace partials::fused
