// Adds up integers and numerics exactly.
//
// The fast form counts in units of 10^-scale: each value is an int64, the sum and the squares have
// 192 bits, and none can overflow within 2^63 values. The scale rises to that of the values while
// everything still fits. Whatever does not fit, and NaN and the infinities, go to a wide form that
// is allocated on first need. The two are added when the summary is asked for.
#pragma once

#include "core/numbers/fixed_integer.hpp"
#include "core/summaries/numeric_summary.hpp"

#include <limits>

namespace partials {

class NumericAccumulator {
public:
    explicit NumericAccumulator(Parts parts = {}) : parts_(parts) {}

    // Adds units / 10^scale; an integer has scale 0.
    void add(int64_t units, int scale, Workspace &workspace) {
        if (!try_add(units, scale))
            add_at_other_scale(units, scale, workspace);
    }

    void add(int64_t value, Workspace &workspace) { add(value, 0, workspace); }

    void add(const NumericView &value, Workspace &workspace) {
        int64_t units = 0;
        if (value.small_units(units)) [[likely]]
            add(units, value.scale, workspace);
        else
            add_long(value, workspace);
    }

    // These add the value only if it has the scale of the fast form and fits it.
    bool try_add(int64_t units, int scale = 0) {
        if (scale != scale_) [[unlikely]]
            return false;
        add_fast(units, scale);
        return true;
    }

    [[gnu::always_inline]] bool try_add(const NumericView &value) {
        int64_t units = 0;
        return value.small_units(units) && try_add(units, value.scale);
    }

    void merge(const NumericSummary &summary, Workspace &workspace);
    void merge(const NumericAccumulator &other, Workspace &workspace) {
        merge(other.summary(), workspace);
    }
    void merge_stored(ByteReader &in, Workspace &workspace);

    int64_t count() const { return count_; }
    NumericSummary summary() const;

private:
    struct Wide;
    static constexpr int16_t no_value = -1;

    [[gnu::always_inline]] void add_fast(int64_t units, int shown_scale) {
        ++count_;
        sum_.add(static_cast<UInt128>(Int128{units}), static_cast<uint64_t>(units >> 63));
        if (parts_.squares)
            squares_.add(static_cast<UInt128>(Int128{units} * units));
        if (parts_.min)
            offer_min(units, shown_scale);
        if (parts_.max)
            offer_max(units, shown_scale);
    }

    // Among equal values, the one shown with the most places wins.
    void offer_min(int64_t units, int shown_scale) {
        if (units <= min_ && (units < min_ || shown_scale > min_scale_)) {
            min_ = units;
            min_scale_ = static_cast<int16_t>(shown_scale);
        }
    }

    void offer_max(int64_t units, int shown_scale) {
        if (units >= max_ && (units > max_ || shown_scale > max_scale_)) {
            max_ = units;
            max_scale_ = static_cast<int16_t>(shown_scale);
        }
    }

    void add_at_other_scale(int64_t units, int scale, Workspace &workspace);
    void add_long(NumericView value, Workspace &workspace);
    bool reach_scale(int scale, Workspace &workspace);
    Wide &wide(Workspace &workspace);

    int64_t count_ = 0;
    FixedInteger<3> sum_;
    int16_t scale_ = 0;
    int16_t min_scale_ = no_value;
    int16_t max_scale_ = no_value;
    Parts parts_;
    FixedInteger<3> squares_;
    int64_t min_ = std::numeric_limits<int64_t>::max();
    int64_t max_ = std::numeric_limits<int64_t>::min();
    Wide *wide_ = nullptr;
};

} // namespace partials
